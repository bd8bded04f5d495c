//! Writes a batch into a transaction, noting what each row held before.

use std::ops::Range;

use bydawn_core::target::{Action, Batch, Mode, Verdict};
use bydawn_core::{Cell, Problem, Result, Rows};

use crate::accepted::write_accepted;
use crate::before;
use crate::binding::Binding;
use crate::created::ALL_NULL;
use crate::current::{CurrentRows, Fetcher, value_cells};
use crate::items::{SharedRows, item_at, items};
use crate::matches::Match;
use crate::refusal::{naming_child, verdict_on};
use crate::script::{Script, Verb};
use crate::session::Session;

/// What the changes in an open transaction come to, one entry for each.
#[derive(Default)]
pub struct Written {
    /// The verdicts that a commit will make true.
    pub verdicts: Vec<Verdict>,
    /// See [`before`].
    pub before: Rows,
}

/// Delivers batches over one session.
pub struct Delivery<'a> {
    pub session: &'a mut dyn Session,
    pub fetcher: &'a mut Fetcher,
    pub bindings: &'a [Binding],
    pub batch: &'a Batch,
}

impl Delivery<'_> {
    /// Writes as many of the batch's first items into the open transaction as their old values leave room for.
    ///
    /// `filling` says, per write, that its rows have all been new so far. Its next ones are then inserted without a
    /// look-up, and the table's unique index tells us if that was wrong.
    pub fn write(&mut self, filling: &mut [bool]) -> Result<Written> {
        match self.write_as_new(filling)? {
            Some(written) => Ok(written),
            None => self.write_after_lookup(filling),
        }
    }

    /// Also notes in `filling` the writes whose rows all turned out new.
    fn write_after_lookup(&mut self, filling: &mut [bool]) -> Result<Written> {
        let written = self.look_up_and_write()?;
        let changes = || self.batch.iter().zip(&written.verdicts);
        for (change, _) in changes() {
            filling[change.write] = true;
        }
        for (change, verdict) in changes() {
            filling[change.write] &= *verdict == Verdict::Landed { created: Some(true) };
        }
        Ok(written)
    }

    /// Tries the batch without looking up the rows of the writes that are `filling`. `None` if nothing was written.
    fn write_as_new(&mut self, filling: &[bool]) -> Result<Option<Written>> {
        let shared = SharedRows::new(self.bindings);
        let can_assume = |(write, binding): (usize, &Binding)| {
            filling[write] && binding.unique && binding.mode == Mode::Upsert && !shared.has(write)
        };
        let mut assumed: Vec<bool> = self.bindings.iter().enumerate().map(can_assume).collect();
        if !assumed.contains(&true) {
            return Ok(None);
        }
        for change in self.batch.iter() {
            assumed[change.write] &= change.action.writes_values();
        }
        if !self.batch.iter().any(|change| assumed[change.write]) {
            return Ok(None);
        }
        let all = 0..self.batch.len();
        let current = CurrentRows::fetch(self.session, self.fetcher, self.bindings, self.batch, all, &assumed)?;
        // An item that is already refused inserts nothing, so its rows' absence is unproven but harmless.
        let (script, written) = Draft::make(self.bindings, self.batch, current);
        Ok(self.session.write_all(&script)?.then_some(written))
    }

    fn look_up_and_write(&mut self) -> Result<Written> {
        let all = 0..self.batch.len();
        let current = CurrentRows::fetch(self.session, self.fetcher, self.bindings, self.batch, all, &[])?;
        let (script, mut written) = Draft::make(self.bindings, self.batch, current);
        let refusals = write_accepted(self.session, &script)?;
        if refusals.is_empty() {
            return Ok(written);
        }
        for (first, problem) in refusals {
            written.verdicts[item_at(self.batch, first)].fill(verdict_on(problem));
        }
        let drafted = std::mem::take(&mut written.before);
        for (row, verdict) in drafted.iter().zip(&written.verdicts) {
            match verdict {
                Verdict::Refused(_) | Verdict::Conflict(_) => before::push_untouched(&mut written.before),
                _ => written.before.push(&row),
            }
        }
        Ok(written)
    }
}

