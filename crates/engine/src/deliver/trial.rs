//! Decides the main pass's items without effect, so that the brake sees their changes before any of them is sent.

use std::collections::VecDeque;
use std::ops::Range;

use bydawn_core::Result;

use super::deferred::Deferred;
use super::lookup::{Handling, Prepared};
use crate::brake::{Standing, Survey, Tried};
use crate::decide::{Decisions, Edits, Fate, ItemProgress, Rules, Subject, decide};
use crate::record::{Item, Repeat};

/// What the trial has shown about an item.
pub(super) enum Showing {
    /// It has no changes, so the trial's fates stand.
    Settled,
    /// It is of a page, and its changes may be delivered at once.
    Admitted(Edits),
    Deferred,
}

pub(super) struct Trial {
    pub survey: Survey,
    /// The run's rules, under which what an earlier attempt has sent counts as a change once more.
    rules: Rules,
    /// No fewer than the items that the ledger knows.
    most_known: u64,
    progress: ItemProgress,
    /// The present batch's changes and fates; and for each of its items, its senders and how many fates it has.
    decisions: Decisions,
    fates: VecDeque<(Subject, Fate)>,
    items: Vec<(Range<usize>, usize)>,
    /// For a page, the edits of its items that have changes.
    edits: VecDeque<Edits>,
    /// The known items that have been met since this was last taken.
    pub known_listed: u64,
}

impl Trial {
    pub fn new(survey: Survey, rules: &Rules, most_known: u64) -> Self {
        Self {
            survey,
            rules: Rules { repeats_own_writes: true, ..rules.clone() },
            most_known,
            progress: ItemProgress::default(),
            decisions: Decisions::default(),
            fates: VecDeque::new(),
            items: Vec::new(),
            edits: VecDeque::new(),
            known_listed: 0,
        }
    }

    pub fn begin_batch(&mut self, prepared: &Prepared) -> Result<()> {
        self.decisions = Decisions { settled: std::mem::take(&mut self.fates).into(), ..Decisions::default() };
        self.items.clear();
        for (item, handling, known) in prepared.items() {
            let out = &mut self.decisions;
            let first_sender = out.changes.senders.len();
            let first_fate = out.settled.len();
            if handling != Handling::Done {
                decide(&self.rules, &item, known, &prepared.answers, &mut self.progress, out);
            }
            self.items.push((first_sender..out.changes.senders.len(), out.settled.len() - first_fate));
        }
        self.fates = std::mem::take(&mut self.decisions.settled).into();
        // Each of a page's items must be delivered or deferred before the next page.
        if prepared.is_page {
            let items = prepared.items().zip(&self.items).enumerate();
            let tried = items.map(|(number, ((item, ..), (senders, _)))| Tried {
                position: number as u64,
                key: item.first().key,
                before: prepared.before(number),
                changes: &self.decisions.changes,
                senders: senders.clone(),
            });
            self.edits = self.survey.edits_of(tried)?.into();
        }
        Ok(())
    }

    /// Takes the batch's items in turn, but for those that are done. `position` is that of the item's first record.
    ///
    /// The fates of an item that is settled are added to `out`.
    pub fn take(
        &mut self,
        prepared: &Prepared,
        (number, item, planned): (usize, &Item<'_>, Handling),
        position: u64,
        out: &mut Decisions,
    ) -> Showing {
        let before = prepared.before(number);
        let is_first_sight = planned != Handling::DeferredEarlier && item.is_first_slice();
        if is_first_sight && before.standing == Standing::Known && matches!(item.first().repeat, Repeat::No) {
            self.survey.count_known_item();
            self.known_listed += 1;
        }
        let (senders, fates) = self.items[number].clone();
        let fates = self.fates.drain(..fates);
        let may_go = planned == Handling::Decide;
        if may_go && senders.is_empty() {
            out.settled.extend(fates);
            return Showing::Settled;
        }
        if !senders.is_empty()
            && let Some(edits) = self.edits.pop_front()
            && may_go
            && self.survey.admit(&edits, self.most_known)
        {
            return Showing::Admitted(edits);
        }
        self.survey.defer(Tried { position, key: item.first().key, before, changes: &self.decisions.changes, senders });
        Showing::Deferred
    }

    /// Compares the items that have been deferred since the last call, and notes what was found beside their records.
    pub fn compare(&mut self, deferred: &mut Deferred) -> Result<()> {
        self.survey.compare(|position, note| deferred.add_note(position, note))
    }
}
