//! Sends a log's rows in batches, and notes in the ledger which have landed.

use bydawn_core::target::{Action, Batch, Change, Found, Pace, Presence, Verdict, Write, WriteFacts};
use bydawn_core::{Context, Error, Problem, Result, RowBuf, Rows, counted};
use bydawn_ledger::{Durability, MirroredRows, fail};

use super::rows::key;
use crate::deliver::Pool;

/// A table that has refused so many rows, and taken none, is sent no more until the next run.
const MOST_REFUSALS: u64 = 20;

/// A row to write or to delete.
pub(super) struct Edit {
    pub id: String,
    /// What the ledger notes once it has landed. `None` deletes the row.
    pub hash: Option<u64>,
    pub values: RowBuf,
}

pub(super) struct Sender<'a> {
    pub cx: &'a Context,
    pub job: &'a str,
    pub write: &'a Write,
    pub facts: &'a WriteFacts,
    pub pace: Pace,
    pub pool: Pool,
    pub notes: &'a MirroredRows<'a>,
    pub progress: Progress,
}

#[derive(Default)]
pub(super) struct Progress {
    waiting: Vec<Edit>,
    waiting_bytes: usize,
    landed: u64,
    refused: u64,
    first_refusal: Option<String>,
}

impl Sender<'_> {
    pub fn push(&mut self, edit: Edit) -> Result<()> {
        if let Some(misfit) = self.misfit(&edit) {
            self.progress.refuse(misfit);
            return Ok(());
        }
        let Progress { waiting, waiting_bytes, .. } = &self.progress;
        let is_full = waiting.len() >= self.pace.batch_rows || *waiting_bytes >= self.pace.batch_bytes;
        if is_full || waiting.last().is_some_and(|last| last.hash.is_some() != edit.hash.is_some()) {
            self.flush()?;
        }
        self.progress.waiting_bytes += edit.values.row().packed().len();
        self.progress.waiting.push(edit);
        Ok(())
    }

    /// Fails if any row did not land.
    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        self.progress.outcome()
    }

    /// Why the target would not keep one of the row's values exactly.
    fn misfit(&self, edit: &Edit) -> Option<String> {
        let key = key(self.write, self.job, &edit.id);
        let mut cells = self.write.key.iter().chain(&self.write.values).zip(key.row().chain(edit.values.row()));
        cells.find_map(|(column, cell)| {
            let (_, fit) = self.facts.fits.iter().find(|(name, _)| *name == column.name)?;
            Some(format!("{}: {}", column.name, fit.objection(cell.value()?)?))
        })
    }

    fn flush(&mut self) -> Result<()> {
        let mut edits = std::mem::take(&mut self.progress.waiting);
        self.progress.waiting_bytes = 0;
        if edits.is_empty() {
            return Ok(());
        }
        if edits[0].hash.is_none() && !self.write.deletes {
            // The target keeps its old rows, and the ledger has no more use for its notes on them.
            return self.notes.note(edits.iter().map(|edit| (&*edit.id, None)), Durability::Later);
        }
        // After a kill, nothing else would tell that these rows may have changed.
        self.notes.note(edits.iter().map(|edit| (&*edit.id, Some(MirroredRows::IN_DOUBT))), Durability::Now)?;
        let mut failures = 0;
        while !edits.is_empty() {
            let verdicts = self.send(&edits)?;
            fail::point("log written");
            let landed = edits.iter().zip(&verdicts).filter(|(_, verdict)| matches!(verdict, Verdict::Landed { .. }));
            self.notes.note(landed.map(|(edit, _)| (&*edit.id, edit.hash)), Durability::Later)?;
            let (sent, is_last_try) = (edits.len(), failures + 1 >= self.pool.retry.attempts.get());
            let mut verdicts = verdicts.into_iter();
            edits.retain(|_| verdicts.next().is_some_and(|verdict| self.progress.is_unsettled(verdict, is_last_try)));
            if edits.len() == sent {
                if is_last_try {
                    return Err(Error::lasting(format!(
                        "the target gave no answer for {}",
                        counted(sent as u64, "row")
                    )));
                }
                failures += 1;
                self.cx.stop.sleep(self.pool.retry.wait(failures))?;
            }
        }
        if self.progress.landed == 0 && self.progress.refused >= MOST_REFUSALS {
            return self.progress.outcome();
        }
        Ok(())
    }

    /// Gives a verdict for each edit.
    fn send(&self, edits: &[Edit]) -> Result<Vec<Verdict>> {
        let (cx, retry) = (self.cx, self.pool.retry);
        cx.stop.check()?;
        let mut keys = Rows::default();
        edits.iter().for_each(|edit| keys.push(&key(self.write, self.job, &edit.id).row()));
        let found = if self.facts.needs_presence { self.pool.read_all(cx, 0, &keys, &[])? } else { Vec::new() };
        let mut batch = Batch::default();
        for (index, edit) in edits.iter().enumerate() {
            let presence = match found.get(index) {
                Some(Found::Nothing) => Presence::Absent,
                Some(Found::Row { handle, .. }) => Presence::Present(handle),
                Some(Found::Several) | None => Presence::Unknown,
            };
            let action = if edit.hash.is_some() { Action::Write } else { Action::Delete };
            let (key, values) = (keys.get(index), edit.values.row());
            batch.push(&Change { item: index as u32, write: 0, action, presence, key, values });
        }
        let mut verdicts = vec![Verdict::Open; edits.len()];
        self.pool.with(cx, |connection| {
            // Only a failure to stage is tried again by staging. A commit goes on with what it has begun.
            retry.run(cx, || {
                let mut staged = connection.stage(cx, &batch)?;
                let changes = staged.changes().min(verdicts.len());
                Ok(retry.run(cx, || staged.commit(cx, &mut verdicts[..changes])))
            })?
        })?;
        Ok(verdicts)
    }
}

impl Progress {
    /// Counts a verdict that is final.
    fn is_unsettled(&mut self, verdict: Verdict, is_last_try: bool) -> bool {
        match verdict {
            Verdict::Open | Verdict::NotSent => return true,
            Verdict::TryLater(_) if !is_last_try => return true,
            Verdict::Landed { .. } => self.landed += 1,
            Verdict::Refused(Problem { message, .. })
            | Verdict::Conflict(Problem { message, .. })
            | Verdict::Unresolved(Problem { message, .. })
            | Verdict::TryLater(Problem { message, .. }) => self.refuse(message),
        }
        false
    }

    fn refuse(&mut self, why: String) {
        self.refused += 1;
        self.first_refusal.get_or_insert(why);
    }

    fn outcome(&self) -> Result<()> {
        let Some(why) = &self.first_refusal else { return Ok(()) };
        Err(Error::lasting(format!("the target refused {}: {why}", counted(self.refused, "row"))))
    }
}
