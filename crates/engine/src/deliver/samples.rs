//! Reads a few delivered rows back, to learn whether the ledger still describes the target.

use bydawn_core::{Context, Result};
use bydawn_ledger::{Index, Log};

use super::compare::{DriftCounts, TakeRow, compare_rows};
use super::connected::Connected;

/// How one write's samples compared.
#[derive(Clone, Copy, Default)]
pub(crate) struct Samples {
    /// The rows of the last run that delivered any. A restore of either side shows here, however little it took back.
    pub last_run: DriftCounts,
    pub all: DriftCounts,
}

/// Gives the samples of each write, drawn from the runs before `run`.
pub(crate) fn read_samples(
    target: &Connected,
    cx: &Context,
    log: &Log,
    index: &Index,
    run: u64,
) -> Result<Vec<Samples>> {
    let last = log.last_delivering_run(run)?;
    let read = |first: u64| -> Result<Vec<DriftCounts>> {
        let mut counts = vec![DriftCounts::default(); target.writes.routes.len()];
        let rows = |take: &mut TakeRow<'_>| log.sample(first..=last, run, |write, key| index.row(write, key), take);
        compare_rows(target, cx, rows, |row| {
            counts[row.write].add(&row);
            Ok(())
        })?;
        Ok(counts)
    };
    let of_last_run = read(last)?;
    let is_only_run = log.last_delivering_run(last)? == 0;
    let of_all = if is_only_run { of_last_run.clone() } else { read(0)? };
    Ok(of_last_run.into_iter().zip(of_all).map(|(last_run, all)| Samples { last_run, all }).collect())
}
