//! A connection that tells a refusal of a statement's data from any other failure.

use std::cell::Cell;
use std::sync::Arc;

use bydawn_core::{Lease, Result, Stop, StopGrace};
pub use bydawn_net::postgres::Reply;
use bydawn_net::postgres::{Address, Connection};
use tokio_postgres::Client;

use super::fault::classify;
use crate::session::{Fault, Timeouts};

pub struct Link {
    pub connection: Connection,
    pub timeouts: Timeouts,
    pub(super) lease: Option<Arc<dyn Lease>>,
    /// Whether a look-up has met a row that is larger than its even share of the room.
    pub(super) has_met_long_rows: Cell<bool>,
}

impl Link {
    pub(super) fn open(address: &Address, timeouts: Timeouts, stop: &Stop) -> Result<Self> {
        let connection = address.connect(timeouts.answer, StopGrace::new(stop))?;
        Ok(Self { connection, timeouts, lease: None, has_met_long_rows: Cell::new(false) })
    }

    pub fn client(&self) -> &Client {
        self.connection.client()
    }

    pub fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.connection.wait(work)
    }

    pub(super) fn ask<T>(&self, request: impl Future<Output = Reply<T>>) -> Result<T, Fault> {
        self.wait(request)?.map_err(|error| classify(error, None))
    }

    pub(super) fn execute(&self, sql: &str) -> Result<(), Fault> {
        self.ask(self.client().batch_execute(sql))
    }

    /// Does `work`, then checks deferred constraints, and takes it all back if the database refuses any of it.
    pub(super) fn tentatively(&self, work: impl FnOnce() -> Result<(), Fault>) -> Result<bool> {
        self.execute("SAVEPOINT attempt")?;
        let keep = || self.execute(&format!("{CHECK_DEFERRED}; RELEASE attempt"));
        let refused = Fault::refusal(work().and_then(|()| keep()))?.is_some();
        if refused {
            self.execute("ROLLBACK TO attempt; RELEASE attempt")?;
        }
        Ok(!refused)
    }
}

pub const CHECK_DEFERRED: &str = "SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED";
