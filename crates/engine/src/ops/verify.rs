//! Compares the target with what was delivered to it.

use bydawn_core::{Context, Result};
use bydawn_ledger::{Log, RowOrder, State};

use crate::deliver::{Connected, Drift, DriftCounts, compare};
use crate::job::Job;

/// What a comparison of every delivered row found.
#[derive(Clone, Copy, Debug)]
pub struct Verified {
    pub compared: u64,
    /// Whether most rows of some write have drifted, or most of those that the last run delivered to it. It may then
    /// be the ledger that is out of date.
    pub mostly_drifted: bool,
}

/// Reports each row that has drifted. Writes nothing.
pub fn verify(job: &Job, state: &State, cx: &Context, mut each: impl FnMut(Drift) -> Result<()>) -> Result<Verified> {
    let (target, _) = Connected::inspect(job, cx)?;
    let log = Log::new(&state.ledger, &target.destination(job, state)?);
    let last_run = log.last_delivering_run(u64::MAX)?;
    let mut of_all = vec![DriftCounts::default(); job.routes.len()];
    let mut of_last_run = of_all.clone();
    let every_write = |_| true;
    let compared = compare(&target, cx, (&log, &state.scratch()), RowOrder::ByKey, every_write, |row| {
        of_all[row.write].add(&row);
        if row.state.was_written_by(last_run) {
            of_last_run[row.write].add(&row);
        }
        let write = &job.routes[row.write].write;
        row.into_drift(write).map_or(Ok(()), &mut each)
    })?;
    Ok(Verified { compared, mostly_drifted: of_all.iter().chain(&of_last_run).any(DriftCounts::has_mostly_drifted) })
}
