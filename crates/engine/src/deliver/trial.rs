//! Decides a batch without effect, so that the brake sees its changes before any of them is sent.

use std::collections::VecDeque;
use std::ops::Range;

use bydawn_core::Result;

use super::lookup::{Handling, Prepared};
use crate::brake::{Before, Survey, Tried};
use crate::decide::{Decisions, Edits, Fate, ItemProgress, Rules, Subject, decide};
use crate::record::Item;

/// Reused from batch to batch.
pub(super) struct Trial {
    /// The run's rules, under which what an earlier attempt has sent counts as a change once more.
    rules: Rules,
    progress: ItemProgress,
    decisions: Decisions,
    /// For each of the batch's items, its senders and how many fates it has.
    items: Vec<(Range<usize>, usize)>,
    fates: VecDeque<(Subject, Fate)>,
    /// For a page, the edits of its items that have changes.
    edits: VecDeque<Edits>,
}

impl Trial {
    pub fn new(rules: &Rules) -> Self {
        Self {
            rules: Rules { repeats_own_writes: true, ..rules.clone() },
            progress: ItemProgress::default(),
            decisions: Decisions::default(),
            items: Vec::new(),
            fates: VecDeque::new(),
            edits: VecDeque::new(),
        }
    }

    pub fn decide(&mut self, prepared: &Prepared) {
        let mut fates = Vec::from(std::mem::take(&mut self.fates));
        fates.clear();
        self.decisions = Decisions { settled: fates, ..Decisions::default() };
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
    }

    pub fn has_changes(&self, number: usize) -> bool {
        !self.items[number].0.is_empty()
    }

    /// The item at `number` in the batch, for the brake.
    pub fn tried<'a>(&'a self, number: usize, position: u64, item: &Item<'a>, before: Before<'a>) -> Tried<'a> {
        let senders = self.items[number].0.clone();
        Tried { position, key: item.first().key, before, changes: &self.decisions.changes, senders }
    }

    /// Finds the edits of a page's items now, since each must be delivered or deferred before the next page.
    pub fn compare(&mut self, prepared: &Prepared, survey: &mut Survey) -> Result<()> {
        let items = prepared.items().enumerate().filter(|(number, _)| self.has_changes(*number));
        let tried = items.map(|(number, (item, ..))| self.tried(number, number as u64, &item, prepared.before(number)));
        self.edits = survey.edits_of(tried)?.into();
        Ok(())
    }

    /// The edits of the page's next item that has changes.
    pub fn next_edits(&mut self) -> Edits {
        self.edits.pop_front().unwrap_or_default()
    }

    /// Takes the fates of the item at `number`. It must be called for each item in turn.
    pub fn take_fates(&mut self, number: usize) -> impl Iterator<Item = (Subject, Fate)> {
        self.fates.drain(..self.items[number].1)
    }
}
