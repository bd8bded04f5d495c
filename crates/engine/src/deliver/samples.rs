//! Reads a few delivered rows back, to learn whether the ledger still describes the target.

use bydawn_core::{Context, Result, Row};
use bydawn_ledger::{Index, Log};

use super::compare::{DriftCounts, TakeRow, compare_rows};
use super::connected::Connected;

/// Over how many deliveries a sample is spread at first, and when it is taken again. Each has to be decompressed.
const FIRST_SPREAD: usize = 2;
const CLOSER_SPREAD: usize = 8;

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
    let compare = |first: u64, index: Option<&Index>| -> Result<Vec<DriftCounts>> {
        let mut counts = vec![DriftCounts::default(); target.writes.routes.len()];
        let spread = if index.is_some() { CLOSER_SPREAD } else { FIRST_SPREAD };
        let state_of = |write, key: &Row<'_>| index.map(|index| index.row(write, key)).transpose();
        let rows = |take: &mut TakeRow<'_>| log.sample(first..=last, run, spread, state_of, take);
        compare_rows(target, cx, rows, |row| {
            counts[row.write].add(&row);
            Ok(())
        })?;
        Ok(counts)
    };
    // Only the index tells which rows have been sent again since, at the cost of a page for each. That can wait until
    // so many rows differ that it may matter.
    let read = |first: u64| {
        let counts = compare(first, None)?;
        let is_in_doubt = counts.iter().any(|it| (it.changed + it.missing) * 4 > it.rows);
        if is_in_doubt { compare(first, Some(index)) } else { Ok(counts) }
    };
    let of_last_run = read(last)?;
    let is_only_run = log.last_delivering_run(last)? == 0;
    let of_all = if is_only_run { of_last_run.clone() } else { read(0)? };
    Ok(of_last_run.into_iter().zip(of_all).map(|(last_run, all)| Samples { last_run, all }).collect())
}

/// Of some rows that a run has deactivated, counts as changed those that are active again.
pub(crate) fn read_deactivated_sample(
    target: &Connected,
    cx: &Context,
    log: &Log,
    index: &Index,
    run: u64,
) -> Result<DriftCounts> {
    let mut counts = DriftCounts::default();
    let rows = |take: &mut TakeRow<'_>| log.sample_deactivations(run, |write, key| index.row(write, key), take);
    compare_rows(target, cx, rows, |row| {
        counts.rows += 1;
        counts.changed += u64::from(row.switched_on && !row.protected);
        Ok(())
    })?;
    Ok(counts)
}
