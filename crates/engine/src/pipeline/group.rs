//! Sorts the feed on disk, so that an item's rows come together and each can be judged as it passes.

use bydawn_core::Result;
use bydawn_core::mapper::locale_letters;

use super::Pipeline;
use super::record::Record;
use crate::job::Duplicates;
use crate::ledger::run::PartRecord;
use crate::scratch::Sorter;

/// A database whose index outgrows its cache rewrites a page for every row, unless the rows come in the order of
/// their keys. So a large file in no such order is sorted first. Pages are not: each is committed as it comes.
pub(super) fn is_worth_sorting(pace: bydawn_core::target::Pace, part: &PartRecord, first: &[Record<'_>]) -> bool {
    const SMALLEST_PART: u64 = 16 << 20;
    let rises = first.windows(2).filter(|pair| pair[0].key < pair[1].key).count();
    let is_scattered = (first.len() / 4..first.len() * 3 / 4).contains(&rises);
    is_scattered && part.bytes >= SMALLEST_PART && !part.part.is_page && pace.any_order
}

pub(super) struct Grouper<'a> {
    pipeline: &'a Pipeline<'a>,
    sorter: Sorter,
    order: Vec<u8>,
    packed: Vec<u8>,
}

impl<'a> Grouper<'a> {
    pub fn new(pipeline: &'a Pipeline<'a>) -> Self {
        let sorter = Sorter::new(&pipeline.attempt.present.scratch());
        Self { pipeline, sorter, order: Vec::new(), packed: Vec::new() }
    }

    /// Items that were left half written come first, and then all by key. Within an item the default locale comes
    /// first; within a locale, dates that could not be read and then the newest; within a date, the row that wins.
    pub fn push(&mut self, record: &Record<'_>) -> Result<()> {
        let (job, order) = (self.pipeline.job, &mut self.order);
        order.clear();
        order.push(if self.pipeline.queue.is_half_written(record.item)? { 0 } else { 1 + u8::from(record.has_key) });
        if record.has_key {
            order.extend_from_slice(self.pipeline.key_rule.folded(&record.key).as_bytes());
            order.push(u8::from(!job.is_default_locale(record.locale)));
            order.extend(locale_letters(record.locale).chain([0]));
            order.extend_from_slice(&record.effective.0.wrapping_neg().to_be_bytes());
        }
        order.extend_from_slice(&record.id.0.to_be_bytes());
        order.push(record.carried.into());
        if record.carried {
            order.extend_from_slice(&(!self.pipeline.shelf.origin(record.place).run).to_be_bytes());
        }
        let flip = if job.item.duplicates == Duplicates::Last { u64::MAX } else { 0 };
        order.extend_from_slice(&(record.place.part ^ flip as u32).to_be_bytes());
        order.extend_from_slice(&(record.place.ordinal ^ flip).to_be_bytes());
        self.packed.clear();
        record.pack(&mut self.packed);
        self.sorter.push(order, &self.packed)
    }

    /// Gives each packed record, in that order.
    pub fn drain(self, each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.sorter.drain(each)
    }
}
