//! A job's runs, added up night by night.

use bydawn_ledger::{Counts, Run, RunKind, Status};
use jiff::civil::Date;

const MOST_NIGHTS: usize = 30;

pub struct Night {
    pub date: Date,
    /// The records that all of its runs have written, but for the runs that were undone.
    pub written: u64,
    pub seconds: f64,
    /// The rest is of its last run that set out to read the whole feed.
    pub status: Status,
    pub has_alerts: bool,
    pub is_undone: bool,
    pub counts: Counts,
}

/// The nights that have a whole run which has ended, oldest first.
pub fn nights(newest_first: &[Run]) -> Vec<Night> {
    let mut nights: Vec<Night> = Vec::new();
    for last in newest_first.iter().filter(|run| run.kind == RunKind::Night && run.status != Status::Running) {
        if nights.len() < MOST_NIGHTS && nights.iter().all(|night| night.date != last.night) {
            nights.push(Night {
                date: last.night,
                written: written_in(newest_first, last.night),
                seconds: newest_first.iter().filter(|run| run.night == last.night).map(|run| run.effort.seconds).sum(),
                status: last.status,
                has_alerts: !last.alerts.is_empty(),
                is_undone: last.undo.is_some(),
                counts: last.counts,
            });
        }
    }
    nights.sort_by_key(|night| night.date);
    nights
}

pub fn written_in(runs: &[Run], night: Date) -> u64 {
    runs.iter().filter(|run| run.night == night && run.undo.is_none()).map(|run| run.counts.written()).sum()
}
