//! The units of delivery and of commit.

use bydawn_core::{Row, Rows};

use super::record::Place;
use crate::id::Id;
use crate::ledger::delivery::Delivery;
use crate::ledger::finding::QueueChanges;
use crate::ledger::run::{Counts, PartRecord};

/// A stretch of the feed that is committed as one.
#[derive(Default)]
pub(crate) struct Chunk {
    /// The records that need no answer from the target, and in `read` all of them.
    pub tally: Tally,
    pub parcels: Vec<Parcel>,
    pub parts: Vec<PartRecord>,
    pub checkpoint: Option<String>,
}

/// What became of some records.
#[derive(Default)]
pub(crate) struct Tally {
    pub counts: Counts,
    pub queue: QueueChanges,
    pub newly_sent: u64,
    pub newly_refused: u64,
    pub half_written: u64,
}

impl Tally {
    pub fn add(&mut self, other: Tally) {
        self.counts += other.counts;
        self.queue.append(other.queue);
        self.newly_sent += other.newly_sent;
        self.newly_refused += other.newly_refused;
        self.half_written += other.half_written;
    }
}

/// Whole items that one lane delivers.
#[derive(Default)]
pub(crate) struct Parcel {
    pub delivery: Delivery,
    /// For each change, whether the ledger knew of no such row.
    pub new_rows: Vec<bool>,
    pub senders: Vec<Sender>,
    locales: Rows,
}

/// The record behind some neighbouring changes of a parcel.
pub(crate) struct Sender {
    pub id: Id,
    pub item: Id,
    pub place: Place,
    /// Where its changes end. They begin where the last sender's ended.
    pub end: u32,
    /// Whether it has made a row in an earlier attempt of this run.
    pub created_earlier: bool,
}

impl Parcel {
    pub fn len(&self) -> usize {
        self.delivery.batch.len()
    }

    /// Gives the changes that were pushed since the last call to one record.
    pub fn sign(&mut self, id: Id, item: Id, locale: &str, place: Place, created_earlier: bool) {
        self.senders.push(Sender { id, item, place, end: self.len() as u32, created_earlier });
        self.locales.push(&Row::from_packed(locale));
    }

    pub fn locale_of(&self, sender: usize) -> &str {
        self.locales.get(sender).packed()
    }
}

/// How large parcels and chunks grow.
#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    parcel_rows: usize,
    parcel_bytes: usize,
}

impl Sizes {
    const MOST_PARCEL_BYTES: usize = 3 << 20;
    /// Small parcels share a commit.
    const FEWEST_CHANGES: usize = 200;
    const MOST_RECORDS: u64 = 50_000;
    const MOST_FINDINGS: usize = 2000;

    pub fn new(pace: bydawn_core::target::Pace) -> Self {
        Self { parcel_rows: pace.batch_rows.max(1), parcel_bytes: pace.batch_bytes.min(Self::MOST_PARCEL_BYTES) }
    }

    fn fill(self, parcel: &Parcel) -> bool {
        parcel.len() >= self.parcel_rows || parcel.delivery.batch.bytes() >= self.parcel_bytes
    }
}

impl Chunk {
    /// The parcel that the current item's changes go to.
    pub fn parcel(&mut self) -> &mut Parcel {
        if self.parcels.is_empty() {
            self.parcels.push(Parcel::default());
        }
        let last = self.parcels.len() - 1;
        &mut self.parcels[last]
    }

    /// To be called between items. Starts a new parcel if one is due, and says whether the chunk is.
    pub fn is_full_before_item(&mut self, sizes: Sizes) -> bool {
        if self.parcels.last().is_some_and(|parcel| sizes.fill(parcel)) {
            let bytes: usize = self.parcels.iter().map(|parcel| parcel.delivery.batch.bytes()).sum();
            if self.parcels.iter().map(Parcel::len).sum::<usize>() >= Sizes::FEWEST_CHANGES
                || bytes >= sizes.parcel_bytes
            {
                return true;
            }
            self.parcels.push(Parcel::default());
        }
        self.tally.counts.read >= Sizes::MOST_RECORDS
    }

    /// Takes out the findings if there are many. They can be stored ahead of their chunk, since storing one twice
    /// does no harm; so a feed of bad records neither fills memory nor shrinks batches.
    pub fn take_overflow(&mut self) -> Option<Chunk> {
        let is_due = self.tally.queue.opened.len() >= Sizes::MOST_FINDINGS;
        let queue = is_due.then(|| std::mem::take(&mut self.tally.queue))?;
        Some(Chunk { tally: Tally { queue, ..Tally::default() }, ..Chunk::default() })
    }
}
