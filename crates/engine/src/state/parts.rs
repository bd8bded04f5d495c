//! Retained parts: each file or page as it arrived, as an LZ4 file named by a hash of its content.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;

use bydawn_core::{Error, OrFail, Result};
use lz4_flex::frame::FrameDecoder;
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::Xxh3;

use super::compress::Compressor;
use crate::ledger::run::PartRecord;

const STORING: &str = "storing a part in the state folder";

#[derive(Clone, Debug)]
pub(crate) struct Parts {
    folder: PathBuf,
}

/// A part on its way in. It is discarded unless it is kept.
pub(crate) struct Arrival {
    compressor: Compressor<NamedTempFile>,
    hash: Xxh3,
    pub bytes: u64,
}

impl Arrival {
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.hash.update(bytes);
        self.bytes += bytes.len() as u64;
        self.compressor.push(bytes).or_fail(STORING)
    }
}

impl Parts {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub fn receive(&self) -> Result<Arrival> {
        let file = super::create_private(&self.folder).and_then(|()| NamedTempFile::new_in(&self.folder));
        let file =
            file.or_fail(STORING).map_err(|error| error.with_hint("Make sure that it is writable and has room"))?;
        Ok(Arrival { compressor: Compressor::new(file), hash: Xxh3::new(), bytes: 0 })
    }

    /// Makes the part durable, and returns its name.
    pub fn keep(&self, arrival: Arrival) -> Result<String> {
        let name = format!("{:032x}.lz4", arrival.hash.digest128());
        let file = arrival.compressor.finish().or_fail(STORING)?;
        file.as_file().sync_data().or_fail(STORING)?;
        file.persist(self.folder.join(&name)).or_fail(STORING)?;
        super::sync_folder(&self.folder).or_fail(STORING)?;
        Ok(name)
    }

    fn path(&self, part: &PartRecord) -> Option<PathBuf> {
        Some(self.folder.join(part.stored_as.as_ref()?)).filter(|path| path.is_file())
    }

    pub fn has(&self, part: &PartRecord) -> bool {
        self.path(part).is_some()
    }

    pub fn open(&self, part: &PartRecord) -> Result<Box<dyn Read + Send>> {
        let path = self.path(part).ok_or_else(|| Error::lasting("its retained copy is gone").with_hint(FETCH_AGAIN))?;
        let file = File::open(path).or_fail("opening its retained copy")?;
        Ok(Box::new(Retained { decoder: FrameDecoder::new(file), left: part.bytes }))
    }

    /// Removes all files but these, and so also what a killed run left half written.
    pub fn keep_only(&self, wanted: &HashSet<String>) -> Result<()> {
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            if !entry.file_name().to_str().is_some_and(|name| wanted.contains(name)) {
                fs::remove_file(entry.path()).or_fail("pruning retained parts")?;
            }
        }
        Ok(())
    }
}

const FETCH_AGAIN: &str = "Run the job from its source to fetch it again";

/// Gives exactly the bytes that were stored, or an error.
struct Retained {
    decoder: FrameDecoder<File>,
    left: u64,
}

impl Read for Retained {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut outcome = self.decoder.read(buffer);
        // The decoder reports the end of each frame, and then goes on to the next.
        if matches!(outcome, Ok(0)) && self.left > 0 {
            outcome = self.decoder.read(buffer);
        }
        match outcome {
            Ok(read) if read as u64 <= self.left && (read > 0 || self.left == 0 || buffer.is_empty()) => {
                self.left -= read as u64;
                Ok(read)
            }
            _ => Err(Error::lasting("its retained copy is damaged").with_hint(FETCH_AGAIN).into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(parts: &Parts, content: &[u8]) -> PartRecord {
        let mut arrival = parts.receive().unwrap();
        content.chunks(70_001).for_each(|piece| arrival.append(piece).unwrap());
        PartRecord { bytes: arrival.bytes, stored_as: Some(parts.keep(arrival).unwrap()), ..PartRecord::default() }
    }

    fn read(parts: &Parts, part: &PartRecord) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        parts.open(part).unwrap().read_to_end(&mut content).map(|_| content)
    }

    #[test]
    fn a_part_comes_back_whole_or_not_at_all() {
        let folder = tempfile::tempdir().unwrap();
        let (parts, mut random) = (Parts::new(folder.path().to_owned()), fastrand::Rng::with_seed(1));
        let content: Vec<u8> = (0..2_700_000).map(|_| random.u8(..4)).collect();
        for length in [0, 1, 256 << 10, 512 << 10, content.len()] {
            assert!(read(&parts, &stored(&parts, &content[..length])).unwrap() == content[..length], "{length} bytes");
        }
        let part = stored(&parts, &content);
        let path = parts.path(&part).unwrap();
        let whole = fs::read(&path).unwrap();
        let second_frame = 4 + whole[4..].windows(4).position(|it| it == &whole[..4]).unwrap();
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 1;
        for damaged in [&whole[..second_frame], &whole[..whole.len() / 2], &flipped] {
            fs::write(&path, damaged).unwrap();
            assert!(read(&parts, &part).unwrap_err().to_string().contains("damaged"));
        }
    }
}
