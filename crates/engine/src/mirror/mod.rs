//! `[target.log]`: mirrors the ledger's runs and errors into the target, where its users see them.
//!
//! The rows are a function of the ledger. Each run sends those that differ from what was last sent, and deletes those
//! that the ledger no longer has, so a failure or a kill needs no queue of its own.

mod file;
mod rows;
mod sender;
mod update;

pub(crate) use update::{log_run, log_undo};
