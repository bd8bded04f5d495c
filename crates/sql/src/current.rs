//! Fetches what rows hold now, within a bound on memory.

use std::ops::Range;

use bydawn_core::target::{Action, Batch, MOST_FETCHED_BYTES};
use bydawn_core::{Cell, Result, Row};

use crate::binding::Binding;
use crate::items::{item_at, item_start};
use crate::matches::{Match, Matches};
use crate::session::{Lock, Search, Session};

/// Fetches the rows of as many keys as there is room for.
///
/// A database does some work for each key that it is asked about, also for those whose rows do not fit. So after an
/// answer that was cut short, it is asked about a little fewer keys than did fit, and about more again once their rows
/// turn out small.
pub struct Fetcher {
    keys_at_once: usize,
}

impl Default for Fetcher {
    fn default() -> Self {
        Self { keys_at_once: usize::MAX }
    }
}

impl Fetcher {
    /// Answers for the first `least` keys in any case, and for more while the rows fit in about `room` bytes.
    pub fn fetch(
        &mut self,
        session: &mut dyn Session,
        search: &Search<'_>,
        keys: &[Row<'_>],
        least: usize,
        room: usize,
    ) -> Result<Matches> {
        let mut matches = Matches::default();
        while matches.len() < keys.len() {
            let rest = &keys[matches.len()..];
            let asked = &rest[..rest.len().min(self.keys_at_once)];
            let next = session.fetch(search, asked, room.saturating_sub(matches.bytes()))?;
            let is_cut_short = next.len() < asked.len();
            matches.append(next);
            let is_full = is_cut_short || matches.bytes() >= room / 2;
            if is_cut_short {
                self.keys_at_once = (matches.len() * 7 / 8).max(1);
            } else if !is_full && asked.len() == self.keys_at_once {
                self.keys_at_once = self.keys_at_once.saturating_mul(4);
            }
            if is_full && matches.len() >= least {
                break;
            }
        }
        Ok(matches)
    }
}

/// Which columns a change needs to know of its row.
#[derive(Clone, Copy)]
enum Extent {
    Values,
    Flag,
    WholeRow,
}

impl Extent {
    const ALL: [Extent; 3] = [Extent::Values, Extent::Flag, Extent::WholeRow];

    fn of(action: Action) -> Self {
        match action {
            Action::Write | Action::WriteAndActivate => Extent::Values,
            Action::Deactivate => Extent::Flag,
            Action::Delete => Extent::WholeRow,
        }
    }

    fn search(self, binding: &Binding) -> Search<'_> {
        let (fields, lock) = match self {
            Extent::Values => (&binding.values[..], Lock::Update),
            Extent::Flag => (&binding.values[binding.own_values()..], Lock::Update),
            Extent::WholeRow => (&binding.whole_row[..], Lock::Delete),
        };
        Search { binding, fields, lock }
    }
}

/// The changes of one write that need the same columns.
#[derive(Clone, Default)]
struct Group<'a> {
    positions: Vec<usize>,
    keys: Vec<Row<'a>>,
    new_bytes: usize,
}

/// The rows, now locked, that a run of whole items in a batch goes to.
pub struct CurrentRows {
    changes: Range<usize>,
    /// For each write, one for each extent.
    groups: Vec<Matches>,
    /// For each change from the first: its group and its position in that, unless it was not looked up.
    slots: Vec<Option<(usize, usize)>>,
}

impl CurrentRows {
    /// Looks up the rows of as many of `changes` as there is room for, and at least of their first item.
    ///
    /// The rows of the writes for which `assumed_new` is true are not looked up, and count as absent.
    pub fn fetch(
        session: &mut dyn Session,
        fetcher: &mut Fetcher,
        bindings: &[Binding],
        batch: &Batch,
        mut changes: Range<usize>,
        assumed_new: &[bool],
    ) -> Result<Self> {
        let mut wanted = vec![Group::default(); bindings.len() * Extent::ALL.len()];
        let mut slots = Vec::with_capacity(changes.len());
        for n in changes.clone() {
            let change = batch.get(n);
            if assumed_new.get(change.write) == Some(&true) {
                slots.push(None);
                continue;
            }
            let number = change.write * Extent::ALL.len() + Extent::of(change.action) as usize;
            let group = &mut wanted[number];
            slots.push(Some((number, group.keys.len())));
            group.positions.push(n);
            group.keys.push(change.key);
            group.new_bytes += change.values.packed().len();
        }
        let share = MOST_FETCHED_BYTES / wanted.iter().filter(|group| !group.keys.is_empty()).count().max(1);
        let first_item_end = if changes.is_empty() { changes.end } else { item_at(batch, changes.start).end };
        let mut groups = Vec::new();
        for (number, group) in wanted.iter().enumerate() {
            let binding = &bindings[number / Extent::ALL.len()];
            let search = Extent::ALL[number % Extent::ALL.len()].search(binding);
            let keys = &group.keys[..group.positions.partition_point(|&n| n < changes.end)];
            let least = group.positions.partition_point(|&n| n < first_item_end);
            // Old values that are no larger than the new ones always have room.
            let room = share + group.new_bytes;
            let matches = fetcher.fetch(session, &search, keys, least, room)?;
            if matches.len() < keys.len() {
                changes.end = item_start(batch, group.positions[matches.len()]);
            }
            groups.push(matches);
        }
        Ok(Self { changes, groups, slots })
    }

    /// The positions of the changes whose rows are known.
    pub fn changes(&self) -> Range<usize> {
        self.changes.clone()
    }

    /// The row of change `n`, with the columns that its action needs: for a delete, the binding's whole row.
    pub fn get(&self, n: usize) -> Match<Row<'_>> {
        match self.slots[n - self.changes.start] {
            Some((group, position)) => self.groups[group].get(position),
            None => Match::Absent,
        }
    }
}

/// A row that was fetched for a write or a deactivation, with one cell for each of the binding's values.
pub fn value_cells<'a>(
    binding: &Binding,
    action: Action,
    row: Row<'a>,
) -> impl Iterator<Item = Cell<'a>> + Clone + use<'a> {
    let not_fetched = if action == Action::Deactivate { binding.own_values() } else { 0 };
    std::iter::repeat_n(Cell::Keep, not_fetched).chain(row)
}
