//! Knows a file by its content, since times are coarse and can be set back.

use std::io::{self, BufReader, Read};
use std::time::SystemTime;

use bydawn_core::source::Part;
use bydawn_core::{Context, Result, Stop};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::FileSystem;
use super::find::Found;
use crate::unpack::BUFFER;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Bookmark {
    pub path: String,
    pub size: u64,
    /// Seconds since 1970.
    pub modified: Option<u64>,
    pub hash: String,
}

impl Bookmark {
    /// `None` if any part came from another kind of source.
    pub fn of_all(parts: &[Part]) -> Option<Vec<Self>> {
        parts.iter().map(|part| serde_json::from_str(&part.bookmark).ok()).collect()
    }

    /// Whether name, size and time are the same.
    pub fn looks_like(&self, file: &Found) -> bool {
        self.may_be(file) && self.modified == seconds(file)
    }

    /// Reads the file to tell whether it has this content.
    pub fn is(&self, cx: &Context, system: &mut impl FileSystem, file: &Found) -> Result<bool> {
        Ok(self.may_be(file) && read(cx, system, file, |_| Ok(()))?.hash == self.hash)
    }

    fn may_be(&self, file: &Found) -> bool {
        self.path == file.path && file.stat.size.is_none_or(|size| size == self.size)
    }
}

fn seconds(file: &Found) -> Option<u64> {
    Some(file.stat.modified?.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs())
}

/// Lets `take` read a file, and hashes all of it.
pub(super) fn read(
    cx: &Context,
    system: &mut impl FileSystem,
    file: &Found,
    take: impl FnOnce(&mut dyn Read) -> Result<()>,
) -> Result<Bookmark> {
    let hashed = Hashed { body: system.open(cx, &file.path)?, stop: &cx.stop, hasher: Xxh3::new(), size: 0 };
    let mut body = BufReader::with_capacity(BUFFER, hashed);
    take(&mut body)?;
    io::copy(&mut body, &mut io::sink())?;
    let Hashed { hasher, size, .. } = body.into_inner();
    Ok(Bookmark {
        path: file.path.clone(),
        size,
        modified: seconds(file),
        hash: format!("{:032x}", hasher.digest128()),
    })
}

struct Hashed<'a> {
    body: Box<dyn Read + 'a>,
    stop: &'a Stop,
    hasher: Xxh3,
    size: u64,
}

impl Read for Hashed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stop.check()?;
        let count = self.body.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        self.size += count as u64;
        Ok(count)
    }
}
