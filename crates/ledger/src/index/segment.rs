//! A segment: pages in the order of their keys, in the ledger or in a scratch file.

use std::fs::File;
use std::io::{BufWriter, Write};

use bydawn_core::{Error, OrFail, Result};

use super::page::{PageReader, PageWriter, shared_length};
use crate::database::{Durability, values};
use crate::encoding::{Decoder, damaged, put_bytes};
use crate::ledger::Ledger;
use crate::scratch::{DOING, Scratch, read_at};

/// Large, since each costs a query. It just fills four of SQLite's pages.
const STORED_PAGE: usize = 63 << 10;
/// Small, since each look-up reads one.
const SCRATCH_PAGE: usize = 1 << 10;
const PAGES_A_TRANSACTION: usize = 16;

/// For each page, the shortest text that is above every key before it and above none of its own.
#[derive(Default)]
pub(super) struct Directory {
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl Directory {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    fn push(&mut self, bound: &[u8]) {
        self.text.extend_from_slice(bound);
        self.ends.push(self.text.len());
    }

    fn bound(&self, page: usize) -> &[u8] {
        &self.text[page.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[page]]
    }

    fn covers(&self, page: usize, key: &[u8]) -> bool {
        self.bound(page) <= key && (page + 1 == self.len() || key < self.bound(page + 1))
    }

    /// The only page that can have the key.
    fn find(&self, key: &[u8]) -> Option<usize> {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            if self.bound(middle) <= key {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low.checked_sub(1)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        (0..self.len()).for_each(|page| put_bytes(&mut bytes, self.bound(page)));
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let (mut directory, mut from) = (Self::default(), Decoder(bytes));
        while !from.is_empty() {
            directory.push(from.bytes()?);
        }
        Ok(directory)
    }
}

pub(super) enum Pages {
    Stored {
        ledger: Ledger,
        segment: u64,
    },
    /// With the offset at which each page ends.
    Scratch {
        file: File,
        ends: Vec<usize>,
    },
}

pub(super) struct Segment {
    pub directory: Directory,
    pub pages: Pages,
}

impl Segment {
    fn read(&self, page: usize, out: &mut Vec<u8>) -> Result<()> {
        out.clear();
        match &self.pages {
            Pages::Stored { ledger, segment } => {
                let sql = "SELECT content FROM index_pages WHERE segment = ?1 AND number = ?2";
                ledger.database().query(sql, values![*segment, page as u64], &mut |row| {
                    out.extend_from_slice(row[0].bytes().ok_or_else(damaged)?);
                    Ok(())
                })?;
                if out.is_empty() {
                    // Only a reader without the run lock can meet this.
                    return Err(Error::lasting("a run has changed the ledger meanwhile").with_hint("Try again"));
                }
                Ok(())
            }
            Pages::Scratch { file, ends } => {
                let start = page.checked_sub(1).map_or(0, |before| ends[before]);
                out.resize(ends[page] - start, 0);
                read_at(file, out, start).or_fail(DOING)
            }
        }
    }
}

/// A place in a segment, with that page in memory. It either seeks or advances.
#[derive(Default)]
pub(super) struct Cursor {
    page: Option<usize>,
    reader: PageReader,
    /// How many pages it has read.
    pub loads: usize,
}

impl Cursor {
    fn load(&mut self, segment: &Segment, page: usize) -> Result<()> {
        self.page = None;
        self.reader.load(|buffer| segment.read(page, buffer))?;
        self.page = Some(page);
        self.loads += 1;
        Ok(())
    }

    pub fn seek(&mut self, segment: &Segment, key: &[u8]) -> Result<Option<&[u8]>> {
        if !self.page.is_some_and(|page| segment.directory.covers(page, key)) {
            let Some(page) = segment.directory.find(key) else { return Ok(None) };
            self.load(segment, page)?;
        }
        Ok(self.reader.seek(key)?.then(|| self.reader.value()))
    }

    fn advance(&mut self, segment: &Segment) -> Result<bool> {
        while !self.reader.advance()? {
            let next = self.page.map_or(0, |page| page + 1);
            if next == segment.directory.len() {
                return Ok(false);
            }
            self.load(segment, next)?;
        }
        Ok(true)
    }
}

/// Gives each key of the segments, which are oldest first, in order, with its value in the newest that has it.
pub(super) fn merge(segments: &[Segment], mut each: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
    merge_while(segments, |key, value| each(key, value).map(|()| true))
}

/// As [`merge`], until `each` gives false.
pub(super) fn merge_while(segments: &[Segment], mut each: impl FnMut(&[u8], &[u8]) -> Result<bool>) -> Result<()> {
    let mut open = Vec::new();
    for segment in segments.iter().rev() {
        let mut cursor = Cursor::default();
        if cursor.advance(segment)? {
            open.push((segment, cursor));
        }
    }
    let mut key = Vec::new();
    // Of equal keys, `min_by_key` gives the first, which is the newest segment's.
    while let Some((_, least)) = open.iter().min_by_key(|(_, cursor)| cursor.reader.key()) {
        if !each(least.reader.key(), least.reader.value())? {
            break;
        }
        least.reader.key().clone_into(&mut key);
        for place in (0..open.len()).rev() {
            let (segment, cursor) = &mut open[place];
            if cursor.reader.key() == key && !cursor.advance(segment)? {
                open.remove(place);
            }
        }
    }
    Ok(())
}

enum Output {
    Stored { ledger: Ledger, segment: u64, waiting: Vec<(usize, Vec<u8>)> },
    Scratch { file: BufWriter<File>, ends: Vec<usize> },
}

/// Takes entries in the order of their keys.
pub(super) struct SegmentWriter {
    output: Output,
    page_size: usize,
    page: PageWriter,
    directory: Directory,
}

impl SegmentWriter {
    /// The pages count for nothing until the ledger lists their segment.
    pub fn stored(ledger: &Ledger, segment: u64) -> Self {
        Self::new(Output::Stored { ledger: ledger.clone(), segment, waiting: Vec::new() }, STORED_PAGE)
    }

    pub fn scratch(scratch: &Scratch) -> Result<Self> {
        let file = BufWriter::with_capacity(1 << 16, scratch.file()?);
        Ok(Self::new(Output::Scratch { file, ends: Vec::new() }, SCRATCH_PAGE))
    }

    fn new(output: Output, page_size: usize) -> Self {
        Self { output, page_size, page: PageWriter::default(), directory: Directory::default() }
    }

    pub fn push(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        if self.page.len() == 0 {
            let distinct = shared_length(self.page.last_key(), key) + 1;
            self.directory.push(&key[..distinct.min(key.len())]);
        }
        self.page.push(key, value);
        if self.page.len() >= self.page_size { self.end_page() } else { Ok(()) }
    }

    fn end_page(&mut self) -> Result<()> {
        let number = self.directory.len() - 1;
        self.page.finish(|page| match &mut self.output {
            Output::Stored { ledger, segment, waiting } => {
                waiting.push((number, page.to_vec()));
                if waiting.len() == PAGES_A_TRANSACTION { store_pages(ledger, *segment, waiting) } else { Ok(()) }
            }
            Output::Scratch { file, ends } => {
                ends.push(ends.last().unwrap_or(&0) + page.len());
                file.write_all(page).or_fail(DOING)
            }
        })
    }

    pub fn finish(mut self) -> Result<Segment> {
        if self.page.len() > 0 {
            self.end_page()?;
        }
        let pages = match self.output {
            Output::Stored { ledger, segment, mut waiting } => {
                store_pages(&ledger, segment, &mut waiting)?;
                Pages::Stored { ledger, segment }
            }
            Output::Scratch { file, ends } => {
                Pages::Scratch { file: file.into_inner().map_err(|error| error.into_error()).or_fail(DOING)?, ends }
            }
        };
        Ok(Segment { directory: self.directory, pages })
    }
}

fn store_pages(ledger: &Ledger, segment: u64, pages: &mut Vec<(usize, Vec<u8>)>) -> Result<()> {
    ledger.write(Durability::Later, |db| {
        pages.drain(..).try_for_each(|(number, content)| {
            db.queue("INSERT INTO index_pages VALUES (?1, ?2, ?3)", values![segment, number as u64, &content[..]])
        })
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn segments_answer_and_merge_as_maps_do() {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let ledger = Ledger::open(None).unwrap();
        let mut new_key = || (0..random.usize(1..12)).map(|_| random.u8(b'a'..=b'c')).collect::<Vec<_>>();
        let (mut segments, mut all) = (Vec::new(), BTreeMap::new());
        for (number, size) in [(1, 20_000), (2, 0), (3, 3000)] {
            let map: BTreeMap<_, _> = (0..size).map(|_| (new_key(), vec![number; 20])).collect();
            let mut writer = match number {
                1 => SegmentWriter::stored(&ledger, 1),
                _ => SegmentWriter::scratch(&Scratch::new(folder.path())).unwrap(),
            };
            map.iter().for_each(|(key, value)| writer.push(key, value).unwrap());
            let (segment, mut cursor) = (writer.finish().unwrap(), Cursor::default());
            assert!(size == 0 || segment.directory.len() > 2);
            let scattered: Vec<_> = (0..300).map(|_| new_key()).collect();
            let mut in_order: Vec<_> = (0..5000).map(|_| new_key()).collect();
            in_order.sort();
            for key in scattered.iter().chain(&in_order) {
                assert_eq!(cursor.seek(&segment, key).unwrap(), map.get(key).map(Vec::as_slice));
            }
            segments.push(segment);
            all.extend(map);
        }
        let mut merged = Vec::new();
        let collect = |key: &[u8], value: &[u8]| {
            merged.push((key.to_vec(), value.to_vec()));
            Ok(())
        };
        merge(&segments, collect).unwrap();
        assert!(merged == all.into_iter().collect::<Vec<_>>());
    }
}
