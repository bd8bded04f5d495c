//! Deactivates the rows that a complete read did not list, unless the guard blocks it.

use bydawn_core::target::{Action, Change, Found, Presence};
use bydawn_core::{Column, Problem, Result, Row, RowBuf, Rows};

use super::Pipeline;
use super::chunk::{Chunk, Sizes};
use super::queue::Subject;
use super::record::Place;
use super::seen::Seen;
use crate::id::Id;
use crate::job::{Locales, Scope};
use crate::ledger::delivery::Mark;
use crate::ledger::finding::FindingKind;
use crate::scratch::Sorter;
use crate::wire::{Unpacker, put_bytes, put_number};

const LOOKED_UP_AT_ONCE: usize = 2000;

/// Which rows are to go.
pub(crate) enum Absence<'a> {
    /// Those that tonight's feed did not list. With a doubt about the read, they only wait for approval.
    Unlisted { seen: &'a Seen, doubt: Option<String> },
    /// Those that wait for approval.
    Approved,
}

/// The rows to deactivate, with the number of each write's that are to go and that are active.
struct Candidates {
    rows: Sorter,
    going: u64,
    active: u64,
    /// Those that are going though not flagged as active: they have no flag, or a deactivation of theirs is in doubt.
    unflagged: u64,
}

impl<'a> Pipeline<'a> {
    /// Returns why the deactivation was blocked, if it was.
    pub fn sweep(&'a self, absence: &Absence<'_>) -> Result<Option<String>> {
        let stage = &self.attempt.stages.deactivate;
        let mut candidates =
            Candidates { rows: Sorter::new(&self.attempt.present.scratch()), going: 0, active: 0, unflagged: 0 };
        let (mut blocked, mut total, mut done_earlier) = (None, 0, 0);
        for (write, route) in self.job.routes.iter().enumerate() {
            let Some(sweep) = route.sweep else { continue };
            let totals = self.known.totals(self.projections[write].write);
            (candidates.going, candidates.active, candidates.unflagged) = (0, totals.active_before, 0);
            stage.time(|| self.find_delivered(write, absence, &mut candidates))?;
            if sweep.scope == Scope::All {
                candidates.active = totals.deactivated_tonight + candidates.unflagged;
                stage.time(|| self.find_foreign(write, absence, &mut candidates))?;
            }
            (total, done_earlier) = (total + candidates.going, done_earlier + totals.deactivated_tonight);
            let going = candidates.going + totals.deactivated_tonight;
            let active = candidates.active.max(going);
            if candidates.going > 0 && sweep.at_most.is_passed(going, active) {
                let (to, limit) = (&route.write.to, sweep.at_most.0);
                blocked = Some(format!(
                    "{going} of the {active} active rows of `{to}` were not listed, which is over {limit}%"
                ));
            }
        }
        let blocked = match absence {
            Absence::Unlisted { doubt, .. } if total > 0 => {
                blocked.or_else(|| Some(format!("{total} rows were not listed, but {}", doubt.as_ref()?)))
            }
            _ => None,
        };
        // The log knows of deactivations that landed just before a crash, and that no commit counted.
        self.attempt.journal.update(|run| run.counts.deactivated = done_earlier)?;
        self.carry_out(candidates.rows, blocked.as_deref())?;
        Ok(blocked)
    }

    fn is_absent(&self, write: usize, key: &Row<'_>, absence: &Absence<'_>) -> Result<bool> {
        let id = self.key_rule.id(key);
        match absence {
            Absence::Unlisted { seen, .. } => {
                let every_locale = || Self::every_locale_of(self.key_rule.id(&self.item_key(key)));
                Ok(!(seen.has(id)? || (self.job.routes[write].locales == Locales::Each && seen.has(every_locale())?)))
            }
            Absence::Approved => {
                let waiting = self.queue.earlier(self.projections[write].write.row(id))?;
                Ok(waiting.is_some_and(|finding| finding.kind == FindingKind::Absent))
            }
        }
    }

    fn find_delivered(&self, write: usize, absence: &Absence<'_>, candidates: &mut Candidates) -> Result<()> {
        let ours = self.projections[write].write;
        let (mut keys, mut in_doubt) = (Rows::default(), Vec::new());
        let listed = |key: Id| if let Absence::Unlisted { seen, .. } = absence { seen.has(key) } else { Ok(false) };
        self.known.walk(
            |write, key| Ok(write == ours && !listed(key)?),
            |logged, entries| {
                self.attempt.target_cx.stop.check()?;
                for entry in entries.iter().filter(|it| it.number == it.state.last_entry && it.state.may_be_active()) {
                    let key = logged.delivery.batch.get(entry.index).key;
                    if self.is_absent(write, &key, absence)? {
                        keys.push(&key);
                        in_doubt.push(entry.state.off_in_doubt);
                    }
                    if keys.len() >= LOOKED_UP_AT_ONCE {
                        self.confirm(write, &std::mem::take(&mut keys), &std::mem::take(&mut in_doubt), candidates)?;
                    }
                }
                Ok(())
            },
        )?;
        self.confirm(write, &keys, &in_doubt, candidates)
    }

