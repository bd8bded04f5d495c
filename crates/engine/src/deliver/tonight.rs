//! What the night's earlier runs mean for `at_most`, which holds for the night and not for each run.

use std::collections::BTreeMap;

use bydawn_core::Result;
use bydawn_ledger::{Ledger, RowState, Run, RunKind};

/// The runs that read the whole feed earlier tonight, and still stand. An approval begins the measure anew, since a
/// person has then accepted all that went before.
#[derive(Debug, Default)]
pub(crate) struct EarlierTonight {
    runs: Vec<u64>,
    /// By table, the active rows that the first of them found.
    active_rows: BTreeMap<String, u64>,
}

impl EarlierTonight {
    pub fn read(ledger: &Ledger, current: &Run) -> Result<Self> {
        let mut earlier = Self::default();
        for run in ledger.runs_before(current) {
            let run = run?;
            match run.kind {
                _ if run.undo.is_some() => {}
                RunKind::Night if run.night == current.night => {
                    earlier.runs.push(run.id);
                    earlier.active_rows.extend(run.notes.active_rows);
                }
                RunKind::Night => break,
                _ if run.is_approved_deactivation() => break,
                RunKind::Approval | RunKind::Partial | RunKind::Repair | RunKind::Acceptance => {}
            }
        }
        Ok(earlier)
    }

    /// Whether one of these runs deactivated the row, and nothing has been sent for it since.
    pub(super) fn has_deactivated(&self, row: &RowState) -> bool {
        !row.may_be_active() && self.runs.iter().any(|&run| row.was_deactivated_by(run))
    }

    pub(super) fn active_rows(&self, table: &str) -> Option<u64> {
        self.active_rows.get(table).copied()
    }
}
