//! An entry of the queue as a run writes it.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::details::EntryDetails;
use super::finding::FindingKind;
use crate::id::Id;
use crate::run::Run;

/// Where a record arrived. Records of later runs, parts and ordinals are later. All zero if there is no record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin {
    pub run: u64,
    pub part: u32,
    /// Counts the part's records from 1. Zero stands for the part as a whole.
    pub ordinal: u64,
}

/// For how long a record has failed without a break.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Streak {
    pub first_seen: Date,
    /// The count of nights, as of the night with that [`Run::night_number`].
    pub nights: u32,
    pub night_number: u64,
}

impl Streak {
    pub fn beginning_with(run: &Run) -> Self {
        Self { first_seen: run.night, nights: 1, night_number: run.night_number }
    }

    /// The streak if the record still fails in `run`.
    pub fn continued_by(self, run: &Run) -> Self {
        let more = run.night_number.saturating_sub(self.night_number) as u32;
        Self { nights: self.nights + more, night_number: self.night_number.max(run.night_number), ..self }
    }
}

/// What a later run must know about a waiting record, and cannot tell from its text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flags {
    /// An earlier record of its feed had the same key, and won.
    pub repeat: bool,
    /// Its feed had too many invalid records, so it must not be delivered.
    pub withheld: bool,
    /// Later runs read it again, so its position says which run fetched it.
    pub outlives_run: bool,
    /// The brake holds a change in it, though its entry gives another reason.
    pub was_abnormal: bool,
}

impl Flags {
    pub(super) fn bits(self) -> u64 {
        let flags = [self.repeat, self.withheld, self.outlives_run, self.was_abnormal];
        flags.iter().rev().fold(0, |bits, &flag| bits << 1 | u64::from(flag))
    }

    pub(super) fn from_bits(bits: u64) -> Self {
        Self {
            repeat: bits & 1 != 0,
            withheld: bits & 2 != 0,
            outlives_run: bits & 4 != 0,
            was_abnormal: bits & 8 != 0,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// Tells the entry from all other open ones. A run that reports the same subject speaks of this entry.
    pub subject: Id,
    /// The record's key, locale and date. Entries that share it share their streak and their remark.
    pub record: Id,
    pub kind: FindingKind,
    pub key: String,
    pub locale: String,
    pub position: String,
    pub field: String,
    pub code: String,
    pub message: String,
    pub excerpt: String,
    pub details: EntryDetails,
    /// Stays the same while the same thing is wrong, whatever else of the record changes. A dismissal goes by it.
    pub signature: Id,
    pub streak: Streak,
    pub origin: Origin,
    /// A hash of the record's text.
    pub source_hash: u64,
    pub flags: Flags,
    /// The fields for which later records have brought values, so that this one must not set them any more.
    pub overtaken: Vec<String>,
    /// The item's id, if some of its writes landed and this one did not.
    pub half_written_item: Option<Id>,
    /// The earlier entry whose remark this one takes over.
    pub follows: Option<u64>,
    /// The earlier entry whose text in the backlog is this one's too.
    pub text_of: Option<u64>,
}

impl Entry {
    /// Stays the same while the record fails in the same way, wherever it stands in the feed. Never zero.
    pub fn digest(&self) -> u64 {
        let mut hash = Xxh3::new();
        let texts = [&self.key, &self.locale, &self.field, &self.code, &self.message, &self.excerpt];
        let values = self.details.values.iter().flat_map(|(field, value)| [field, value]);
        for text in texts.into_iter().chain([&self.details.label]).chain(values).chain(&self.overtaken) {
            hash.update(text.as_bytes());
            hash.update(&[0xff]);
        }
        // A full list reads only these kinds again, so only for them does more than the excerpt matter.
        let text = if matches!(self.kind, FindingKind::Failed | FindingKind::Abnormal) { self.source_hash } else { 0 };
        hash.update(&text.to_le_bytes());
        let Flags { repeat, withheld, .. } = self.flags;
        hash.update(&[self.kind as u8, repeat.into(), withheld.into(), self.half_written_item.is_some().into()]);
        hash.digest().max(1)
    }
}
