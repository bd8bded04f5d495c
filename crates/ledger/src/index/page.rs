//! A page: entries in the order of their keys, each with only what its key adds to the one before, and a checksum.

use std::ops::Range;

use bydawn_core::Result;
use xxhash_rust::xxh3::xxh3_64;

use crate::encoding::{Decoder, damaged, put_bytes, put_number};

pub(super) fn shared_length(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

#[derive(Default)]
pub(super) struct PageWriter {
    bytes: Vec<u8>,
    /// It outlives its page, so that the next page can be told where it begins.
    last_key: Vec<u8>,
}

impl PageWriter {
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn last_key(&self) -> &[u8] {
        &self.last_key
    }

    pub fn push(&mut self, key: &[u8], value: &[u8]) {
        let shared = if self.bytes.is_empty() { 0 } else { shared_length(&self.last_key, key) };
        put_number(&mut self.bytes, shared as u64);
        put_bytes(&mut self.bytes, &key[shared..]);
        put_bytes(&mut self.bytes, value);
        self.last_key.truncate(shared);
        self.last_key.extend_from_slice(&key[shared..]);
    }

    /// Lends the finished page to `store`, and begins the next.
    pub fn finish(&mut self, store: impl FnOnce(&[u8]) -> Result<()>) -> Result<()> {
        let checksum = xxh3_64(&self.bytes);
        self.bytes.extend_from_slice(&checksum.to_le_bytes());
        store(&self.bytes)?;
        self.bytes.clear();
        Ok(())
    }
}

/// Stands on one entry of a page, or before the first.
#[derive(Default)]
pub(super) struct PageReader {
    bytes: Vec<u8>,
    key: Vec<u8>,
    /// The last key that was sought and is not there. No entry lies between it and the present one.
    missed: Vec<u8>,
    /// The present entry's value. The next entry begins at its end.
    value: Range<usize>,
}

impl PageReader {
    /// `fill` overwrites the buffer with a stored page.
    pub fn load(&mut self, fill: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        self.rewind();
        fill(&mut self.bytes)?;
        let (entries, checksum) = self.bytes.split_last_chunk().ok_or_else(damaged)?;
        if xxh3_64(entries) != u64::from_le_bytes(*checksum) {
            return Err(damaged());
        }
        self.bytes.truncate(entries.len());
        Ok(())
    }

    fn rewind(&mut self) {
        self.key.clear();
        self.missed.clear();
        self.value = 0..0;
    }

    pub fn key(&self) -> &[u8] {
        &self.key
    }

    pub fn value(&self) -> &[u8] {
        &self.bytes[self.value.clone()]
    }

    /// Moves to the next entry, or returns false if there is none.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        let mut from = Decoder(&self.bytes[self.value.end..]);
        if from.is_empty() {
            return Ok(false);
        }
        self.key.truncate(from.number()? as usize);
        self.key.extend_from_slice(from.bytes()?);
        let length = from.bytes()?.len();
        let end = self.bytes.len() - from.0.len();
        self.value = end - length..end;
        Ok(true)
    }

    /// Moves to the entry with this key, which is never empty, if there is one. Keys that are sought in order cost one step each.
    pub fn seek(&mut self, key: &[u8]) -> Result<bool> {
        if key < self.key.as_slice() {
            if !self.missed.is_empty() && key >= self.missed.as_slice() {
                return Ok(false);
            }
            self.rewind();
        }
        while self.key.as_slice() < key {
            self.missed.clear();
            if !self.advance()? {
                return Ok(false);
            }
        }
        if self.key != key {
            key.clone_into(&mut self.missed);
        }
        Ok(self.key == key)
    }
}
