use std::path::PathBuf;
use std::sync::Arc;

use bydawn_core::{Lease, Result};

use super::backend::{Locks, PartStore};
use super::parts::Parts;
use crate::database::Database;
use crate::ledger::Ledger;
use crate::run::{Run, Status};
use crate::scratch::Scratch;

/// One job's state.
#[derive(Clone)]
pub struct State {
    pub ledger: Ledger,
    pub parts: Parts,
    scratch: PathBuf,
    /// Declared last, so that the run lock outlives the ledger's connection.
    locks: Arc<dyn Locks>,
}

/// A request names one attempt, so that one that came too late stops no later run or resume.
fn attempt_of(run: &Run) -> String {
    format!("{} {} {}", run.id, run.attempts, run.started)
}

impl State {
    /// A state that is kept elsewhere than in a folder. With no database it is empty, for a job that has never run.
    pub fn assemble(
        database: Option<Box<dyn Database>>,
        parts: Arc<dyn PartStore>,
        locks: Arc<dyn Locks>,
    ) -> Result<Self> {
        let ledger = database.map_or_else(|| Ledger::open(None), Ledger::on)?;
        Ok(Self::new(ledger, parts, std::env::temp_dir(), locks))
    }

    pub(super) fn new(ledger: Ledger, parts: Arc<dyn PartStore>, scratch: PathBuf, locks: Arc<dyn Locks>) -> Self {
        Self { ledger, parts: Parts::new(parts), scratch, locks }
    }

    pub fn scratch(&self) -> Scratch {
        Scratch::new(&self.scratch)
    }

    pub fn lease(&self) -> Option<Arc<dyn Lease>> {
        self.locks.lease()
    }

    /// Fails if this process held the run lock and another has taken it over, but not if nobody can be asked.
    pub fn confirm_not_taken_over(&self) -> Result<()> {
        // The first try may find that its connection has gone.
        drop(self.lease().map(|lease| lease.confirm().or_else(|_| lease.confirm())));
        self.check_lease()
    }

    /// Fails if the run lock is known to have been taken over. Asks nobody.
    pub fn check_lease(&self) -> Result<()> {
        self.lease().map_or(Ok(()), |lease| lease.check())
    }

    /// For a process that is about to end, since a call that its run left behind may still hold a clone of this.
    pub fn release(&self) {
        self.locks.release();
    }

    /// The right to send the outbox's messages, for as long as it is held. `None` if another process has it.
    pub fn lock_outbox(&self) -> Option<Box<dyn Send>> {
        self.locks.lock_outbox()
    }

    /// Whether some process holds the run lock.
    pub fn is_live(&self) -> bool {
        self.locks.is_live()
    }

    /// The run stops in order, as on a signal, whichever process started it.
    pub fn ask_to_stop(&self, run: &Run) -> Result<()> {
        self.locks.request_stop(&attempt_of(run))
    }

    /// Whether someone asked for the stop of this run's latest attempt.
    pub fn was_asked_to_stop(&self, run: &Run) -> bool {
        self.locks.stop_request().is_some_and(|request| request == attempt_of(run))
    }

    /// At most so many runs of the latest run's destination, newest first. A run that died shows as incomplete.
    pub fn history(&self, at_most: u64) -> Result<Vec<Run>> {
        // Asked before and after, so that a run that starts or ends meanwhile is not taken for dead.
        let was_live = self.is_live();
        let Some(latest) = self.ledger.latest_run()? else { return Ok(Vec::new()) };
        let mut runs = self.ledger.runs(latest.destination, latest.id + 1, at_most)?;
        let live = was_live || self.is_live();
        for run in runs.iter_mut().filter(|run| run.status == Status::Running && !(live && run.id == latest.id)) {
            run.status = Status::Incomplete;
        }
        Ok(runs)
    }
}
