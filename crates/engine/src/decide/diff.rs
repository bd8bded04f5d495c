//! Holds a record's values against the ledger, and makes a change for each write that they would alter.

use bydawn_core::RowBuf;
use bydawn_core::target::{Action, Change, Presence};
use bydawn_ledger::{Mark, RowState};

use super::answers::Answers;
use super::decisions::{Decisions, Fate, Subject};
use super::rules::{Known, Rules};
use crate::record::{Item, Record};
use crate::writes::CellIndex;

/// Reused from record to record, so that a diff allocates nothing.
#[derive(Default)]
pub(crate) struct Buffers {
    cells: CellIndex,
    key: RowBuf,
    values: RowBuf,
}

/// Whether the target is known to hold a row with this hash, so that nothing need be sent.
#[inline]
fn is_current(rules: &Rules, write: usize, state: &RowState, hash: u64) -> bool {
    let is_forced = if state.was_written_by(rules.run) { rules.repeats_own_writes } else { rules.force };
    let returns = state.is_off() && rules.writes.routes[write].write.active_flag.is_some();
    state.is_delivered() && state.mark().hash == hash && !state.is_in_doubt() && !returns && !is_forced
}

impl Buffers {
    /// Whether the ledger alone calls for a change to one write.
    pub fn would_send(&mut self, rules: &Rules, write: usize, record: &Record<'_>, known: Known<'_>) -> bool {
        let state = known.row(write, rules.row_id(write, record, record.locale, &mut self.key));
        let projection = &rules.writes.projections[write];
        self.cells.scan(&record.values, projection.reach);
        let key = rules.writes.row_key(write, &record.key, record.locale, &mut self.key);
        let values = projection.values(&record.values, &self.cells, &mut self.values);
        !is_current(rules, write, &state, projection.hash(&key, &values))
    }

    /// Adds the changes that those of the item's records which `out` has left waiting would call for if they were due.
    ///
    /// A field with a problem is kept, since the record cannot be sent while it has that problem.
    pub fn diff_waiting(&mut self, rules: &Rules, item: &Item<'_>, known: Known<'_>, out: &mut Decisions) {
        let waits = |(subject, fate)| if let Fate::Waits(reason) = fate { Some((subject, reason)) } else { None };
        let waiting: Vec<_> = out.settled.drain(..).filter_map(waits).collect();
        let mut records = item.records().map(|(_, record)| record);
        for (mut subject, reason) in waiting {
            let Some(record) = records.find(|record| record.place.origin == subject.place.origin) else { continue };
            let is_broken = |name: &String| reason.problems.iter().any(|it| it.field.as_ref() == Some(name));
            let fields = &rules.writes.fields;
            subject.overtaken.extend((0..fields.len()).filter(|&field| is_broken(&fields[field].name)));
            if !record.key_is_unfit && !record.locale_in_doubt {
                self.diff(rules, &record, known, (&Answers::default(), 0), [subject], out);
            }
        }
    }

    /// Adds the changes that a due record calls for. They speak for `subjects`, which are settled if there are none.
    pub(super) fn diff(
        &mut self,
        rules: &Rules,
        record: &Record<'_>,
        known: Known<'_>,
        (answers, asked_as): (&Answers, usize),
        subjects: impl IntoIterator<Item = Subject>,
        out: &mut Decisions,
    ) {
        let writes = &rules.writes;
        let first_change = out.changes.len();
        let (mut is_taken, mut written_earlier, mut created_earlier) = (false, false, false);
        self.cells.scan(&record.values, writes.projections.iter().map(|it| it.reach).max().unwrap_or(0));
        for write in (0..writes.routes.len()).filter(|&write| writes.takes(write, record.locale)) {
            is_taken = true;
            let state = known.row(write, rules.row_id(write, record, record.locale, &mut self.key));
            let key = writes.row_key(write, &record.key, record.locale, &mut self.key);
            let values = writes.projections[write].values(&record.values, &self.cells, &mut self.values);
            let hash = writes.projections[write].hash(&key, &values);
            let presence = answers.presence(asked_as, write);
            if is_current(rules, write, &state, hash) && presence != Presence::Absent {
                written_earlier |= state.was_written_by(rules.run);
                created_earlier |= state.was_created_by(rules.run);
                continue;
            }
            // A target that cannot be read cannot tell a new row either, so the ledger's word must do.
            let is_new = presence == Presence::Absent || (!state.is_delivered() && !rules.target_is_readable);
            let activates = writes.routes[write].write.active_flag.is_some() && (state.is_off() || is_new);
            let action = if activates { Action::WriteAndActivate } else { Action::Write };
            let is_unknown = presence == Presence::Unknown && !state.is_delivered() && !state.is_off();
            let change = Change { item: 0, write, action, presence, key, values };
            out.changes.push(change, Mark { hash, effective: record.effective }, is_unknown);
            out.changes.may_keep |= record.is_partial;
        }
        for subject in subjects {
            if out.changes.len() > first_change {
                out.changes.add_sender(subject, record.locale, first_change, created_earlier);
            } else if written_earlier {
                out.settled.push((subject, Fate::DeliveredEarlier { created: created_earlier }));
            } else {
                out.settled.push((subject, if is_taken { Fate::Unchanged } else { Fate::Skipped }));
            }
        }
    }
}
