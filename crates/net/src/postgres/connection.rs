//! A connection whose every wait ends: at the time-out, or soon after the run is told to stop.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use bydawn_core::{Error, ErrorKind, OrFail, Result, StopGrace, shorten};
use tokio_postgres::error::{DbError, SqlState};
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::failure::{Failure, classify, refusal_reason};
use crate::driver::Driver;
use crate::tls::DatabaseTls;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(1);
const LONGEST_REASON: usize = 1000;

pub type Reply<T> = Result<T, tokio_postgres::Error>;

pub struct Connection {
    client: Client,
    timeout: Duration,
    grace: RefCell<StopGrace>,
    tls: MakeRustlsConnect,
    driver: Driver,
}

impl Connection {
    pub(super) fn open(config: &Config, tls: &DatabaseTls, timeout: Duration, mut grace: StopGrace) -> Result<Self> {
        let driver = Driver::on_callers_thread().or_fail("starting the PostgreSQL client")?;
        let choices = tls.choices();
        let mut tls = tls.config()?;
        tls.alpn_protocols = vec![b"postgresql".to_vec()];
        let tls = MakeRustlsConnect::new(tls);
        let limit = config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT).min(timeout);
        let connect = async {
            let (client, connection) = config.connect(tls.clone()).await?;
            tokio::spawn(connection);
            Ok(client)
        };
        let client = drive(&driver, &mut grace, limit, connect)?.map_err(|error: tokio_postgres::Error| {
            let is_answer = error.as_db_error().is_some();
            match (classify(error), choices) {
                (Failure::Refused(refusal), _) => quoted(*refusal),
                (Failure::Other(error), Some(choices)) if !is_answer && error.kind() == ErrorKind::Lasting => {
                    error.with_hint(choices)
                }
                (Failure::Other(error), _) => error,
            }
        })?;
        Ok(Self { client, timeout, grace: RefCell::new(grace), tls, driver })
    }

    /// The client's requests make progress only inside [`wait`](Self::wait) or [`call`](Self::call).
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Sets the longest wait for any one answer.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.timeout = timeout;
    }

    /// Sets the stop that ends the waits from now on.
    pub fn set_stop(&mut self, grace: StopGrace) {
        *self.grace.get_mut() = grace;
    }

    /// A wait that is given up cancels its statement, which would otherwise run on and keep its locks.
    pub fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let outcome = drive(&self.driver, &mut self.grace.borrow_mut(), self.timeout, work);
        outcome.inspect_err(|_| {
            let token = self.client.cancel_token();
            let cancel = token.cancel_query(self.tls.clone());
            let _ = drive(&self.driver, &mut StopGrace::default(), CANCEL_TIMEOUT, cancel);
        })
    }

    /// For a request that holds none of the feed's values, so that any failure can be quoted.
    pub fn call<T>(&self, request: impl Future<Output = Reply<T>>) -> Result<T> {
        self.wait(request)?.map_err(|error| match classify(error) {
            Failure::Refused(refusal) => quoted(*refusal),
            Failure::Other(error) => error,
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
}

/// For a refusal of something other than the feed's values.
fn quoted(refusal: DbError) -> Error {
    let reason = refusal_reason(&refusal);
    Error::lasting(format!("PostgreSQL: {}", shorten(&reason, LONGEST_REASON))).with_source(refusal)
}

fn drive<T>(driver: &Driver, grace: &mut StopGrace, limit: Duration, work: impl Future<Output = T>) -> Result<T> {
    let began = Instant::now();
    driver.wait(work, || {
        grace.check()?;
        if began.elapsed() < limit {
            Ok(())
        } else {
            Err(Error::passing(format!("PostgreSQL did not answer within {limit:?}")))
        }
    })
}
