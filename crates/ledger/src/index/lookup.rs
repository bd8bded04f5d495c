//! Opens the index, keeps it up to date, and answers from it.

use bydawn_core::{Result, Row};

use super::item::ItemState;
use super::segment::{Cursor, Segment, SegmentWriter, merge, merge_while};
use super::stored::{self, SegmentFacts};
use super::update::{Tail, find};
use crate::encoding::damaged;
use crate::log::{Log, RowState};
use crate::scratch::Scratch;

/// A segment is merged with the newer ones once they have at least this share of its items.
const MERGE_AT: (u64, u64) = (1, 3);

/// What the log said about each item at the moment of opening. A look-up reads at most a page of each segment.
pub struct Index {
    log: Log,
    scratch: Scratch,
    /// Oldest first.
    segments: Vec<Segment>,
    cursors: Vec<Cursor>,
    facts: Vec<SegmentFacts>,
    /// Whether `segments` is one copy of them all in a scratch file.
    is_copied: bool,
}

impl Index {
    /// Stores what the log has gained since the index was last brought up to date. The run lock must be held, and no
    /// batch may be under way.
    pub fn update(log: &Log, scratch: &Scratch) -> Result<Self> {
        let mut index = Self::stored(log, scratch)?;
        if log.has_deliveries_after(index.last_delivery())? {
            // The newest segment stays apart until the next one comes, so that an undo of its run only drops it.
            index.merge_small_segments()?;
            if let Some((segment, facts)) = index.tail().fold(scratch, || stored::begin(log))? {
                stored::publish(log, &segment, &facts, &[])?;
                index.push(segment, facts);
            }
        }
        Ok(index)
    }

    /// Writes nothing to the ledger. What the stored index lacks is folded into a scratch file.
    pub fn read(log: &Log, scratch: &Scratch) -> Result<Self> {
        let mut index = Self::stored(log, scratch)?;
        if log.has_deliveries_after(index.last_delivery())?
            && let Some((segment, facts)) = index.tail().fold(scratch, || SegmentWriter::scratch(scratch))?
        {
            index.push(segment, facts);
        }
        Ok(index)
    }

    fn stored(log: &Log, scratch: &Scratch) -> Result<Self> {
        let (segments, facts): (Vec<_>, _) = stored::list(log)?.into_iter().unzip();
        let cursors = segments.iter().map(|_| Cursor::default()).collect();
        Ok(Self { log: log.clone(), scratch: scratch.clone(), segments, cursors, facts, is_copied: false })
    }

    fn last_delivery(&self) -> u64 {
        self.facts.last().map_or(0, |facts| facts.last_delivery)
    }

    fn tail(&self) -> Tail<'_> {
        Tail { log: &self.log, older: &self.segments, after: self.last_delivery() }
    }

    fn push(&mut self, segment: Segment, facts: SegmentFacts) {
        self.segments.push(segment);
        self.cursors.push(Cursor::default());
        self.facts.push(facts);
    }

    fn merge_small_segments(&mut self) -> Result<()> {
        let Some(newest) = self.facts.last() else { return Ok(()) };
        let mut merged = SegmentFacts { items: 0, ..newest.clone() };
        let mut first = self.facts.len() - 1;
        let mut newer_items = newest.items;
        while first > 0 && newer_items * MERGE_AT.1 >= self.facts[first - 1].items * MERGE_AT.0 {
            first -= 1;
            newer_items += self.facts[first].items;
            merged.delivered_writes.extend(&self.facts[first].delivered_writes);
        }
        if first + 1 == self.facts.len() {
            return Ok(());
        }
        merged.delivered_writes.sort_unstable();
        merged.delivered_writes.dedup();
        let old = self.segments.split_off(first);
        self.cursors.truncate(first);
        self.facts.truncate(first);
        let mut out = stored::begin(&self.log)?;
        merge(&old, |key, value| {
            merged.items += 1;
            out.push(key, value)
        })?;
        let segment = out.finish()?;
        stored::publish(&self.log, &segment, &merged, &old)?;
        self.push(segment, merged);
        Ok(())
    }

    /// Copies the index into one scratch file of small pages. No later change to the ledger can then disturb it.
    pub fn copy_to_scratch(&mut self) -> Result<()> {
        let mut out = SegmentWriter::scratch(&self.scratch)?;
        merge(&self.segments, |key, value| out.push(key, value))?;
        self.segments = vec![out.finish()?];
        self.cursors = vec![Cursor::default()];
        self.is_copied = true;
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.facts.is_empty()
    }

    /// No fewer than the items that it has.
    pub fn most_items(&self) -> u64 {
        self.facts.iter().map(|facts| facts.items).sum()
    }

    /// Whether any row of the write is known to have landed.
    pub fn has_delivered(&self, write: usize) -> bool {
        self.facts.iter().any(|facts| facts.delivered_writes.contains(&write))
    }

    /// Overwrites `out`. An item that was never sent has no rows.
    pub fn get(&mut self, item_key: &Row<'_>, out: &mut ItemState) -> Result<()> {
        // Many keys in no order would read each page again and again. A copy costs no more than they have so far.
        let loads: usize = self.cursors.iter().map(|cursor| cursor.loads).sum();
        if !self.is_copied && loads > 2 * self.segments.iter().map(|it| it.directory.len()).sum::<usize>() {
            self.copy_to_scratch()?;
        }
        let rules = self.log.key_rules();
        let item = rules.fold_item(item_key);
        out.decode(rules, &item, find(&self.segments, &mut self.cursors, &item)?.unwrap_or_default())
    }

    /// The state of one row, for a few look-ups in no order. Unlike [`get`](Self::get), it never copies the index.
    pub fn row(&self, write: usize, row_key: &Row<'_>) -> Result<RowState> {
        let rules = self.log.key_rules();
        let item = rules.fold_item(&rules.split(row_key).0);
        let mut cursors: Vec<_> = self.segments.iter().map(|_| Cursor::default()).collect();
        let mut state = ItemState::default();
        state.decode(rules, &item, find(&self.segments, &mut cursors, &item)?.unwrap_or_default())?;
        let id = rules.row_id(write, row_key);
        let row = state.rows().iter().find(|row| row.write == write && row.id == id);
        Ok(row.map(|row| row.state).unwrap_or_default())
    }

    /// Gives every item, in the order of the keys.
    pub fn scan(&self, mut each: impl FnMut(&ItemState) -> Result<()>) -> Result<()> {
        self.scan_while(|item| each(item).map(|()| true))
    }

    /// As [`scan`](Self::scan), until `each` gives false.
    pub fn scan_while(&self, mut each: impl FnMut(&ItemState) -> Result<bool>) -> Result<()> {
        let mut state = ItemState::default();
        merge_while(&self.segments, |item, encoded| {
            state.decode(self.log.key_rules(), str::from_utf8(item).map_err(|_| damaged())?, encoded)?;
            each(&state)
        })
    }
}
