//! A connection whose every wait ends: at the time-out, or soon after the run is told to stop.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bydawn_core::{Error, Lease, OrFail, Result};
use bydawn_driver::Driver;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::fault::classify;
use super::tls::Tls;
use crate::session::{Fault, Patience, Timeouts};

const CONNECT: Duration = Duration::from_secs(30);
const FAREWELL: Duration = Duration::from_secs(1);

pub type Reply<T> = Result<T, tokio_postgres::Error>;

pub struct Link {
    pub client: Client,
    pub timeouts: Timeouts,
    pub patience: RefCell<Patience>,
    pub(super) lease: Option<Arc<dyn Lease>>,
    tls: MakeRustlsConnect,
    driver: Driver,
}

impl Link {
    pub(super) fn open(config: &Config, tls: &Tls, timeouts: Timeouts, mut patience: Patience) -> Result<Self> {
        let driver = Driver::on_callers_thread().or_fail("starting the PostgreSQL client")?;
        let tls = tls.connector()?;
        let limit = config.get_connect_timeout().copied().unwrap_or(CONNECT).min(timeouts.answer);
        let connect = async {
            let (client, connection) = config.connect(tls.clone()).await?;
            tokio::spawn(connection);
            Ok(client)
        };
        let client = drive(&driver, &mut patience, limit, connect)?.map_err(|error| classify(&error, None))?;
        Ok(Self { client, timeouts, patience: RefCell::new(patience), lease: None, tls, driver })
    }

    /// A wait that is given up cancels its statement, which would else keep its locks while it ran on.
    pub fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let outcome = drive(&self.driver, &mut self.patience.borrow_mut(), self.timeouts.answer, work);
        outcome.inspect_err(|_| {
            let token = self.client.cancel_token();
            let _ = drive(&self.driver, &mut Patience::default(), FAREWELL, token.cancel_query(self.tls.clone()));
        })
    }

    pub(super) fn ask<T>(&self, request: impl Future<Output = Reply<T>>) -> Result<T, Fault> {
        self.wait(request)?.map_err(|error| classify(&error, None))
    }

    /// For a request that holds none of the feed's values, so that any failure can be quoted.
    pub fn call<T>(&self, request: impl Future<Output = Reply<T>>) -> Result<T> {
        self.ask(request).map_err(|fault| match fault {
            Fault::Refusal(problem) => Error::lasting(format!("PostgreSQL: {}", problem.message)),
            Fault::Error(error) => error,
        })
    }

    /// Ends the sessions that hold or await an advisory lock, if `condition` is true. Another role's are left alone.
    pub fn end_holders(&self, key: i64, condition: &str) -> Result<()> {
        let sql = format!(
            "SELECT pg_terminate_backend(pid) FROM pg_locks
             WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = {key}
             AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
             AND pid <> pg_backend_pid() AND {condition}"
        );
        self.call(async {
            match self.client.batch_execute(&sql).await {
                Err(error) if error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE) => Ok(()),
                outcome => outcome,
            }
        })
    }

    pub(super) fn execute(&self, sql: &str) -> Result<(), Fault> {
        self.ask(self.client.batch_execute(sql))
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

fn drive<T>(driver: &Driver, patience: &mut Patience, limit: Duration, work: impl Future<Output = T>) -> Result<T> {
    let began = Instant::now();
    driver.wait(work, || {
        patience.check()?;
        if began.elapsed() < limit {
            Ok(())
        } else {
            Err(Error::passing(format!("PostgreSQL did not answer within {limit:?}")))
        }
    })
}
