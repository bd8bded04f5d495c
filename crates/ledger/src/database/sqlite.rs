use std::path::Path;
use std::time::{Duration, Instant};

use bydawn_core::{Error, Result};
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, params_from_iter};

use super::checkpointer::Checkpointer;
use super::interface::{Database, Durability, EachRow, Value, values};
use crate::encoding::damaged;

const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub(crate) struct Sqlite {
    /// Dropped first, so that `connection` is the last one and removes the log.
    checkpointer: Option<Checkpointer>,
    connection: Connection,
}

impl Sqlite {
    /// With no path, an empty ledger in memory.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let connection = path.map_or_else(Connection::open_in_memory, Connection::open).map_err(failure)?;
        connection.busy_timeout(LONGEST_WAIT).map_err(failure)?;
        connection.set_prepared_statement_cache_capacity(64);
        // Large pages suit blobs. The write-ahead log lets others read during a run.
        let settings = "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA cache_size = -2000;
            PRAGMA wal_autocheckpoint = 4096; PRAGMA journal_size_limit = 100000000; PRAGMA fullfsync = ON";
        // Of two processes that switch a new file to that log at once, SQLite refuses one without waiting.
        let began = Instant::now();
        while let Err(error) = connection.execute_batch(settings) {
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || began.elapsed() >= LONGEST_WAIT {
                return Err(failure(error));
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(Self { checkpointer: path.map(|path| Checkpointer::new(path.to_owned())), connection })
    }
}

fn failure(error: rusqlite::Error) -> Error {
    let failure = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => damaged().context("reading the ledger"),
        Some(ErrorCode::DiskFull) => {
            Error::lasting("the disk that holds the ledger is full").with_hint("Free some space and run again")
        }
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen) => Error::lasting(format!("using the ledger: {error}"))
            .with_hint("Make the state folder and its files writable, or choose another with --state"),
        // SQLite also says this when there is no room for the index of its log.
        Some(ErrorCode::SystemIoFailure) => Error::lasting(format!("using the ledger: {error}"))
            .with_hint("See whether the disk is full or failing, and run again"),
        _ => Error::lasting(format!("using the ledger: {error}")),
    };
    failure.with_source(error)
}

impl rusqlite::ToSql for Value<'_> {
    fn to_sql(&self, parameter: Assign<'_>) -> rusqlite::Result<()> {
        let value = match *self {
            Value::Null => ValueRef::Null,
            Value::Number(number) => ValueRef::Integer(number),
            Value::Text(text) => ValueRef::Text(text.as_bytes()),
            Value::Bytes(bytes) => ValueRef::Blob(bytes),
        };
        value.to_sql(parameter)
    }
}

impl Database for Sqlite {
    fn has_table(&mut self, name: &str) -> Result<bool> {
        let database: &mut dyn Database = self;
        Ok(database.number("SELECT count(*) FROM sqlite_schema WHERE name = ?1", values![name])? > 0)
    }

    fn execute_script(&mut self, sql: &str) -> Result<()> {
        self.connection.execute_batch(sql).map_err(failure)?;
        if let Some(checkpointer) = self.checkpointer.as_mut().filter(|_| self.connection.is_autocommit()) {
            checkpointer.nudge();
        }
        Ok(())
    }

    fn execute(&mut self, sql: &str, parameters: &[Value<'_>]) -> Result<u64> {
        if let (Some(checkpointer), Some(Value::Bytes(blob))) = (&mut self.checkpointer, parameters.last()) {
            checkpointer.count(blob.len());
        }
        let changed = self.connection.prepare_cached(sql).and_then(|mut it| it.execute(params_from_iter(parameters)));
        changed.map(|rows| rows as u64).map_err(failure)
    }

    fn query(&mut self, sql: &str, parameters: &[Value<'_>], each: &mut EachRow<'_>) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql).map_err(failure)?;
        let columns = statement.column_count();
        let mut rows = statement.query(params_from_iter(parameters)).map_err(failure)?;
        while let Some(row) = rows.next().map_err(failure)? {
            let value = |column| match row.get_ref(column).map_err(failure)? {
                ValueRef::Null => Ok(Value::Null),
                ValueRef::Integer(number) => Ok(Value::Number(number)),
                ValueRef::Text(text) => str::from_utf8(text).map(Value::Text).map_err(|_| damaged()),
                ValueRef::Blob(bytes) => Ok(Value::Bytes(bytes)),
                ValueRef::Real(_) => Err(damaged()),
            };
            each(&(0..columns).map(value).collect::<Result<Vec<_>>>()?)?;
        }
        Ok(())
    }

    /// The index holds all that the queue is counted, searched and ordered by, so that only one page's rows are read.
    fn tune(&mut self) -> Result<()> {
        self.execute_script(
            "CREATE INDEX IF NOT EXISTS findings_by_closer ON findings
             (destination, closed_by, kind, code, field, fault_groups, run, part, ordinal, key, search, nights,
              night_number)",
        )
    }

    fn compact(&mut self, _: &[&str]) -> Result<()> {
        self.connection.execute_batch("VACUUM").map_err(failure)?;
        // The write-ahead log has old pages too, and can be emptied only once nobody reads them.
        match self.connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)).map_err(failure)? {
            0 => Ok(()),
            _ => Err(Error::lasting("another process is reading the ledger, so its old pages could not be removed")),
        }
    }

    fn integer_key(&self) -> &'static str {
        "INTEGER"
    }

    fn begin(&mut self, durability: Durability) -> Result<()> {
        self.execute_script(match durability {
            Durability::Now => "PRAGMA synchronous = FULL; BEGIN IMMEDIATE",
            Durability::Later => "PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_ledger_opens_while_another_process_is_setting_it_up() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("ledger.db");
        let other = Connection::open(&path).unwrap();
        other.execute_batch("BEGIN IMMEDIATE").unwrap();
        let opening = std::thread::spawn(move || Sqlite::open(Some(&path)).map(drop));
        std::thread::sleep(Duration::from_millis(100));
        other.execute_batch("COMMIT").unwrap();
        opening.join().unwrap().unwrap();
    }
}