    /// Takes the rows that are still active. One that someone else switched off is not ours to switch on again
    /// later; but one whose deactivation is in doubt is ours, whatever it looks like now.
    fn confirm(&self, write: usize, keys: &Rows, in_doubt: &[bool], candidates: &mut Candidates) -> Result<()> {
        let Some(flag) = &self.job.routes[write].write.active_flag else { return Ok(()) };
        if !self.job.target.abilities().readable {
            return keys.iter().try_for_each(|key| candidates.push(write, &key, ""));
        }
        let found = self.courier.read(write, keys, &[Column::new(&flag.column, flag.active.kind)])?;
        for ((key, found), &in_doubt) in keys.iter().zip(found).zip(in_doubt) {
            let is_active = |values: &RowBuf| {
                let value = values.row().next().and_then(|cell| cell.value());
                value.map(|value| flag.active.kind.same(value, &flag.active.value))
            };
            match found {
                // A row that was made before the job had a flag has none set.
                Found::Row { handle, values } if in_doubt || is_active(&values) != Some(false) => {
                    candidates.unflagged += u64::from(is_active(&values) != Some(true));
                    candidates.push(write, &key, &handle)?;
                }
                _ => candidates.active = candidates.active.saturating_sub(1),
            }
        }
        Ok(())
    }

    /// For `scope = "all"`: the active rows that the ledger does not hold for active.
    fn find_foreign(&self, write: usize, absence: &Absence<'_>, candidates: &mut Candidates) -> Result<()> {
        let mut after = None;
        loop {
            let (page, mut keys) = (self.courier.active_keys(write, after.as_deref())?, Rows::default());
            candidates.active += page.keys.len() as u64;
            for key in page.keys.iter() {
                let state = self.known.get(self.projections[write].write, self.key_rule.id(&key))?;
                if !state.is_some_and(|state| state.may_be_active()) && self.is_absent(write, &key, absence)? {
                    keys.push(&key);
                }
            }
            self.confirm(write, &keys, &vec![false; keys.len()], candidates)?;
            self.attempt.target_cx.stop.check()?;
            after = page.next;
            if after.is_none() {
                return Ok(());
            }
        }
    }

    /// For a row that comes from no record: the id of its findings, its item's key and its locale.
    fn identify_row<'k>(&self, write: usize, key: &Row<'k>) -> (Id, Row<'k>, &'k str) {
        let locale = key.clone().nth(self.job.item.key.len()).and_then(|cell| cell.value()).unwrap_or_default();
        (self.projections[write].write.row(self.key_rule.id(key)), self.item_key(key), locale)
    }

    /// Adds a change that comes from no record.
    pub fn push_row(&self, chunk: &mut Chunk, change: &Change<'_>, mark: Mark) {
        let ((id, item_key, locale), parcel) = (self.identify_row(change.write, &change.key), chunk.parcel());
        parcel.delivery.push(change, mark);
        parcel.new_rows.push(change.presence == Presence::Absent);
        parcel.sign(id, self.key_rule.id(&item_key), locale, Place::default(), false);
    }

    fn carry_out(&'a self, rows: Sorter, blocked: Option<&str>) -> Result<()> {
        let sizes = Sizes::new(self.courier.pace);
        self.deliver(&self.attempt.stages.deactivate, |dispatch| {
            let (mut chunk, mut item, mut last_item) = (Chunk::default(), 0u32, None);
            rows.drain(|packed| {
                let mut packed = Unpacker(packed);
                let (write, key, handle) =
                    (packed.number()? as usize, Row::from_packed(packed.text()?), packed.text()?);
                let (id, item_key, locale) = self.identify_row(write, &key);
                let item_id = self.key_rule.id(&item_key);
                if last_item.replace(item_id) != Some(item_id) {
                    item = item.wrapping_add(1);
                    if chunk.is_full_before_item(sizes) {
                        dispatch.send(std::mem::take(&mut chunk))?;
                    }
                }
                if let Some(reason) = blocked {
                    let excerpt = format!("a row of {}", self.job.routes[write].write.to);
                    let subject = Subject {
                        id,
                        key: item_key,
                        locale,
                        place: Place::default(),
                        excerpt,
                        half_written_item: None,
                    };
                    let problem = Problem::new("deactivation_blocked", reason);
                    self.report(FindingKind::Absent, subject, &[problem], &mut chunk.tally.queue)?;
                    return chunk.take_overflow().map_or(Ok(()), |overflow| dispatch.send(overflow));
                }
                let presence =
                    if self.job.target.abilities().readable { Presence::Present(handle) } else { Presence::Unknown };
                let change = Change { item, write, action: Action::Deactivate, presence, key, values: Row::default() };
                self.push_row(&mut chunk, &change, Mark::default());
                Ok(())
            })?;
            dispatch.send(chunk)
        })
    }
}

impl Candidates {
    fn push(&mut self, write: usize, key: &Row<'_>, handle: &str) -> Result<()> {
        let mut packed = Vec::new();
        put_number(&mut packed, write as u64);
        put_bytes(&mut packed, key.packed());
        put_bytes(&mut packed, handle);
        self.going += 1;
        self.rows.push(key.packed().as_bytes(), &packed)
    }
}
