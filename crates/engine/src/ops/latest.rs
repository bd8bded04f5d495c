//! Finds the runs of the target that a job names, for commands that reach the target anyway.

use bydawn_core::{Context, Result};
use bydawn_ledger::{Run, State};

use crate::deliver::Connected;
use crate::job::Job;

/// The latest run to the job's target. If no run has had this address, the server is asked which destination it is.
pub fn latest_run(job: &Job, state: &State, cx: &Context) -> Result<Option<Run>> {
    let ledger = &state.ledger;
    let latest_to = |destination| Ok(ledger.runs(destination, u64::MAX, 1)?.pop());
    let usual: Result<_> = latest_to(state.destination_at(&job.target.address())?.id);
    if !matches!(usual, Ok(None)) || ledger.latest_run()?.is_none() {
        return usual;
    }
    let (target, _) = Connected::inspect(job, cx)?;
    latest_to(target.destination(job, state)?.id)
}
