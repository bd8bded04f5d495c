//! One process's go at a run, and the little that all its stages share: the journal, the clock and the first failure.

use std::sync::Arc;
use std::time::Duration;

use bydawn_core::{Context, Error, ErrorKind, Result, Since, Stop, StopReason};
use bydawn_ledger::{Run, State};
use parking_lot::Mutex;

use crate::journal::Journal;
use crate::options::Options;
use crate::stages::Stages;

/// How long a batch that is under way may go on after a stop.
pub(crate) const GRACE: Duration = Duration::from_millis(2500);

pub(crate) struct Attempt {
    pub journal: Journal,
    pub stages: Stages,
    pub source_cx: Context,
    pub target_cx: Context,
    /// As `target_cx`, but it stops only after the [`GRACE`].
    pub delivery_cx: Context,
    failure: Mutex<Option<Error>>,
}

/// The error that ends a run so that a new one begins in its place.
pub(crate) fn start_over(why: &str) -> Error {
    Error::new(ErrorKind::StartOver, why)
}

/// The error of a stage whose neighbour has ended. That stage's own error is the one that is reported.
pub(crate) fn neighbour_stopped<E>(_: E) -> Error {
    Error::new(ErrorKind::Stopped, "another stage has stopped")
}

impl Attempt {
    /// Stores the run in `state` as running.
    pub fn open(state: &State, run: Run, options: &Options, since: Option<Since>) -> Result<Self> {
        let stop = Stop::new(options.deadline, options.signal.clone());
        let target_cx =
            Context { run: run.id, stop: stop.clone(), lease: state.lease(), ..Context::new(options.night) };
        let after_grace = Stop::new(options.deadline.map(|deadline| deadline + GRACE), Arc::default());
        Ok(Self {
            journal: Journal::open(state, run)?,
            stages: Stages::default(),
            source_cx: Context { stop, since, ..Context::new(options.night) },
            delivery_cx: Context { stop: after_grace, ..target_cx.clone() },
            target_cx,
            failure: Mutex::default(),
        })
    }

    /// Fails once the run should stop.
    pub fn check_stop(&self) -> Result<()> {
        self.source_cx.stop.check()
    }

    /// Keeps the first failure, which is the cause of those that follow, and stops the other stages.
    pub fn stop_all_on_failure(&self, outcome: Result<()>) {
        let Err(error) = outcome else { return };
        let mut failure = self.failure.lock();
        if failure.as_ref().is_none_or(|first| first.kind() == ErrorKind::Stopped && error.kind() != ErrorKind::Stopped)
        {
            *failure = Some(error);
        }
        if self.source_cx.stop.reason().is_none() {
            self.source_cx.stop.request(StopReason::Failure);
        }
    }

    pub fn failure(&self) -> Option<Error> {
        self.failure.lock().clone()
    }
}
