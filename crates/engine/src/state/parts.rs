//! Retained parts: each file or page as it arrived, as an LZ4 file named by a hash of its content.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;

use bydawn_core::{Error, OrFail, Result};
use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::Xxh3;

use crate::ledger::run::PartRecord;

const STORING: &str = "storing a part in the state folder";

#[derive(Clone, Debug)]
pub(crate) struct Parts {
    folder: PathBuf,
}

/// A part on its way in. It is discarded unless it is kept.
pub(crate) struct Arrival {
    encoder: FrameEncoder<NamedTempFile>,
    hash: Xxh3,
    pub bytes: u64,
}

impl Arrival {
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.hash.update(bytes);
        self.bytes += bytes.len() as u64;
        self.encoder.write_all(bytes).or_fail(STORING)
    }
}

impl Parts {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub fn receive(&self) -> Result<Arrival> {
        let file = super::create_private(&self.folder).and_then(|()| NamedTempFile::new_in(&self.folder));
        let frame = FrameInfo::new().block_size(BlockSize::Max256KB).block_checksums(true);
        Ok(Arrival {
            encoder: FrameEncoder::with_frame_info(frame, file.or_fail(STORING)?),
            hash: Xxh3::new(),
            bytes: 0,
        })
    }

    /// Makes the part durable, and returns its name.
    pub fn keep(&self, arrival: Arrival) -> Result<String> {
        let name = format!("{:032x}.lz4", arrival.hash.digest128());
        let file = arrival.encoder.finish().or_fail(STORING)?;
        file.as_file().sync_data().or_fail(STORING)?;
        file.persist(self.folder.join(&name)).or_fail(STORING)?;
        #[cfg(unix)]
        File::open(&self.folder).and_then(|folder| folder.sync_all()).or_fail(STORING)?;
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
        match self.decoder.read(buffer) {
            Ok(read) if read as u64 <= self.left && (read > 0 || self.left == 0 || buffer.is_empty()) => {
                self.left -= read as u64;
                Ok(read)
            }
            _ => Err(Error::lasting("its retained copy is damaged").with_hint(FETCH_AGAIN).into()),
        }
    }
}
