//! The PostgreSQL database that holds the shared state, and the connections to it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bydawn_core::settings::Secret;
use bydawn_core::{Error, ErrorKind, Result, Stop, StopGrace};
use bydawn_net::AddressError;
use bydawn_net::postgres::{self, Address};
use parking_lot::Mutex;
use tokio_postgres::SimpleQueryMessage;

use crate::pooler::{self, Session};

/// The time-out of every statement but the ledger's own, which may be large.
const SHORT_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_IDLE: usize = 3;

/// The time-outs keep a frozen process from holding a transaction's locks. Sequential scans are off so that a statement
/// that was planned while its table was empty still uses the index once the table has grown.
const SETTINGS: &str = "SET idle_in_transaction_session_timeout = '60s'; SET lock_timeout = '90s';
    SET default_transaction_isolation = 'read committed'; SET enable_seqscan = off; SET jit = off;
    SET client_min_messages = error;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SELECT current_setting('server_encoding')";

pub(crate) struct Server {
    address: Address,
    /// Connections that are kept for reuse, so that a console page of many jobs does not log in for each job.
    idle: Mutex<Vec<(postgres::Connection, Session)>>,
    /// Set once it has shown that each connection has a session of its own.
    keeps_sessions: OnceLock<()>,
    pub stop: OnceLock<Stop>,
}

impl Server {
    pub fn new(address: &str, variables: &BTreeMap<String, String>) -> Result<Self> {
        let mut address = Address::parse(address, None, Path::new(".")).map_err(|error| {
            let advice =
                if matches!(error, AddressError::UnescapedPassword) { "; or give it as PGPASSWORD" } else { "" };
            Error::usage(format!("the state's URL: {error}{advice}")).with_source(error)
        })?;
        if let Some(password) = variables.get("PGPASSWORD") {
            address.default_password(&Secret::from(password.as_str()));
        }
        Ok(Self { address, idle: Mutex::default(), keeps_sessions: OnceLock::new(), stop: OnceLock::new() })
    }

    pub fn name(&self) -> String {
        self.address.identity()
    }

    fn grace(&self) -> StopGrace {
        self.stop.get().map(StopGrace::longer).unwrap_or_default()
    }

    /// A connection on which plain names mean the tables of this quoted schema.
    pub fn connect(self: &Arc<Self>, schema: &str) -> Result<Connection> {
        let enter = format!("SET search_path = {schema}");
        let lend = |(link, session): (_, Session)| Connection {
            link: Some(link),
            session,
            guard: session.guard(schema),
            server: self.clone(),
            is_reusable: true,
        };
        let used = self.idle.lock().pop();
        if let Some(mut used) = used.map(lend)
            && used.run(&enter).is_ok()
        {
            return Ok(used);
        }
        let link = self.log_in().map_err(|error| error.context("reaching the state"))?;
        let session = Session::new();
        let mut fresh = lend((link, session));
        let settings = fresh.unguarded_row(&format!("{}; {enter}; {SETTINGS}", session.mark()))?;
        let encoding = settings.into_iter().flatten().flatten().next().unwrap_or_default();
        if encoding != "UTF8" {
            fresh.is_reusable = false;
            return Err(Error::usage(format!("{} has the encoding {encoding}, and the state needs UTF8", self.name())));
        }
        Ok(fresh)
    }

    fn log_in(&self) -> Result<postgres::Connection> {
        let connect = || self.address.connect(SHORT_TIMEOUT, self.grace());
        let link = connect()?;
        if self.keeps_sessions.get().is_none() {
            pooler::check(&link, &connect()?).map_err(|error| error.context(self.name()))?;
            self.keeps_sessions.get_or_init(|| ());
        }
        Ok(link)
    }
}

/// A pooled connection. When dropped, it goes back to the server's pool if it is reusable, and is closed otherwise.
pub(crate) struct Connection {
    link: Option<postgres::Connection>,
    session: Session,
    /// What each transaction starts with, so that none runs in another session or schema.
    guard: String,
    server: Arc<Server>,
    /// False after a failure, and while the session holds a lock.
    pub is_reusable: bool,
}

