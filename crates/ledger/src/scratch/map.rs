use std::fs::File;
use std::io::{self, BufWriter, Write};

use bydawn_core::{OrFail, Result};

use super::folder::{DOING, Scratch, read_at};
use crate::id::{Id, IdMap};

/// Fills a hash table of 2^16 slots.
const IN_MEMORY: usize = 57_000;
const FILTER_WORDS: usize = 1 << 19;
/// A file is cut into buckets of about this many entries, and a look-up reads one.
const BUCKET: usize = 16;
const MOST_BUCKETS: usize = 1 << 17;
const MERGED_AT_ONCE: usize = 10;

/// A map from ids to `N` words that holds any number of entries in a few megabytes.
///
/// The newest entries are in memory, and the rest in sorted files. A Bloom filter spares most misses the disk.
pub struct SpillMap<const N: usize> {
    scratch: Scratch,
    capacity: usize,
    recent: IdMap<[u64; N]>,
    /// Oldest first.
    files: Vec<SortedFile<N>>,
    filter: Vec<u64>,
}

type Entry<const N: usize> = (Id, [u64; N]);

fn filter_bits(id: Id) -> (usize, u64) {
    (id.0 as usize % FILTER_WORDS, (0..4).fold(0, |bits, n| bits | 1 << (id.1 >> (6 * n) & 63)))
}

impl<const N: usize> SpillMap<N> {
    pub fn new(scratch: &Scratch) -> Self {
        Self::with_capacity(scratch, IN_MEMORY)
    }

    fn with_capacity(scratch: &Scratch, capacity: usize) -> Self {
        Self { scratch: scratch.clone(), capacity, recent: IdMap::default(), files: Vec::new(), filter: Vec::new() }
    }

    pub fn get(&self, id: Id) -> Result<Option<[u64; N]>> {
        if let Some(value) = self.recent.get(&id) {
            return Ok(Some(*value));
        }
        let (word, bits) = filter_bits(id);
        if self.filter.get(word).is_some_and(|word| word & bits == bits) {
            for file in self.files.iter().rev() {
                if let Some(value) = file.get(id).or_fail(DOING)? {
                    return Ok(Some(value));
                }
            }
        }
        Ok(None)
    }

    pub fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.files.is_empty()
    }

    pub fn contains(&self, id: Id) -> Result<bool> {
        Ok(self.get(id)?.is_some())
    }

    pub fn insert(&mut self, id: Id, value: [u64; N]) -> Result<()> {
        if self.recent.len() >= self.capacity {
            self.spill()?;
        }
        self.recent.insert(id, value);
        Ok(())
    }

    /// For a map that is now only read: frees its memory, and leaves at most one disk read per look-up.
    pub fn freeze(&mut self) -> Result<()> {
        if !self.files.is_empty() {
            self.spill()?;
            self.recent = IdMap::default();
            self.merge_from(0)?;
        }
        Ok(())
    }

    fn spill(&mut self) -> Result<()> {
        self.filter.resize(FILTER_WORDS, 0);
        let mut sorted: Vec<(u64, &Id, &[u64; N])> = self.recent.iter().map(|(id, value)| (id.0, id, value)).collect();
        sorted.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| a.1.cmp(b.1)));
        let entries = sorted.into_iter().map(|(_, &id, &value)| {
            let (word, bits) = filter_bits(id);
            self.filter[word] |= bits;
            Ok((id, value))
        });
        self.files.push(SortedFile::write(self.scratch.file()?, 0, self.recent.len(), entries).or_fail(DOING)?);
        self.recent.clear();
        while let Some(first) = self.files.len().checked_sub(MERGED_AT_ONCE)
            && self.files[first].merges == self.files[self.files.len() - 1].merges
        {
            self.merge_from(first)?;
        }
        Ok(())
    }

    fn merge_from(&mut self, first: usize) -> Result<()> {
        let files = self.files.split_off(first);
        let mut readers: Vec<_> = files.iter().map(|file| file.entries().peekable()).collect();
        let merged = std::iter::from_fn(|| {
            // An error sorts first, as `None`, and so comes out at once.
            let id_of = |entry: &io::Result<Entry<N>>| entry.as_ref().ok().map(|entry| entry.0);
            let least = readers.iter_mut().filter_map(|reader| reader.peek().map(id_of)).min()?;
            readers.iter_mut().filter_map(|reader| reader.next_if(|entry| id_of(entry) == least)).last()
        });
        let at_most = files.iter().map(|file| file.length).sum();
        self.files.push(SortedFile::write(self.scratch.file()?, files[0].merges + 1, at_most, merged).or_fail(DOING)?);
        Ok(())
    }
}

