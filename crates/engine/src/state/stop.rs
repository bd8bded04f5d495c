//! Asks a live run to stop, whichever process started it.

use bydawn_core::{OrFail, Result};

use super::State;
use crate::ledger::run::Run;

const REQUEST: &str = "stop";

/// A request names one attempt, so that one that came too late stops no later run or resume.
fn attempt_of(run: &Run) -> String {
    format!("{} {} {}", run.id, run.attempts, run.started)
}

impl State {
    /// The run stops in order, as on a signal.
    pub fn ask_to_stop(&self, run: &Run) -> Result<()> {
        std::fs::write(self.folder.join(REQUEST), attempt_of(run)).or_fail("asking the run to stop")
    }

    /// Whether someone asked for the stop of this run's latest attempt.
    pub fn was_asked_to_stop(&self, run: &Run) -> bool {
        std::fs::read_to_string(self.folder.join(REQUEST)).is_ok_and(|request| request == attempt_of(run))
    }
}
