//! Holds a record against the ledger, and makes a change for each write that it would alter.

use bydawn_core::target::{Action, Change, Found, Presence};
use bydawn_core::{Result, RowBuf};

use super::Pipeline;
use super::chunk::Chunk;
use super::look_up::Answers;
use super::record::Record;
use crate::id::Id;
use crate::job::{Locales, Route};
use crate::known::KeyState;
use crate::ledger::delivery::Mark;
use crate::route::CellIndex;

pub(super) struct Differ<'a> {
    pipeline: &'a Pipeline<'a>,
    reach: usize,
    target_is_readable: bool,
    index: CellIndex,
    key: RowBuf,
    values: RowBuf,
}

impl<'a> Differ<'a> {
    pub fn new(pipeline: &'a Pipeline<'a>) -> Self {
        let reach = pipeline.projections.iter().map(|projection| projection.reach).max().unwrap_or(0);
        let target_is_readable = pipeline.job.target.abilities().readable;
        Self {
            pipeline,
            reach,
            target_is_readable,
            index: CellIndex::default(),
            key: RowBuf::default(),
            values: RowBuf::default(),
        }
    }

    /// The id of the row that a write keeps for this record's item, in a locale.
    pub fn row_id(&mut self, route: &Route, record: &Record<'_>, locale: &str) -> Id {
        match route.locales {
            Locales::Each => self.pipeline.key_rule.id(&route.key(&record.key, locale, &mut self.key)),
            _ => record.item,
        }
    }

    /// What the ledger knows of each row that the record's item has in a locale.
    pub fn any_state(&mut self, record: &Record<'_>, locale: &str, test: impl Fn(KeyState) -> bool) -> Result<bool> {
        let Pipeline { job, known, projections, .. } = self.pipeline;
        for (route, projection) in job.routes.iter().zip(projections).filter(|(route, _)| job.takes(route, locale)) {
            if known.get(projection.write, self.row_id(route, record, locale))?.is_some_and(&test) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_current(&self, route: &Route, state: &KeyState, hash: u64) -> bool {
        let forced = self.pipeline.force && !self.pipeline.known.landed_tonight(state);
        let returns = state.off && route.write.active_flag.is_some();
        state.values_entry != 0 && state.hash == hash && !state.in_doubt && !returns && !forced
    }

    /// Whether the ledger alone calls for a change to one write.
    pub fn would_send(&mut self, write: usize, record: &Record<'_>) -> Result<bool> {
        let (route, projection) = (&self.pipeline.job.routes[write], &self.pipeline.projections[write]);
        let state = self.pipeline.known.get(projection.write, self.row_id(route, record, record.locale))?;
        self.index.scan(&record.values, projection.reach);
        let key = route.key(&record.key, record.locale, &mut self.key);
        let hash = projection.hash(&key, &projection.values(&record.values, &self.index, &mut self.values));
        Ok(!state.is_some_and(|state| self.is_current(route, &state, hash)))
    }

    /// Adds the record's changes to the chunk, or counts it at once if it has none.
    pub fn diff(&mut self, record: &Record<'_>, item: u32, answers: Answers<'_>, chunk: &mut Chunk) -> Result<()> {
        let Pipeline { job, known, projections, queue, .. } = self.pipeline;
        let (mut key, mut values) = (std::mem::take(&mut self.key), std::mem::take(&mut self.values));
        self.index.scan(&record.values, self.reach);
        let (mut taken, mut sent, mut landed_earlier, mut created_earlier) = (false, false, false, false);
        for (write, (route, projection)) in job.routes.iter().zip(projections).enumerate() {
            if !job.takes(route, record.locale) {
                continue;
            }
            taken = true;
            let key = route.key(&record.key, record.locale, &mut key);
            let values = projection.values(&record.values, &self.index, &mut values);
            let row = if route.locales == Locales::Each { self.pipeline.key_rule.id(&key) } else { record.item };
            let (hash, state) = (projection.hash(&key, &values), known.get(projection.write, row)?.unwrap_or_default());
            if !self.pipeline.attempt.options.keys.is_empty() {
                // The row is listed after all, so an approval must not deactivate it.
                queue.mend(projection.write.row(row), &mut chunk.tally.queue)?;
            }
            let presence = match answers.get(write) {
                Some(Found::Row { handle, .. }) => Presence::Present(handle),
                Some(Found::Nothing) => Presence::Absent,
                _ => Presence::Unknown,
            };
            if self.is_current(route, &state, hash) && presence != Presence::Absent {
                landed_earlier |= known.landed_tonight(&state);
                created_earlier |= known.landed_tonight(&state) && state.created;
                continue;
            }
            // A target that cannot be read cannot tell a new row either, so the ledger's word must do.
            let is_new = presence == Presence::Absent || (state.values_entry == 0 && !self.target_is_readable);
            let activate = route.write.active_flag.is_some() && (state.off || is_new);
            let action = if activate { Action::WriteAndActivate } else { Action::Write };
            let parcel = chunk.parcel();
            parcel.delivery.push(
                &Change { item, write, action, presence, key, values },
                Mark { hash, effective: record.effective },
            );
            let is_unknown = presence == Presence::Unknown && state.values_entry == 0 && !state.off;
            parcel.new_rows.push(presence == Presence::Absent || is_unknown);
            sent = true;
        }
        (self.key, self.values) = (key, values);
        if sent {
            chunk.parcel().sign(record.id, record.item, record.locale, record.place, created_earlier);
            return Ok(());
        }
        let counts = &mut chunk.tally.counts;
        *match (taken, landed_earlier, created_earlier) {
            (false, ..) => &mut counts.skipped,
            (_, false, _) => &mut counts.unchanged,
            (_, true, false) => &mut counts.updated,
            (_, true, true) => &mut counts.created,
        } += 1;
        queue.mend(record.id, &mut chunk.tally.queue).map(drop)
    }
}
