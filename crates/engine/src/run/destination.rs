//! A run begins under the destination that its address last led to. Only the server can say whether that is right.

use bydawn_core::{Error, ErrorKind, Result};
use bydawn_ledger::{Destination, FindingQuery, Ledger, Run, RunKind};

use crate::attempt::Attempt;
use crate::job::Feed;

/// The cause of the error that ends an attempt which has reached another destination than its run's.
#[derive(Debug)]
pub(super) struct OtherDestination(pub Destination);

impl std::fmt::Display for OtherDestination {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the target is destination {}", self.0.id)
    }
}

impl std::error::Error for OtherDestination {}

/// Fails unless the run may go on in the destination that it has `reached`. `label` names that for the summary.
pub(super) fn confirm(attempt: &Attempt, reached: &Destination, label: String) -> Result<()> {
    let run = attempt.journal.run().clone();
    if run.destination != reached.id {
        let error = Error::new(ErrorKind::StartOver, "the address leads to another destination now");
        return Err(error.with_source(OtherDestination(reached.clone())));
    }
    if run.kind == RunKind::Approval && reached.needs_comparison {
        return Err(Error::lasting("the target's address or server has changed since this was held back")
            .with_hint("Run the job, and approve what waits then"));
    }
    if run.destination_name == label && run.notes.compares == reached.needs_comparison {
        return Ok(());
    }
    attempt.journal.update(|run| {
        run.destination_name = label;
        run.notes.compares = reached.needs_comparison;
    })
}

/// On the first night of a feed of changes in other tables, warns of the records that wait for the earlier tables.
pub(super) fn warn_of_records_left_behind(attempt: &Attempt, ledger: &Ledger, reached: &Destination) -> Result<()> {
    let Some(address) = reached.addresses.iter().flatten().last() else { return Ok(()) };
    let mut waiting = 0;
    for other in ledger.destinations()?.iter().filter(|other| other.lost_address.as_ref() == Some(address)) {
        waiting += ledger.count_findings(&FindingQuery::open(other.id, Feed::Changes.retried_kinds()))?;
    }
    if waiting == 0 || ledger.find_run(reached.id, Run::is_complete_night)?.is_some() {
        return Ok(());
    }
    let message =
        format!("the job now writes to other tables, and records that wait for the earlier ones stay there: {waiting}");
    attempt.journal.update(|run| run.notice(message))
}
