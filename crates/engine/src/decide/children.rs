//! Holds a record's children against the ledger, and finds the rows that go with a child or an item.

use bydawn_core::target::{Action, Change, Presence};
use bydawn_core::{Row, RowBuf};
use bydawn_ledger::{Id, Mark, RowState};

use super::decisions::Changes;
use super::rules::{Known, Rules};
use crate::list::{List, child_key};
use crate::projection::CellIndex;
use crate::record::Record;

/// The changes of one record, while they are being found.
pub(super) struct RecordDiff<'a> {
    pub rules: &'a Rules,
    pub record: &'a Record<'a>,
    pub known: Known<'a>,
    pub out: &'a mut Changes,
    /// Whether an earlier attempt of this run has changed any of the record's rows.
    pub written_earlier: bool,
}

/// Reused from child to child.
#[derive(Default)]
pub(super) struct ChildBuffers {
    cells: CellIndex,
    key: RowBuf,
    values: RowBuf,
    listed: Vec<Id>,
}

impl RecordDiff<'_> {
    fn own_state(&self, write: usize) -> RowState {
        self.known.row(write, self.rules.row_id(write, self.record, self.record.locale, &mut RowBuf::default()))
    }

    /// Whether the record meets a write's own `when`. If it does not tell, the write has a row if it had one.
    fn meets(&self, write: usize) -> bool {
        let had_row = || match self.rules.writes.has_row_per_child(write) {
            true => self.known.keyed_rows(write).next().is_some(),
            false => self.own_state(write).may_be_active(),
        };
        self.rules.writes.meets_when(write, &self.record.values, self.rules.night).unwrap_or_else(had_row)
    }

    /// Whether the write has rows for the record. If not, those that it had are removed, or left to the sweep.
    pub fn applies(&mut self, write: usize) -> bool {
        let (rules, record) = (self.rules, self.record);
        if rules.writes.routes[write].parent.is_some_and(|parent| !self.meets(parent)) {
            return false;
        }
        if self.meets(write) {
            return true;
        }
        if rules.writes.has_row_per_child(write) {
            self.remove_all(write, false);
        } else if rules.is_feed_of_changes() && rules.writes.sweeps(write) {
            let mut buffer = RowBuf::default();
            self.remove_with_followers(
                write,
                rules.writes.row_key(write, &record.key, record.locale, &mut buffer),
                false,
            );
        }
        false
    }

    /// Whether the item's row in a write may be made anew, so that the rows which belonged to the old one are gone.
    pub fn is_made_anew(&self, write: usize, presence: Presence<'_>) -> bool {
        if self.known.is_empty() || !self.rules.writes.takes(write, self.record.locale) {
            return false;
        }
        let state = self.own_state(write);
        let was_deleted = state.is_off() && self.rules.writes.routes[write].write.deletes;
        presence == Presence::Absent || !state.is_delivered() || was_deleted
    }

    /// For a record for which `remove_if` holds. A translation removes only the rows of its own locale.
    pub fn remove_item(&mut self) {
        let (writes, record) = (&self.rules.writes, self.record);
        let is_whole_item = writes.is_default_locale(record.locale);
        let mut buffer = RowBuf::default();
        for write in (0..writes.routes.len()).filter(|&write| writes.sweeps(write)) {
            if is_whole_item && !writes.has_row_per_item(write) {
                self.remove_all(write, true);
            } else if is_whole_item || writes.has_row_per_locale(write) {
                self.remove_with_followers(write, writes.row_key(write, &record.key, record.locale, &mut buffer), true);
            }
        }
    }

    /// Adds a change for each child that differs, and for each that a closed list no longer has. `cells` are the
    /// record's. With `sends_all`, the rows may have gone with their parent, so the ledger's hashes count for nothing.
    pub fn diff_list(&mut self, write: usize, cells: &CellIndex, sends_all: bool, buffers: &mut ChildBuffers) {
        let (rules, record) = (self.rules, self.record);
        let (writes, route) = (&rules.writes, &rules.writes.routes[write]);
        let Some(each) = route.each else { return };
        let Some(list) = List::read(cells.cell(&record.values, writes.numbering().list(each.list))) else { return };
        let (definition, projection) = (&writes.item.lists[each.list], &writes.projections[write]);
        buffers.listed.clear();
        for child in list.children {
            buffers.key.clear();
            buffers.key.append(&record.key);
            child_key(definition, &child.row).for_each(|cell| buffers.key.push(cell));
            let key = buffers.key.row();
            let mut state = RowState::default();
            if !self.known.is_empty() {
                let id = writes.keys.row_id(write, &key);
                buffers.listed.push(id);
                state = self.known.row(write, id);
            }
            if child.removed {
                self.remove(write, key, state, true);
                continue;
            }
            buffers.cells.scan(&child.row, definition.columns.len());
            let values =
                projection.child_values((&record.values, cells), (&child.row, &buffers.cells), &mut buffers.values);
            let hash = projection.hash(&key, &values);
            if rules.is_current(write, &state, hash) && !sends_all {
                self.written_earlier |= state.was_written_by(rules.run);
                continue;
            }
            let action = rules.action_for(write, &state, Presence::Unknown);
            let change = Change { item: 0, write, action, presence: Presence::Unknown, key, values };
            self.out.push(change, Mark { hash, effective: record.effective }, !state.is_delivered() && !state.is_off());
        }
        if !list.is_open {
            buffers.listed.sort_unstable();
            self.remove_rows(write, |id| buffers.listed.binary_search(&id).is_err());
        }
    }

    /// Removes those of the item's known rows in a write that has several, for which `goes` holds.
    fn remove_rows(&mut self, write: usize, goes: impl Fn(Id) -> bool) {
        for (row, key) in self.known.keyed_rows(write).filter(|(row, _)| goes(row.id)) {
            self.remove(write, key, self.known.row(write, row.id), row.is_foreign);
        }
    }

    /// Removes the record's row in a write that has one for the item or for its locale, with the rows that follow it.
    fn remove_with_followers(&mut self, write: usize, key: Row<'_>, is_named: bool) {
        let writes = &self.rules.writes;
        let state = self.known.row(write, writes.keys.row_id(write, &key));
        self.remove(write, key, state, is_named);
        for follower in writes.followers(write) {
            self.remove_all(follower, is_named);
        }
    }

    /// Removes all of the item's rows in a write.
    fn remove_all(&mut self, write: usize, is_named: bool) {
        let writes = &self.rules.writes;
        if writes.has_row_per_item(write) {
            let state = self.known.row(write, writes.keys.row_id(write, &self.record.key));
            self.remove(write, self.record.key.clone(), state, is_named);
        } else {
            self.remove_rows(write, |_| true);
        }
    }

    /// Adds the change that deactivates or deletes a row, unless that has been done.
    ///
    /// A row that `is_named` goes even if this job never delivered it. Whether there is one is asked before it is sent.
    fn remove(&mut self, write: usize, key: Row<'_>, state: RowState, is_named: bool) {
        let action = self.rules.writes.routes[write].removal();
        let is_done = state.was_deactivated_by(self.rules.run);
        self.written_earlier |= is_done;
        let is_there = if action == Action::Delete { state.may_be_there() } else { state.may_be_active() };
        let may_be_there = is_named && self.rules.target_is_readable && !state.is_off() && !is_done;
        if is_there || may_be_there {
            let change = Change { item: 0, write, action, presence: Presence::Unknown, key, values: Row::default() };
            self.out.push(change, Mark::default(), !is_there);
        }
    }
}
