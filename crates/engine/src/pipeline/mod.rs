//! The way of a record: fetch → read → (group) → select → diff → deliver → commit, and then the sweep.
//!
//! The stages run on their own threads, joined by short queues.

mod ahead;
mod census;
pub(crate) mod chunk;
pub(crate) mod courier;
mod deliver;
mod diff;
pub(crate) mod fetch;
mod group;
mod item;
pub(crate) mod lane;
mod look_up;
pub(crate) mod queue;
pub(crate) mod read;
pub(crate) mod record;
mod seen;
pub(crate) mod select;
pub(crate) mod shape;
pub(crate) mod shelf;
pub(crate) mod sweep;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use bydawn_core::Result;
use bydawn_core::target::WriteFacts;

use crate::attempt::Attempt;
use crate::id::{Id, KeyRule};
use crate::job::{Duplicates, Job};
use crate::known::Known;
use crate::route::Projection;
use crate::wire::Day;
use courier::Courier;
use queue::OpenQueue;
use read::{FeedReader, Reading};
use record::Record;
use select::{Selection, Selector};
use shelf::{Shelf, Shelved};

/// What the stages of one attempt share.
pub(crate) struct Pipeline<'a> {
    pub attempt: &'a Attempt,
    pub job: &'a Job,
    pub run: u64,
    pub night: Day,
    pub force: bool,
    /// Whether rows that the feed lacks may still stand, having been delivered before.
    pub builds_on_earlier_nights: bool,
    pub facts: Vec<WriteFacts>,
    pub key_rule: KeyRule,
    pub projections: Vec<Projection>,
    pub known: Known,
    pub queue: OpenQueue,
    pub courier: Courier<'a>,
    pub shelf: Shelf,
    /// Set by the reader, before it hands anything on, when it sorts a feed only to spare the target.
    pub sorted_for_speed: AtomicBool,
}

impl<'a> Pipeline<'a> {
    /// Whether the whole feed is sorted by key before any of it is delivered.
    fn is_grouped(&self) -> bool {
        let item = &self.job.item;
        item.locale.is_some()
            || item.effective_from.is_some()
            || item.duplicates == Duplicates::Last
            || self.job.alerts.stop_at_invalid_rate.is_some()
            || self.queue.has_half_written
            || self.sorted_for_speed.load(SeqCst)
    }

    /// Takes every record of the parts to its end. The first records must have the `expected` fields.
    pub fn sync(
        &'a self,
        parts: impl Iterator<Item = Result<Shelved>> + Send,
        expected: &'a [String],
    ) -> Result<(Reading, Selection)> {
        let (out, flow) = crossbeam_channel::bounded(2);
        let is_whole = AtomicBool::new(false);
        std::thread::scope(|scope| {
            let reader = scope.spawn(|| {
                let out = out;
                let reading = FeedReader::new(self, expected, out.clone()).read_all(parts);
                is_whole.store(reading.is_ok(), SeqCst);
                reading
            });
            let select = |dispatch: &mut _| Selector::new(self, flow, dispatch).select_all(|| is_whole.load(SeqCst));
            let selection = self.deliver(&self.attempt.stages.deliver, select);
            // The reader may be waiting for a slow page.
            self.attempt.stop_all_on_failure(selection.as_ref().map(drop).map_err(Clone::clone));
            let reading = reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            let selection = selection?;
            Ok((reading?, selection))
        })
    }

    fn locale_is_broken(&self, record: &Record<'_>) -> Result<bool> {
        let Some((field, _)) = self.job.item.locale.as_ref().filter(|_| !record.is_valid()) else { return Ok(false) };
        let name = &self.job.mapper.columns()[*field].name;
        Ok(record.problems()?.iter().any(|problem| problem.field.as_ref() == Some(name)))
    }

    /// What is listed as seen for an item of which no locale may be deactivated.
    fn every_locale_of(item: Id) -> Id {
        item.within(2)
    }
}
