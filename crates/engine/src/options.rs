use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use bydawn_core::source::Source;
use bydawn_ledger::Alert;
use jiff::civil::Date;

use crate::stages::Budgets;

/// What a run is to do.
pub enum Task {
    /// Syncs the feed that the source has.
    Fetch(Box<dyn Source>),
    /// Syncs a run's retained parts again.
    Replay(u64),
    /// Resends the records that the target refused.
    OnlyFailed,
    /// Delivers what the brake holds, but for the changes to these fields, and carries out a blocked deactivation.
    Approve { except: Vec<String> },
    /// Sends again what the target no longer holds as it was delivered.
    Repair,
    /// Takes what the target holds as right, for each row until its record changes.
    Accept,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub night: Date,
    /// Sends every record, whatever its hash.
    pub force: bool,
    /// Has an incremental job read everything.
    pub full: bool,
    /// Allows a night before the latest complete one.
    pub rewind: bool,
    pub scheduled: bool,
    /// If any: only these items are sent, whatever their hashes. Written as the error queue shows them.
    pub keys: Vec<String>,
    /// Fields that may be gone from the feed.
    pub accept_missing: Vec<String>,
    /// Fields that may change in any number of items.
    pub accept_changes: Vec<String>,
    /// Gives up the retained parts that a feed of changes can no longer read, and the nights that it has missed.
    pub accept_lost: bool,
    /// The caller's own warnings, which the run's summary is to carry.
    pub notices: Vec<String>,
    /// Alerts from before the run, which it is to raise as its own.
    pub alerts: Vec<Alert>,
    pub deadline: Option<Instant>,
    pub budgets: Budgets,
    /// Set to stop the run in order.
    pub signal: Arc<AtomicBool>,
}
