//! The console over HTTP, on the ledger of real runs.

mod access;
mod morning;
mod site;
