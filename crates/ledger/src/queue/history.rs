//! Every error that the ledger still knows, open or closed, for `[target.log]`.

use bydawn_core::Result;

use super::finding::{Finding, FindingKind};
use super::query::{finding_columns, read};
use crate::database::values;
use crate::encoding::damaged;
use crate::id::Id;
use crate::ledger::Ledger;
use crate::run::Run;

/// The last word on one of the queue's subjects: its open error, or else the one that was closed last.
#[derive(Clone, Debug)]
pub struct KnownError {
    /// Stays the same from night to night, and if the same record fails again after it was mended.
    pub subject: Id,
    /// False once it is mended or dismissed.
    pub is_open: bool,
    /// As of the last complete night on which no run had closed it.
    pub finding: Finding,
}

impl Ledger {
    /// Gives them oldest first. `each` must not use the ledger.
    pub fn known_errors(&self, destination: u64, mut each: impl FnMut(KnownError) -> Result<()>) -> Result<()> {
        let columns = self.destination_by_id(destination)?.source_columns;
        let mut nights = Vec::new();
        for run in self.all_runs(destination) {
            let run = run?;
            // A run of format 1 says nothing about the entries that it did not write.
            if run.is_complete_night() && run.night_number > 0 {
                nights.push((run.id, run.night, run.night_number));
            }
        }
        let sql = format!(
            "SELECT subject, closed_by, {} FROM findings WHERE id IN (
                SELECT coalesce(max(CASE WHEN closed_by IS NULL THEN id END), max(id)) FROM findings
                WHERE destination = ?1 AND kind IN ({}) GROUP BY subject
             ) ORDER BY id",
            finding_columns(),
            FindingKind::list(FindingKind::ERRORS)
        );
        self.database().query(&sql, values![destination], &mut |row| {
            let closed_by = row[1].number()?;
            let later_nights = nights.partition_point(|&(run, ..)| closed_by > 0 && run >= closed_by);
            let (id, night, night_number) = nights.get(later_nights).copied().unwrap_or_default();
            let finding = read(&row[2..], &Run { id, night, night_number, ..Run::default() }, &columns)?;
            let is_open = closed_by == 0 && finding.dismissal.is_none();
            each(KnownError { subject: row[0].id().ok_or_else(damaged)?, is_open, finding })
        })
    }
}