/// Decides what each change does to the row that it finds. A step's item is the position of the item's first change.
struct Draft<'a> {
    bindings: &'a [Binding],
    batch: &'a Batch,
    shared: SharedRows<'a>,
    current: CurrentRows,
    script: Script<'a>,
    written: Written,
}

impl<'a> Draft<'a> {
    fn make(bindings: &'a [Binding], batch: &'a Batch, current: CurrentRows) -> (Script<'a>, Written) {
        let changes = current.changes();
        let mut draft = Self {
            bindings,
            batch,
            shared: SharedRows::new(bindings),
            current,
            script: Script::new(bindings, false),
            written: Written { verdicts: Vec::with_capacity(changes.len()), before: Rows::default() },
        };
        for item in items(batch, changes) {
            draft.add_item(item);
        }
        (draft.script, draft.written)
    }

    fn add_item(&mut self, item: Range<usize>) {
        if let Some(problem) = item.clone().find_map(|n| self.objection(&item, n)) {
            for _ in item {
                self.written.verdicts.push(Verdict::Refused(problem.clone()));
                before::push_untouched(&mut self.written.before);
            }
            return;
        }
        // A later write's rows may refer to an earlier one's, so they are deleted first.
        for n in item.clone().rev() {
            if self.deletes_a_row(item.start, n) {
                let change = self.batch.get(n);
                self.script.delete(item.start, change.write, change.key);
            }
        }
        for n in item.clone() {
            let created = self.add_change(item.start, n);
            self.written.verdicts.push(Verdict::Landed { created: Some(created) });
        }
    }

    /// Why change `n` cannot be made, as far as that shows without trying.
    fn objection(&self, item: &Range<usize>, n: usize) -> Option<Problem> {
        let change = self.batch.get(n);
        let binding = &self.bindings[change.write];
        let lacks_row = || {
            change.action.writes_values()
                && binding.mode == Mode::Update
                && self.shared.creator(self.batch, item.start..n, &change).is_none()
        };
        let is_also_written = || self.shared.find(self.batch, item.clone(), &change, |it| it.action != Action::Delete);
        let why = match self.current.get(n) {
            Match::Several => "several rows have this key",
            Match::Absent if lacks_row() => "no row has this key, and `mode = \"update\"` creates none",
            _ if change.action == Action::Delete && is_also_written().is_some() => {
                "one write deletes the row that another writes to"
            }
            _ => return None,
        };
        Some(naming_child(binding, &change.key, Problem::new("refused", format!("in {}, {why}", binding.table.sql))))
    }

    /// Whether change `n`, of the item that starts at `first`, is the first to delete a row that is there.
    fn deletes_a_row(&self, first: usize, n: usize) -> bool {
        self.batch.action(n) == Action::Delete
            && self.current.get(n) != Match::Absent
            && self.shared.find(self.batch, first..n, &self.batch.get(n), |_| true).is_none()
    }

    /// Notes what the row holds, adds the step unless it is a delete, and says whether that creates the row.
    fn add_change(&mut self, first: usize, n: usize) -> bool {
        let change = self.batch.get(n);
        let binding = &self.bindings[change.write];
        let current = self.current.get(n);
        let flag = binding.flag_cell(change.action, current == Match::Absent);
        let verb = match current {
            Match::One(row) if self.deletes_a_row(first, n) => {
                before::push_deleted(&mut self.written.before, &binding.whole_row, row);
                return false;
            }
            Match::One(row) if change.action != Action::Delete => {
                let cells = value_cells(binding, change.action, row).zip(binding.sent(&change, flag));
                let touched = cells.map(|(held, sent)| if sent == Cell::Keep { sent } else { held });
                before::push_held(&mut self.written.before, touched);
                Verb::Update
            }
            _ if !change.action.writes_values() => {
                before::push_untouched(&mut self.written.before);
                return false;
            }
            _ => {
                before::push_absent(&mut self.written.before, ALL_NULL);
                let is_made_earlier = self.shared.creator(self.batch, first..n, &change).is_some();
                if is_made_earlier { Verb::Update } else { Verb::Insert }
            }
        };
        self.script.push(first, change.write, verb, change.key, change.values, flag);
        verb == Verb::Insert
    }
}
