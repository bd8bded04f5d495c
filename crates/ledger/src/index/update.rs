//! Folds the end of the log, which no segment covers yet, into a new segment.

use std::cmp::Ordering;

use bydawn_core::{Cell, Column, Result, Row};

use super::item::ItemState;
use super::segment::{Cursor, Segment, SegmentWriter};
use super::sources::Source;
use super::stored::SegmentFacts;
use crate::encoding::{Decoder, damaged, put_bytes, put_number};
use crate::id::Id;
use crate::keys::KeyRules;
use crate::log::{Event, Log, Outcome, ValuesAt};
use crate::scratch::{Scratch, Sorter};

/// The deliveries after the last segment.
pub(super) struct Tail<'a> {
    pub log: &'a Log,
    pub older: &'a [Segment],
    /// The last delivery that the older segments cover.
    pub after: u64,
}

impl Tail<'_> {
    /// Writes the new state of each item that the deliveries touch. `None` if they touch none.
    pub fn fold(
        &self,
        scratch: &Scratch,
        begin: impl Fn() -> Result<SegmentWriter>,
    ) -> Result<Option<(Segment, SegmentFacts)>> {
        // Many feeds are delivered in the order of their keys, which spares the sort. Others soon show that they are not.
        let mut fold = Fold::new(self, begin()?);
        let mut last_delivery = self.each_change(|key, write, event, source| fold.take(key, write, event, source))?;
        if last_delivery.is_none() {
            fold = Fold::new(self, begin()?);
            last_delivery = self.fold_sorted(scratch, &mut fold)?;
        }
        fold.end_item()?;
        let facts = SegmentFacts { last_delivery: last_delivery.unwrap_or(self.after), ..fold.facts };
        if facts.items == 0 { Ok(None) } else { Ok(Some((fold.out.finish()?, facts))) }
    }

    fn fold_sorted(&self, scratch: &Scratch, fold: &mut Fold<'_>) -> Result<Option<u64>> {
        let rules = self.log.key_rules();
        let (mut sorter, mut count) = (Sorter::new(scratch), 0u64);
        let (mut order, mut payload) = (Vec::new(), Vec::new());
        let last_delivery = self.each_change(|key, write, event, source| {
            count += 1;
            order.clear();
            order.extend_from_slice(rules.fold_item(&rules.split(key).0).as_bytes());
            order.extend_from_slice(&count.to_be_bytes()[2..]);
            payload.clear();
            put_bytes(&mut payload, key.packed());
            put_number(&mut payload, write as u64);
            event.encode(&mut payload);
            for number in [source.at.delivery, source.at.index.into(), source.columns] {
                put_number(&mut payload, number);
            }
            sorter.push(&order, &payload).map(|()| true)
        })?;
        sorter.drain(|payload| {
            let mut from = Decoder(payload);
            let (key, write) = (Row::from_packed(from.text()?), from.number()? as usize);
            let event = Event::decode(&mut from)?;
            let at = ValuesAt { delivery: from.number()?, index: from.number()? as u32 };
            if fold.take(&key, write, &event, Source { at, columns: from.number()? })? {
                Ok(())
            } else {
                Err(damaged())
            }
        })?;
        Ok(last_delivery)
    }

    /// Gives each change to one of the job's writes that may have landed, and returns the last delivery's id.
    /// Returns `None` as soon as `each` gives false.
    fn each_change(
        &self,
        mut each: impl FnMut(&Row<'_>, usize, &Event, Source) -> Result<bool>,
    ) -> Result<Option<u64>> {
        let mut last_delivery = Some(self.after);
        self.log.replay_while(self.after, |logged| {
            last_delivery = Some(logged.id);
            let writes = self.log.current_writes(&logged);
            let with_values = logged.may_keep.then(|| self.log.with_values(&logged)).transpose()?;
            for (index, change) in with_values.as_ref().unwrap_or(&logged.delivery).batch.iter().enumerate() {
                let (outcome, mark) = (logged.outcomes[index], logged.delivery.marks[index]);
                let Some(write) = writes[change.write].filter(|_| outcome != Outcome::NotLanded) else { continue };
                let event = Event { run: logged.run, action: change.action, outcome, mark };
                let at = ValuesAt { delivery: logged.id, index: index as u32 };
                let columns = set_columns(&logged.layout.writes[change.write].values, change.values);
                if !each(&change.key, write, &event, Source { at, columns })? {
                    last_delivery = None;
                    break;
                }
            }
            Ok(last_delivery.is_some())
        })?;
        Ok(last_delivery)
    }
}

/// Stands for the columns that a change sets, or is zero if it keeps none.
fn set_columns(columns: &[Column], values: Row<'_>) -> u64 {
    if !values.clone().any(|cell| cell == Cell::Keep) {
        return 0;
    }
    let set = columns.iter().zip(values).filter(|(_, cell)| *cell != Cell::Keep);
    set.fold(Id::default(), |id, (column, _)| Id::of(&column.name).within(id.0)).0.max(1)
}

struct Fold<'a> {
    rules: &'a KeyRules,
    older: &'a [Segment],
    cursors: Vec<Cursor>,
    out: SegmentWriter,
    facts: SegmentFacts,
    /// The folded key of the item that is being folded. Empty between items.
    item: String,
    state: ItemState,
    encoded: Vec<u8>,
}

impl<'a> Fold<'a> {
    fn new(tail: &Tail<'a>, out: SegmentWriter) -> Self {
        Self {
            rules: tail.log.key_rules(),
            older: tail.older,
            cursors: tail.older.iter().map(|_| Cursor::default()).collect(),
            out,
            facts: SegmentFacts::default(),
            item: String::new(),
            state: ItemState::default(),
            encoded: Vec::new(),
        }
    }

    /// Returns false, and does nothing, if the change's item sorts before the last one.
    fn take(&mut self, key: &Row<'_>, write: usize, event: &Event, source: Source) -> Result<bool> {
        let item = self.rules.fold_item(&self.rules.split(key).0);
        match (*item).cmp(&self.item) {
            Ordering::Less => return Ok(false),
            Ordering::Equal => {}
            Ordering::Greater => {
                self.end_item()?;
                self.item.push_str(&item);
                if let Some(encoded) = find(self.older, &mut self.cursors, &item)? {
                    self.state.decode(self.rules, &item, encoded)?;
                }
            }
        }
        self.state.apply(self.rules, write, key, event, source);
        Ok(true)
    }

    fn end_item(&mut self) -> Result<()> {
        if self.item.is_empty() {
            return Ok(());
        }
        for row in self.state.rows().iter().filter(|row| row.state.is_delivered()) {
            if !self.facts.delivered_writes.contains(&row.write) {
                self.facts.delivered_writes.push(row.write);
            }
        }
        self.facts.items += 1;
        self.encoded.clear();
        self.state.encode(&self.item, &mut self.encoded);
        self.out.push(self.item.as_bytes(), &self.encoded)?;
        self.item.clear();
        self.state.clear();
        Ok(())
    }
}

/// An item's stored state in the newest of the segments that has it.
pub(super) fn find<'a>(segments: &[Segment], cursors: &'a mut [Cursor], item: &str) -> Result<Option<&'a [u8]>> {
    for (segment, cursor) in segments.iter().zip(cursors).rev() {
        if let Some(encoded) = cursor.seek(segment, item.as_bytes())? {
            return Ok(Some(encoded));
        }
    }
    Ok(None)
}
