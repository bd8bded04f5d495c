//! A mapped record, packed so that it can cross threads and be sorted on disk without allocation.

use bydawn_core::{Problem, Result, Row};

use crate::id::Id;
use crate::wire::{Day, Unpacker, damaged, put_bytes, put_number};

/// Where a record stands in tonight's feed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Place {
    /// An index into the [`Shelf`](super::shelf::Shelf).
    pub part: u32,
    /// Counts the part's records from 1. Zero for a change that comes from no record.
    pub ordinal: u64,
    /// Zero in formats without lines.
    pub line: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Record<'a> {
    /// Its key, locale and date; or its bytes, if it has no key.
    pub id: Id,
    /// Its item's key, or `id` if it has none.
    pub item: Id,
    /// A hash of its values. Never zero.
    pub content: u64,
    pub place: Place,
    /// Zero if the job has no dates, or this one could not be read.
    pub effective: Day,
    pub filtered: bool,
    /// Whether an earlier night left it waiting.
    pub carried: bool,
    pub has_key: bool,
    pub key: Row<'a>,
    pub locale: &'a str,
    pub values: Row<'a>,
    /// JSON. Empty for a valid record.
    pub problems: &'a str,
    /// The source's text. Only invalid records have it.
    pub excerpt: &'a str,
}

impl<'a> Record<'a> {
    pub fn is_valid(&self) -> bool {
        self.problems.is_empty()
    }

    pub fn problems(&self) -> Result<Vec<Problem>> {
        serde_json::from_str(self.problems).map_err(|_| damaged())
    }

    pub fn pack(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.id.to_bytes());
        out.extend_from_slice(&self.item.to_bytes());
        out.extend_from_slice(&self.content.to_le_bytes());
        out.push(u8::from(self.filtered) | u8::from(self.carried) << 1 | u8::from(self.has_key) << 2);
        for number in [self.place.part.into(), self.place.ordinal, self.place.line, self.effective.0.into()] {
            put_number(out, number);
        }
        for text in [self.key.packed(), self.locale, self.values.packed(), self.problems, self.excerpt] {
            put_bytes(out, text);
        }
    }

    fn unpack(from: &mut Unpacker<'a>) -> Result<Self> {
        let (id, item) = (Id::from_bytes(from.array()?), Id::from_bytes(from.array()?));
        let (content, [flags]) = (u64::from_le_bytes(from.array()?), from.array()?);
        Ok(Self {
            id,
            item,
            content,
            filtered: flags & 1 != 0,
            carried: flags & 2 != 0,
            has_key: flags & 4 != 0,
            place: Place { part: from.number()? as u32, ordinal: from.number()?, line: from.number()? },
            effective: Day(from.number()? as u32),
            key: Row::from_packed(from.text()?),
            locale: from.text()?,
            values: Row::from_packed(from.text()?),
            problems: from.text()?,
            excerpt: from.text()?,
        })
    }
}

/// The records that move between stages together, and whose keys are looked up together.
#[derive(Default)]
pub(crate) struct Records {
    bytes: Vec<u8>,
    pub count: usize,
}

impl Records {
    const MOST: usize = 4000;
    const MOST_BYTES: usize = 768 << 10;

    /// The buffer to which one more packed record must be added.
    pub fn one_more(&mut self) -> &mut Vec<u8> {
        if self.count == 0 {
            self.bytes.reserve(Self::MOST_BYTES + (32 << 10));
        }
        self.count += 1;
        &mut self.bytes
    }

    pub fn is_full(&self) -> bool {
        self.count >= Self::MOST || self.bytes.len() >= Self::MOST_BYTES
    }

    pub fn unpack(&self) -> Result<Vec<Record<'_>>> {
        let (mut from, mut records) = (Unpacker(&self.bytes), Vec::with_capacity(self.count));
        while !from.is_empty() {
            records.push(Record::unpack(&mut from)?);
        }
        Ok(records)
    }
}
