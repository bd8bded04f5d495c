use std::sync::{Mutex, MutexGuard, PoisonError};

use bydawn_core::{Error, ErrorKind, Result};

use crate::ledger::Ledger;
use crate::ledger::database::Durability;
use crate::ledger::finding::QueueChanges;
use crate::ledger::run::{PartRecord, Run, Status};

/// The live run's record, which its stages share. It always equals what the ledger last committed.
pub(crate) struct Journal {
    ledger: Ledger,
    run: Mutex<Run>,
}

impl Journal {
    pub fn open(ledger: &Ledger, run: Run) -> Result<Self> {
        ledger.commit(&run, &[], &QueueChanges::default(), Durability::Later)?;
        Ok(Self { ledger: ledger.clone(), run: Mutex::new(run) })
    }

    pub fn run(&self) -> MutexGuard<'_, Run> {
        self.run.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn update(&self, change: impl FnOnce(&mut Run)) -> Result<()> {
        self.commit(&[], &QueueChanges::default(), change)
    }

    /// Refused once the run has ended, since a stage that was left behind in a slow call may still wake up.
    pub fn commit(&self, parts: &[PartRecord], queue: &QueueChanges, change: impl FnOnce(&mut Run)) -> Result<()> {
        let mut current = self.run();
        if current.status != Status::Running {
            return Err(Error::new(ErrorKind::Stopped, "the run has ended"));
        }
        let mut run = current.clone();
        change(&mut run);
        // A commit that a power cut loses only makes the next run repeat some work.
        let durability = if run.status == Status::Running { Durability::Later } else { Durability::Now };
        self.ledger.commit(&run, parts, queue, durability)?;
        *current = run;
        Ok(())
    }
}
