//! Opens gzip and zip, and holds every part to its size limit.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use bydawn_core::settings::Size;
use bydawn_core::{Error, OrFail, Result};
use flate2::bufread::MultiGzDecoder;
use zip::ZipArchive;

pub(crate) const DEFAULT_LIMIT: Size = Size(8 << 30);
pub(crate) const BUFFER: usize = 256 << 10;

/// Hands `take` the content of the file called `name`, and the name that goes with that content.
///
/// Errors of `body` must carry an [`Error`]. Any other is put down to the packing, and reported through `damaged`.
pub(crate) fn unpack<T>(
    name: &str,
    body: &mut dyn Read,
    limit: Size,
    damaged: fn(String) -> Error,
    take: impl FnOnce(&str, &mut dyn Read) -> Result<T>,
) -> Result<T> {
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let take = |name: &str, body: &mut dyn Read| take(name, &mut Limited { body, read: 0, limit, damaged });
    match extension.to_ascii_lowercase().as_str() {
        "gz" | "gzip" => {
            // Packed bytes count too, since any number of them may unpack to nothing.
            let packed = Limited { body, read: 0, limit, damaged };
            take(stem, &mut MultiGzDecoder::new(BufReader::with_capacity(BUFFER, packed)))
        }
        "zip" => {
            // A zip's directory comes last, so it cannot be streamed.
            let mut copy = tempfile::tempfile().or_fail("making a temporary file")?;
            io::copy(&mut Limited { body, read: 0, limit, damaged }, &mut copy)?;
            let unreadable = |error| damaged(format!("the zip cannot be read ({error})"));
            let mut archive = ZipArchive::new(BufReader::new(copy)).map_err(unreadable)?;
            let names: Vec<_> = archive.file_names_raw().map(String::from_utf8_lossy).collect();
            let files: Vec<_> = names.iter().enumerate().filter(|(_, name)| is_content(name)).collect();
            let [(index, name)] = files[..] else {
                return Err(Error::lasting(format!("the zip holds {} files, and must hold one", files.len())));
            };
            let name = name.to_string();
            let mut file = archive.by_index(index).or_fail("opening the zip's file")?;
            within(file.size(), limit)?;
            take(&name, &mut file)
        }
        _ => take(name, body),
    }
}

/// Reads a local file as a `file` source does: `take` gets its content, unpacked if need be, and that content's name.
pub fn read_unpacked<T>(path: &Path, take: impl FnOnce(&str, &mut dyn Read) -> Result<T>) -> Result<T> {
    let mut file = File::open(path).or_fail("opening it")?;
    unpack(&path.to_string_lossy(), &mut file, DEFAULT_LIMIT, Error::lasting, take)
}

/// Leaves out folders, and what macOS adds to a zip.
fn is_content(name: &str) -> bool {
    let last = name.rsplit(['/', '\\']).next().unwrap_or(name);
    !(last.is_empty() || last.starts_with('.') || name.starts_with("__MACOSX/"))
}

pub(crate) fn within(size: u64, limit: Size) -> Result<()> {
    if size > limit.0 {
        return Err(Error::past_limit(format!("it holds more than {limit}"), "source", "max_size"));
    }
    Ok(())
}

struct Limited<'a> {
    body: &'a mut dyn Read,
    read: u64,
    limit: Size,
    damaged: fn(String) -> Error,
}

impl Read for Limited<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.body.read(buffer).map_err(|error| {
            error.downcast().unwrap_or_else(|error| (self.damaged)(format!("it is cut short or damaged ({error})")))
        })?;
        self.read += count as u64;
        within(self.read, self.limit)?;
        Ok(count)
    }
}
