//! What some deliveries did to their rows, for `changes` and for files of changes.

use std::ops::RangeInclusive;

use bydawn_core::target::Write;
use bydawn_core::{Result, Row, RowBuf};

use super::deliveries::{Log, Logged};
use super::delivery::Outcome;
use super::fold::{DeliveredValues, Event, RowState};
use super::history::Layouts;
use crate::encoding::{Decoder, damaged, put_bytes, put_number};
use crate::scratch::{Scratch, Sorter, SpillMap};

/// The caller mostly sorts again meanwhile, so this takes half the usual memory.
const SORT_BUFFER: usize = 4 << 20;

/// A row at one point of the log.
#[derive(Clone, Debug, Default)]
pub struct RowVersion<'a> {
    pub state: RowState,
    pub values: DeliveredValues<'a>,
}

/// A row before and after a stretch of the log.
pub struct ChangedRow<'a> {
    /// The write's place in the key rules. `None` if the job no longer has the write.
    pub write: Option<usize>,
    /// The write as it was for the row's last change.
    pub sent_as: &'a Write,
    pub key: RowBuf,
    pub before: RowVersion<'a>,
    pub after: RowVersion<'a>,
    /// Whether the stretch has any change to the row, if only one that was refused or undone.
    pub is_touched: bool,
    /// What became of the first and of the last change of the stretch that was sent and may have landed.
    pub outcomes: Option<(Outcome, Outcome)>,
}

impl<'a> ChangedRow<'a> {
    fn apply(&mut self, event: &Event, values: Row<'_>, is_in_stretch: bool) {
        let columns = &self.sent_as.values[..];
        self.is_touched |= is_in_stretch;
        if is_in_stretch && !matches!(event.outcome, Outcome::NotLanded | Outcome::Observed) {
            if self.outcomes.is_none() {
                self.before = self.after.clone();
            }
            self.outcomes = Some((self.outcomes.map_or(event.outcome, |(first, _)| first), event.outcome));
        }
        self.after.state.apply(event);
        self.after.values.apply(event, columns, values);
    }
}

impl Log {
    /// The ids of a run's first and last delivery.
    pub fn stretch_of_run(&self, run: u64) -> Result<Option<RangeInclusive<u64>>> {
        let deliveries = self.deliveries_of_runs(run, run)?;
        Ok(deliveries.first().zip(deliveries.last()).map(|(first, last)| *first..=*last))
    }