impl Connection {
    pub fn with<T>(&mut self, work: impl FnOnce(&postgres::Connection) -> Result<T>) -> Result<T> {
        let doing = |error: Error| error.context(format_args!("using the state in {}", self.server.name()));
        let link = self.link.as_mut().ok_or_else(|| doing(Error::passing("the connection was lost")))?;
        link.set_stop(self.server.grace());
        work(link).map_err(|error| {
            self.is_reusable = false;
            // A connection that failed or did not answer is dropped, so that later calls fail at once and do not wait.
            self.link.take_if(|_| error.kind() != ErrorKind::Lasting);
            doing(if error.kind() == ErrorKind::Stopped { Error::passing("it did not answer in time") } else { error })
        })
    }

    pub fn use_long_timeout(&mut self) {
        self.link.iter_mut().for_each(|link| link.set_timeout(Duration::from_secs(120)));
    }

    /// Sends the statements as one message, so that a process cannot freeze between them. Returns the last row.
    pub fn row(&mut self, sql: &str) -> Result<Option<Vec<Option<String>>>> {
        self.unguarded_row(&format!("{}; {sql}", self.guard))
    }

    /// Sends `COMMIT` or `ROLLBACK`, which a transaction that has failed takes only with nothing before it.
    pub fn end_transaction(&mut self, sql: &str) -> Result<()> {
        self.unguarded_row(sql).map(drop)
    }

    /// The statements that begin a transaction for prepared statements.
    pub fn begin_statements(&self) -> String {
        format!("BEGIN; {}", self.guard)
    }

    fn unguarded_row(&mut self, sql: &str) -> Result<Option<Vec<Option<String>>>> {
        let messages = self.with(|link| link.call(link.client().simple_query(sql)))?;
        Ok(messages.iter().rev().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some((0..row.len()).map(|n| row.get(n).map(str::to_owned)).collect()),
            _ => None,
        }))
    }

    pub fn value(&mut self, sql: &str) -> Result<Option<String>> {
        Ok(self.row(sql)?.and_then(|row| row.into_iter().next().flatten()))
    }

    pub fn is_true(&mut self, sql: &str) -> Result<bool> {
        Ok(self.value(sql)?.as_deref() == Some("t"))
    }

    /// Looks in the current schema if none is named.
    pub fn has_table(&mut self, schema: Option<&str>, table: &str) -> Result<bool> {
        let schema = schema.map_or_else(|| "current_schema()".to_owned(), literal);
        let table = literal(table);
        self.is_true(&format!(
            "SELECT true FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
             WHERE nspname = {schema} AND relname = {table}"
        ))
    }

    pub fn run(&mut self, sql: &str) -> Result<()> {
        self.row(sql).map(drop)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let mut idle = self.server.idle.lock();
        if let Some(mut link) = self.link.take().filter(|_| self.is_reusable && idle.len() < MOST_IDLE) {
            link.set_timeout(SHORT_TIMEOUT);
            idle.push((link, self.session));
        }
    }
}

/// Text as a constant of SQL, whatever the server's settings.
pub(crate) fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

#[cfg(all(test, unix))]
mod tests {
    use bydawn_testkit::postgres::Postgres;

    use super::*;

    #[test]
    #[ignore = "needs PostgreSQL"]
    fn no_statement_runs_in_another_clients_session_or_schema() {
        let database = Postgres::start();
        let address = database.url().replace("postgres://", "");
        let mut connection = Arc::new(Server::new(&address, &BTreeMap::new()).unwrap()).connect("public").unwrap();
        connection.run("SET search_path = pg_catalog").unwrap();
        assert_eq!(connection.value("SELECT current_schema()").unwrap().unwrap(), "public");
        connection.run(&Session::new().mark()).unwrap();
        let error = connection.run("CREATE TABLE stray ()").unwrap_err();
        assert!(error.message().contains("pooler"), "{error}");
        assert_eq!(database.sql("SELECT to_regclass('stray')"), ["NULL"]);
    }
}
