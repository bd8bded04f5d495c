//! What the targets without transactions make of a change.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use bydawn_core::settings::redact;
use bydawn_core::target::{Action, Batch, Change, Mode, Verdict, Write};
use bydawn_core::{Cell, Context, ErrorKind, Problem, Result, RowBuf};

/// Locks a mutex whose content stays whole even if another lane panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What a change writes to the active flag.
pub fn flag_cell<'a>(write: &'a Write, action: Action, creating: bool) -> Cell<'a> {
    match (&write.active_flag, action) {
        (Some(flag), Action::Deactivate) => Cell::Value(&flag.inactive.value),
        (Some(flag), _) if creating || action == Action::WriteAndActivate => Cell::Value(&flag.active.value),
        _ => Cell::Keep,
    }
}

/// One cell per value column, also for a deactivation, which has none of its own.
pub fn value_cells<'a>(write: &Write, change: &Change<'a>) -> impl Iterator<Item = Cell<'a>> + use<'a> {
    change.values.clone().chain(std::iter::repeat(Cell::Keep)).take(write.values.len())
}

pub fn may_create(write: &Write, change: &Change<'_>) -> bool {
    write.mode == Mode::Upsert && change.action != Action::Deactivate
}

/// The verdict on a change that may not create, and has no row. What is gone needs no deactivating.
pub fn without_row(write: &Write, change: &Change<'_>) -> Verdict {
    match change.action {
        Action::Deactivate => Verdict::Landed { created: Some(false) },
        _ => Verdict::Refused(Problem::new("no_match", format!("`{}` has no row with this key", write.to))),
    }
}

pub fn with_several_rows(write: &Write) -> Verdict {
    Verdict::Refused(Problem::new("ambiguous", format!("`{}` has several rows with this key", write.to)))
}

pub fn refused(message: &str, field: Option<&str>) -> Verdict {
    Verdict::Refused(Problem { field: field.map(str::to_owned), ..Problem::new("refused", redact(message)) })
}

pub fn try_later(message: &str) -> Verdict {
    Verdict::TryLater(Problem::new("unavailable", redact(message)))
}

/// Whether a change is still to be sent when `collect` is called, for the first time or again.
pub fn is_unsettled(verdict: &Verdict) -> bool {
    matches!(verdict, Verdict::Open | Verdict::NotSent)
}

/// Sends a batch call by call, and keeps apart what surely was not sent and what may have landed.
#[derive(Default)]
pub struct Calls {
    /// Changes whose last call had no answer. A verdict cannot say so, since all of them start as open.
    unanswered: Mutex<HashSet<(usize, RowBuf)>>,
}

impl Calls {
    /// Marks what has not been tried as not sent. It comes first in `collect`, so that any error leaves true verdicts.
    pub fn begin(&self, batch: &Batch, verdicts: &mut [Verdict]) {
        let unanswered = lock(&self.unanswered);
        for (change, verdict) in batch.iter().zip(verdicts) {
            if *verdict == Verdict::Open && !unanswered.contains(&(change.write, change.key.to_buf())) {
                *verdict = Verdict::NotSent;
            }
        }
    }

    /// Settles a run of changes with one call's verdict.
    pub fn make(
        &self,
        cx: &Context,
        (batch, run): (&Batch, Range<usize>),
        verdicts: &mut [Verdict],
        call: impl FnOnce() -> Result<Verdict>,
    ) -> Result<()> {
        cx.stop.check()?;
        let began = Instant::now();
        let outcome = call();
        if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Throttled) {
            return outcome.map(drop);
        }
        cx.meter.note_duration(batch.get(run.start).key, began.elapsed());
        let mut unanswered = lock(&self.unanswered);
        for place in run {
            let change = batch.get(place);
            let name = (change.write, change.key.to_buf());
            match outcome {
                Ok(_) => unanswered.remove(&name),
                Err(_) => unanswered.insert(name),
            };
            verdicts[place] = outcome.clone().unwrap_or_default();
        }
        outcome.map(drop)
    }

    /// Makes one call for each unsettled change, in order. `call` is told whether an earlier try may have landed.
    pub fn each(
        &self,
        cx: &Context,
        batch: &Batch,
        verdicts: &mut [Verdict],
        mut call: impl FnMut(usize, &Change<'_>, bool) -> Result<Verdict>,
    ) -> Result<()> {
        for (place, change) in batch.iter().enumerate() {
            if is_unsettled(&verdicts[place]) {
                let in_doubt = verdicts[place] == Verdict::Open;
                self.make(cx, (batch, place..place + 1), verdicts, || call(place, &change, in_doubt))?;
            }
        }
        Ok(())
    }
}
