//! Compares the target with what was delivered to it.

use bydawn_core::{Context, Result};
use bydawn_ledger::{Log, RowOrder, State};

use crate::deliver::{Connected, Drift, compare};
use crate::job::Job;

/// Reports each row that has drifted, and returns how many rows were compared. Writes nothing.
pub fn verify(job: &Job, state: &State, cx: &Context, mut each: impl FnMut(Drift) -> Result<()>) -> Result<u64> {
    let (target, _) = Connected::inspect(job, cx)?;
    let log = Log::new(&state.ledger, &target.destination(job, state)?);
    compare(
        &target,
        cx,
        (&log, &state.scratch()),
        RowOrder::ByKey,
        |_| true,
        |row| {
            let write = &job.routes[row.write].write;
            row.into_drift(write).map_or(Ok(()), &mut each)
        },
    )
}
