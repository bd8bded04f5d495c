use bydawn_core::{Error, ErrorKind, Result};
use bydawn_ledger::{Commit, Durability, Run, State, Status};
use parking_lot::{Mutex, MutexGuard};

/// The live run's record, which its stages share. It always equals what the ledger last committed.
pub(crate) struct Journal {
    state: State,
    run: Mutex<Run>,
}

impl Journal {
    pub fn open(state: &State, run: Run) -> Result<Self> {
        state.ledger.commit(&run, &Commit::default(), Durability::Later)?;
        Ok(Self { state: state.clone(), run: Mutex::new(run) })
    }

    /// Where the run's record, its entries and the parts that it fetches go. A plan has a temporary state for them.
    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn run(&self) -> MutexGuard<'_, Run> {
        self.run.lock()
    }

    pub fn update(&self, change: impl FnOnce(&mut Run)) -> Result<()> {
        self.commit(&Commit::default(), change)
    }

    /// Refused once the run has ended, since a stage that was left behind in a slow call may still wake up.
    pub fn commit(&self, commit: &Commit, change: impl FnOnce(&mut Run)) -> Result<()> {
        let mut current = self.run();
        if current.status != Status::Running {
            return Err(Error::new(ErrorKind::Stopped, "the run has ended"));
        }
        let mut run = current.clone();
        change(&mut run);
        // A commit that a power cut loses only makes the next run repeat some work.
        let durability = if run.status == Status::Running { Durability::Later } else { Durability::Now };
        self.state.ledger.commit(&run, commit, durability)?;
        *current = run;
        Ok(())
    }

    /// Notes that what the run has fetched is of no use to another attempt, and gives `error` back.
    pub fn forbid_resume(&self, error: Error) -> Error {
        if error.kind() != ErrorKind::Stopped {
            // If this cannot be stored, the run's end cannot be either, and `error` is the one to report.
            let _ = self.update(|run| run.notes.fingerprint.clear());
        }
        error
    }
}
