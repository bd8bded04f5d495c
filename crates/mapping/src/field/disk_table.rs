//! The translations of a large `lookup`, in a temporary SQLite database, so that memory does not grow with the file.

use std::sync::{Mutex, PoisonError};

use rusqlite::{Connection, Result};

/// Nothing in the database outlives the process, so it needs no journal.
const SETUP: &str = "
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -2048;
    CREATE TABLE pairs (key TEXT NOT NULL, value TEXT NOT NULL);
    BEGIN";

/// Call `push` for each pair, then `index` once, and only then the methods that read.
#[derive(Debug)]
pub(super) struct DiskTable(Mutex<Connection>);

impl DiskTable {
    pub fn new() -> Result<Self> {
        // An empty path gives a private file in the temporary folder, which SQLite itself removes.
        let connection = Connection::open("")?;
        connection.execute_batch(SETUP)?;
        Ok(Self(Mutex::new(connection)))
    }

    fn with<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        work(&self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn push<'a>(&self, mut pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Result<()> {
        self.with(|connection| {
            let mut insert = connection.prepare_cached("INSERT INTO pairs VALUES (?1, ?2)")?;
            pairs.try_for_each(|pair| insert.execute(pair).map(drop))
        })
    }

    /// Sorting once is much quicker than keeping an index while keys come in any order.
    pub fn index(&self) -> Result<()> {
        self.with(|connection| connection.execute_batch("CREATE INDEX by_key ON pairs (key, value); COMMIT"))
    }

    /// Gives all pairs to `each`, in the order of their keys.
    pub fn for_each(&self, mut each: impl FnMut(&str, &str)) -> Result<()> {
        self.with(|connection| {
            let mut select = connection.prepare("SELECT key, value FROM pairs ORDER BY key, value")?;
            let mut rows = select.query([])?;
            while let Some(row) = rows.next()? {
                each(row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_str()?);
            }
            Ok(())
        })
    }

    /// Overwrites `out` with the key's value, and returns whether there is one.
    pub fn get(&self, key: &str, out: &mut String) -> Result<bool> {
        self.with(|connection| {
            let mut select = connection.prepare_cached("SELECT value FROM pairs WHERE key = ?1 LIMIT 1")?;
            let mut rows = select.query([key])?;
            let Some(row) = rows.next()? else { return Ok(false) };
            out.clear();
            out.push_str(row.get_ref(0)?.as_str()?);
            Ok(true)
        })
    }
}
