//! Opens the log for a command that does not reach the target.

use bydawn_core::{KeyRule, Result};
use bydawn_ledger::{KeyRules, Log, State};

use crate::job::Intake;
use crate::writes::layout;

/// With the key rules of the latest run. A ledger of format 1 has none, so its keys are compared exactly.
pub(super) fn log_for_reading(intake: &Intake, state: &State, destination: u64) -> Result<Log> {
    let mut destination = state.ledger.destination_by_id(destination)?;
    if destination.key_rules.write_count() == 0 {
        let writes = layout(&intake.routes).names.into_iter().map(|name| (name, KeyRule::default()));
        destination.key_rules = KeyRules::new(intake.item.key.len(), writes.collect());
    }
    Ok(Log::new(&state.ledger, &destination))
}
