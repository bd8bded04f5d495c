//! The console over HTTP, on the ledger of real runs.

#![cfg(unix)]

mod access;
mod mending;
mod morning;
mod site;
mod status;