    /// Gives every row of each item that the deliveries with these ids have touched, item by item. A row's `before` is
    /// set only if it has `outcomes`.
    ///
    /// It reads every key in the log up to there, but only those items' values. `each` is free to use the ledger.
    pub fn changed_rows(
        &self,
        stretch: RangeInclusive<u64>,
        scratch: &Scratch,
        mut each: impl FnMut(&ChangedRow<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut layouts = Layouts::default();
        let changes = self.sort_touched_items(&stretch, &mut layouts, scratch)?;
        let mut present: Option<ChangedRow<'_>> = None;
        let mut present_name = Vec::new();
        changes.drain(|payload| {
            let mut from = Decoder(payload);
            let name = from.bytes()?;
            if name != present_name {
                present.take().map_or(Ok(()), |row| each(&row))?;
                name.clone_into(&mut present_name);
            }
            let is_in_stretch = stretch.contains(&from.number()?);
            let event = Event::decode(&mut from)?;
            let layout = from.number()? as usize;
            let sent_as = layouts.write(layout, from.number()? as usize);
            let write = (from.number()? as usize).checked_sub(1);
            let row = present.get_or_insert_with(|| ChangedRow {
                write,
                sent_as,
                key: RowBuf::default(),
                before: RowVersion::default(),
                after: RowVersion::default(),
                is_touched: false,
                outcomes: None,
            });
            row.sent_as = sent_as;
            row.key = Row::from_packed(from.text()?).to_buf();
            row.apply(&event, Row::from_packed(from.text()?), is_in_stretch);
            Ok(())
        })?;
        present.map_or(Ok(()), |row| each(&row))
    }

    /// Sorts all changes to the items that the stretch has touched by item, row and age.
    fn sort_touched_items(
        &self,
        stretch: &RangeInclusive<u64>,
        layouts: &mut Layouts,
        scratch: &Scratch,
    ) -> Result<Sorter> {
        let rules = self.key_rules();
        let item_id = |key: &Row<'_>| rules.item_id(&rules.split(key).0);
        let mut touched = SpillMap::<0>::new(scratch);
        self.replay_between(stretch.start().saturating_sub(1), *stretch.end(), |logged| {
            logged.delivery.batch.iter().try_for_each(|change| touched.insert(item_id(&change.key), []))
        })?;
        let mut changes = Sorter::with_capacity(scratch, SORT_BUFFER);
        if touched.is_empty() {
            return Ok(changes);
        }
        touched.freeze()?;
        self.replay_between(0, *stretch.end(), |logged| {
            let is_in_stretch = stretch.contains(&logged.id);
            let is_void = self.void_writes(&logged, *stretch.start());
            let mut wanted = Vec::new();
            for (index, change) in logged.delivery.batch.iter().enumerate() {
                if is_in_stretch || (!is_void[change.write] && touched.contains(item_id(&change.key))?) {
                    wanted.push(index);
                }
            }
            if wanted.is_empty() {
                return Ok(());
            }
            self.sort_changes(&logged, layouts.number(&logged.layout), &wanted, &mut changes)
        })?;
        Ok(changes)
    }

    /// For each of a delivery's writes, whether its table vanished between that delivery and the one with the id `next`.
    fn void_writes(&self, logged: &Logged, next: u64) -> Vec<bool> {
        let rules = self.key_rules();
        let is_void = |name: &String| {
            let mut vanished = self.destination.forgotten.iter().filter(|(_, last)| (logged.id..next).contains(last));
            vanished.any(|(other, _)| rules.write_named(other).is_some_and(|it| rules.write_named(name) == Some(it)))
        };
        logged.layout.names.iter().map(is_void).collect()
    }

    fn sort_changes(&self, logged: &Logged, layout: usize, indexes: &[usize], sorter: &mut Sorter) -> Result<()> {
        let (rules, batch) = (self.key_rules(), self.with_values(logged)?.batch);
        // A live run may have pruned the delivery meanwhile.
        if batch.len() != logged.outcomes.len() {
            return Err(damaged());
        }
        let writes: Vec<_> = logged.layout.names.iter().map(|name| rules.write_named(name)).collect();
        let (mut order, mut payload) = (Vec::new(), Vec::new());
        for &index in indexes {
            let change = batch.get(index);
            let write = writes[change.write];
            order.clear();
            order.extend_from_slice(rules.fold_item(&rules.split(&change.key).0).as_bytes());
            order.extend_from_slice(&write.map_or(u16::MAX, |write| write as u16).to_be_bytes());
            match write {
                Some(write) => put_bytes(&mut order, rules.fold_row(write, &change.key).as_bytes()),
                None => put_bytes(&mut order, [&logged.layout.names[change.write], change.key.packed()].concat()),
            }

            payload.clear();
            put_bytes(&mut payload, &order);
            put_number(&mut payload, logged.id);
            logged.event(index).encode(&mut payload);
            for number in [layout, change.write, write.map_or(0, |write| write + 1)] {
                put_number(&mut payload, number as u64);
            }
            put_bytes(&mut payload, change.key.packed());
            put_bytes(&mut payload, change.values.packed());

            order.extend_from_slice(&logged.id.to_be_bytes());
            order.extend_from_slice(&(index as u32).to_be_bytes());
            sorter.push(&order, &payload)?;
        }
        Ok(())
    }
}
