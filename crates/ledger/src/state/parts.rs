//! Retained parts: each file or page as it arrived, as an LZ4 file named by a hash of its content.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use bydawn_core::{Error, Lease, OrFail, Result};
use lz4_flex::frame::FrameDecoder;
use xxhash_rust::xxh3::Xxh3;

use super::backend::{PartStore, PartWriter};
use super::compress::Compressor;
use crate::run::PartRecord;

const STORING: &str = "storing a part in the state folder";

#[derive(Clone)]
pub struct Parts(Arc<dyn PartStore>);

/// A part on its way in. It is discarded unless it is kept.
pub struct IncomingPart {
    compressor: Compressor<Box<dyn PartWriter>>,
    hash: Xxh3,
    pub bytes: u64,
}

impl IncomingPart {
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.hash.update(bytes);
        self.bytes += bytes.len() as u64;
        self.compressor.push(bytes).or_fail(STORING)
    }
}

impl Parts {
    pub(super) fn new(store: Arc<dyn PartStore>) -> Self {
        Self(store)
    }

    pub(super) fn store(&self) -> &dyn PartStore {
        self.0.as_ref()
    }

    pub fn receive(&self) -> Result<IncomingPart> {
        Ok(IncomingPart { compressor: Compressor::new(self.0.create()?), hash: Xxh3::new(), bytes: 0 })
    }

    /// Makes the part durable, and returns its name.
    pub fn keep(&self, incoming: IncomingPart) -> Result<String> {
        let name = format!("{:032x}.lz4", incoming.hash.digest128());
        incoming.compressor.finish().or_fail(STORING)?.keep(&name)?;
        Ok(name)
    }

    pub fn has(&self, part: &PartRecord) -> Result<bool> {
        part.stored_as.as_ref().map_or(Ok(false), |name| self.0.has(name))
    }

    pub fn has_all(&self, parts: &[PartRecord]) -> Result<bool> {
        parts.iter().try_fold(true, |so_far, part| Ok(so_far && self.has(part)?))
    }

    pub fn open(&self, part: &PartRecord) -> Result<Box<dyn Read + Send>> {
        let file = part.stored_as.as_ref().map(|name| self.0.open(name)).transpose()?.flatten();
        let file = file.ok_or_else(|| Error::lasting("its retained copy is gone").with_hint(FETCH_AGAIN))?;
        Ok(Box::new(PartReader { decoder: FrameDecoder::new(file), left: part.bytes }))
    }

    /// Removes all parts but these, and what a killed run left half written. Other files are not ours.
    pub fn keep_only(&self, wanted: &HashSet<String>, lease: Option<&dyn Lease>) -> Result<()> {
        let is_ours = |name: &String| {
            let hash = name.strip_suffix(".lz4").filter(|hash| hash.len() == 32);
            name.starts_with(".tmp") || hash.is_some_and(|hash| u128::from_str_radix(hash, 16).is_ok())
        };
        for name in self.0.names()?.iter().filter(|name| is_ours(name) && !wanted.contains(*name)) {
            // Else a process that woke after a takeover would remove its successor's parts.
            lease.map_or(Ok(()), Lease::confirm)?;
            self.0.remove(name)?;
        }
        Ok(())
    }
}

const FETCH_AGAIN: &str = "Run the job from its source to fetch it again";

/// Gives exactly the bytes that were stored, or an error.
struct PartReader {
    decoder: FrameDecoder<File>,
    left: u64,
}

impl Read for PartReader {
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
    use std::fs;

    use super::*;
    use crate::backend::PartsFolder;

    fn stored(parts: &Parts, content: &[u8]) -> PartRecord {
        let mut incoming = parts.receive().unwrap();
        content.chunks(70_001).for_each(|piece| incoming.append(piece).unwrap());
        PartRecord { bytes: incoming.bytes, stored_as: Some(parts.keep(incoming).unwrap()), ..PartRecord::default() }
    }

    fn read(parts: &Parts, part: &PartRecord) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        parts.open(part).unwrap().read_to_end(&mut content).map(|_| content)
    }

    #[test]
    fn a_part_comes_back_whole_or_not_at_all() {
        let folder = tempfile::tempdir().unwrap();
        let (parts, mut random) = (Parts(Arc::new(PartsFolder(folder.path().to_owned()))), fastrand::Rng::with_seed(1));
        let content: Vec<u8> = (0..2_700_000).map(|_| random.u8(..4)).collect();
        for length in [0, 1, 256 << 10, 512 << 10, content.len()] {
            assert!(read(&parts, &stored(&parts, &content[..length])).unwrap() == content[..length], "{length} bytes");
        }
        let part = stored(&parts, &content);
        let path = folder.path().join(part.stored_as.as_ref().unwrap());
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
