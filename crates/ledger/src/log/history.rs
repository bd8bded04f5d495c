//! Sorts the log by row, and finds the changes that each row's state and values still rest on.

use std::sync::Arc;

use bydawn_core::target::{Action, Write};
use bydawn_core::{Cell, Column, Result};

use super::deliveries::{Log, Logged};
use super::delivery::{Layout, Outcome};
use super::fold::{Event, RowState};
use crate::encoding::{Decoder, put_bytes, put_number};
use crate::scratch::{Scratch, Sorter};

/// A change's place in the log, as bytes that sort in the order of the log: its delivery, and its index there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position(pub [u8; 12]);

impl Position {
    fn new(delivery: u64, index: usize) -> Self {
        let mut bytes = [0; 12];
        bytes[..8].copy_from_slice(&delivery.to_be_bytes());
        bytes[8..].copy_from_slice(&(index as u32).to_be_bytes());
        Self(bytes)
    }

    pub fn delivery(self) -> u64 {
        self.0[..8].iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
    }

    pub fn index(self) -> usize {
        self.0[8..].iter().fold(0, |number, &byte| number << 8 | usize::from(byte))
    }
}

/// The different layouts that a replay has met, so that a change can name its own by a number.
#[derive(Default)]
pub(super) struct Layouts(Vec<Arc<Layout>>);

impl Layouts {
    pub fn number(&mut self, layout: &Arc<Layout>) -> usize {
        self.0.iter().rposition(|known| Arc::ptr_eq(known, layout) || known == layout).unwrap_or_else(|| {
            self.0.push(layout.clone());
            self.0.len() - 1
        })
    }

    pub fn columns(&self, layout: usize, write: usize) -> &[Column] {
        &self.write(layout, write).values
    }

    pub fn write(&self, layout: usize, write: usize) -> &Write {
        &self.0[layout].writes[write]
    }
}

/// One change in a row's history.
pub(super) struct Step<'a> {
    pub position: Position,
    pub event: Event,
    /// The columns that the change left as they were.
    kept: Vec<&'a Column>,
}

/// All changes to one row that may have landed, oldest first.
#[derive(Default)]
pub(super) struct RowHistory<'a> {
    /// The folded key of the row's item.
    pub item: Vec<u8>,
    /// The write's place in the key rules, and the row's folded key. It sorts the rows of one item.
    pub row: Vec<u8>,
    pub steps: Vec<Step<'a>>,
}

impl<'a> RowHistory<'a> {
    pub fn state(&self) -> RowState {
        let mut state = RowState::default();
        self.steps.iter().for_each(|step| state.apply(&step.event));
        state
    }

    /// The steps that the row's values come from, newest first.
    pub fn value_steps(&self) -> Vec<&Step<'a>> {
        let mut needed = Vec::new();
        // The columns whose value is still to be found. `None` until the last write that landed has been met.
        let mut open: Option<Vec<&Column>> = None;
        for step in self.steps.iter().rev().filter(|step| step.event.action != Action::Deactivate) {
            if !step.event.outcome.has_landed() {
                needed.push(step);
                continue;
            }
            let before = open.as_ref().map(Vec::len);
            // A column that the write did not have at the time, and a deletion, end the search for a value too.
            let open = open.get_or_insert_with(|| step.kept.clone());
            open.retain(|column| step.kept.contains(column));
            if before != Some(open.len()) {
                needed.push(step);
            }
            if open.is_empty() {
                break;
            }
        }
        needed
    }

    /// The positions of the steps that must stay. The fold gives the same whichever of the others are dropped.
    pub fn needed_positions(&self) -> Vec<Position> {
        let is_off = self.state().is_off();
        let was_ever_off = self.steps.iter().any(|step| step.event.action == Action::Deactivate);
        let decides_flag = |step: &&Step<'_>| match step.event.action {
            Action::Deactivate => is_off,
            // Without these, an older deactivation that is yet to be dropped would count again.
            Action::WriteAndActivate | Action::Delete => was_ever_off,
            Action::Write => false,
        };
        let needed = self.value_steps().into_iter().chain(self.steps.iter().filter(decides_flag));
        let mut positions: Vec<_> = needed.chain(self.steps.last()).map(|step| step.position).collect();
        positions.sort_unstable();
        positions.dedup();
        positions
    }
}

impl Log {
    /// Gives the history of each row of the job's present writes, up to the run `last`, in the order of the keys.
    pub(super) fn histories(
        &self,
        last: u64,
        scratch: &Scratch,
        mut each: impl FnMut(&RowHistory<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut sorter = Sorter::new(scratch);
        let mut layouts = Layouts::default();
        self.replay_runs(0, last, |logged| self.sort_by_row(&logged, layouts.number(&logged.layout), &mut sorter))?;

        let mut history = RowHistory::default();
        sorter.drain(|payload| {
            let mut from = Decoder(payload);
            let item = from.bytes()?;
            let row = from.bytes()?;
            if item != history.item || row != history.row {
                if !history.steps.is_empty() {
                    each(&history)?;
                }
                item.clone_into(&mut history.item);
                row.clone_into(&mut history.row);
                history.steps.clear();
            }
            history.steps.push(decode_step(&mut from, &layouts)?);
            Ok(())
        })?;
        if history.steps.is_empty() { Ok(()) } else { each(&history) }
    }

    fn sort_by_row(&self, logged: &Logged, layout: usize, sorter: &mut Sorter) -> Result<()> {
        let (rules, writes) = (self.key_rules(), self.current_writes(logged));
        let with_values = logged.may_keep.then(|| self.with_values(logged)).transpose()?;
        let (mut row, mut order, mut payload) = (Vec::new(), Vec::new(), Vec::new());
        for (index, change) in with_values.as_ref().unwrap_or(&logged.delivery).batch.iter().enumerate() {
            let Some(write) = writes[change.write].filter(|_| logged.outcomes[index] != Outcome::NotLanded) else {
                continue;
            };
            let item = rules.fold_item(&rules.split(&change.key).0);
            let position = Position::new(logged.id, index);
            row.clear();
            row.extend_from_slice(&(write as u16).to_be_bytes());
            row.extend_from_slice(rules.fold_row(write, &change.key).as_bytes());
            order.clear();
            [item.as_bytes(), &row, &position.0].iter().for_each(|bytes| order.extend_from_slice(bytes));

            payload.clear();
            put_bytes(&mut payload, item.as_bytes());
            put_bytes(&mut payload, &row);
            payload.extend_from_slice(&position.0);
            logged.event(index).encode(&mut payload);
            put_number(&mut payload, layout as u64);
            put_number(&mut payload, change.write as u64);
            for (column, _) in change.values.enumerate().filter(|(_, cell)| *cell == Cell::Keep) {
                put_number(&mut payload, column as u64);
            }
            sorter.push(&order, &payload)?;
        }
        Ok(())
    }
}

fn decode_step<'a>(from: &mut Decoder<'_>, layouts: &'a Layouts) -> Result<Step<'a>> {
    let position = Position(from.array()?);
    let event = Event::decode(from)?;
    let layout = from.number()? as usize;
    let columns = layouts.columns(layout, from.number()? as usize);
    let mut kept = Vec::new();
    while !from.is_empty() {
        kept.extend(columns.get(from.number()? as usize));
    }
    Ok(Step { position, event, kept })
}