fn bucket_of(id: Id, buckets: usize) -> usize {
    (((id.0 >> 32) * buckets as u64) >> 32) as usize
}

struct SortedFile<const N: usize> {
    file: File,
    length: usize,
    /// Where each bucket starts, and then where the last ends. Ids are spread evenly, so an id tells its bucket.
    starts: Vec<u32>,
    merges: u32,
}

impl<const N: usize> SortedFile<N> {
    const ENTRY_BYTES: usize = 16 + 8 * N;

    fn write(
        file: File,
        merges: u32,
        at_most: usize,
        entries: impl Iterator<Item = io::Result<Entry<N>>>,
    ) -> io::Result<Self> {
        let buckets = (at_most / BUCKET).clamp(1, MOST_BUCKETS);
        let (mut out, mut starts, mut length) =
            (BufWriter::with_capacity(1 << 16, file), Vec::with_capacity(buckets + 1), 0);
        for entry in entries {
            let (id, value) = entry?;
            starts.resize(bucket_of(id, buckets) + 1, length);
            length += 1;
            [id.0, id.1].iter().chain(&value).try_for_each(|word| out.write_all(&word.to_ne_bytes()))?;
        }
        starts.resize(buckets + 1, length);
        Ok(Self { file: out.into_inner()?, length: length as usize, starts, merges })
    }

    fn decode(bytes: &[u8]) -> Entry<N> {
        let words = bytes.as_chunks::<8>().0;
        let word = |n: usize| u64::from_ne_bytes(words[n]);
        (Id(word(0), word(1)), std::array::from_fn(|n| word(n + 2)))
    }

    fn get(&self, id: Id) -> io::Result<Option<[u64; N]>> {
        const { assert!(N <= 4) };
        const AT_ONCE: usize = 4 * BUCKET;
        let bucket = bucket_of(id, self.starts.len() - 1);
        let (mut buffer, end) = ([0; AT_ONCE * 48], self.starts[bucket + 1] as usize);
        for start in (self.starts[bucket] as usize..end).step_by(AT_ONCE) {
            let bytes = &mut buffer[..AT_ONCE.min(end - start) * Self::ENTRY_BYTES];
            read_at(&self.file, bytes, start * Self::ENTRY_BYTES)?;
            if let Some(entry) = bytes.chunks_exact(Self::ENTRY_BYTES).map(Self::decode).find(|entry| entry.0 == id) {
                return Ok(Some(entry.1));
            }
        }
        Ok(None)
    }

    fn entries(&self) -> impl Iterator<Item = io::Result<Entry<N>>> {
        const AT_ONCE: usize = 1024;
        let mut buffer = vec![0; AT_ONCE * Self::ENTRY_BYTES];
        (0..self.length).map(move |index| {
            if index % AT_ONCE == 0 {
                let bytes = AT_ONCE.min(self.length - index) * Self::ENTRY_BYTES;
                read_at(&self.file, &mut buffer[..bytes], index * Self::ENTRY_BYTES)?;
            }
            Ok(Self::decode(&buffer[index % AT_ONCE * Self::ENTRY_BYTES..]))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_answers_as_a_map_in_memory_does() {
        let folder = tempfile::tempdir().unwrap();
        let mut map = SpillMap::<1>::with_capacity(&Scratch::new(folder.path()), 50);
        let (mut model, mut random) = (IdMap::default(), fastrand::Rng::with_seed(1));
        for step in 0..8000 {
            let id = Id::of(random.u32(..3000).to_le_bytes());
            assert_eq!(map.get(id).unwrap(), model.insert(id, [step]));
            map.insert(id, [step]).unwrap();
        }
        map.freeze().unwrap();
        assert_eq!(map.files.len(), 1);
        for id in (0..4000u32).map(|n| Id::of(n.to_le_bytes())) {
            assert_eq!(map.get(id).unwrap(), model.get(&id).copied());
        }
    }
}
