use std::fs::File;
use std::io::{BufWriter, Seek, SeekFrom, Write};

use bydawn_core::{OrFail, Result};

use super::folder::{DOING, Scratch, read_at};
use super::map::SpillMap;
use crate::id::Id;

/// A map from ids to bytes of any size, in a scratch file.
pub struct BlobMap {
    file: BufWriter<File>,
    length: u64,
    /// Each blob's offset and length.
    places: SpillMap<2>,
    was_read: bool,
}

impl BlobMap {
    pub fn new(scratch: &Scratch) -> Result<Self> {
        let file = BufWriter::with_capacity(1 << 16, scratch.file()?);
        Ok(Self { file, length: 0, places: SpillMap::new(scratch), was_read: false })
    }

    pub fn insert(&mut self, id: Id, blob: &[u8]) -> Result<()> {
        // On some systems a read moves the file's position.
        if std::mem::take(&mut self.was_read) {
            self.file.seek(SeekFrom::End(0)).or_fail(DOING)?;
        }
        self.places.insert(id, [self.length, blob.len() as u64])?;
        self.length += blob.len() as u64;
        self.file.write_all(blob).or_fail(DOING)
    }

    pub fn get(&mut self, id: Id) -> Result<Option<Vec<u8>>> {
        let Some([offset, length]) = self.places.get(id)? else { return Ok(None) };
        self.file.flush().or_fail(DOING)?;
        self.was_read = true;
        let mut blob = vec![0; length as usize];
        read_at(self.file.get_ref(), &mut blob, offset as usize).or_fail(DOING)?;
        Ok(Some(blob))
    }
}
