//! The ledger: runs, retained parts, the log of deliveries and the error queue. All its SQL is in this module.

mod checkpointer;
pub(crate) mod database;
mod deliveries;
pub(crate) mod delivery;
pub(crate) mod finding;
mod findings;
mod moving;
mod outbox;
mod pruning;
mod remarks;
pub(crate) mod run;
mod runs;
mod sqlite;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bydawn_core::{Error, OrFail, Result};

use database::{Database, Durability, values};
pub(crate) use deliveries::Logged;
pub use findings::{FindingGroup, FindingQuery};
pub use outbox::{Told, UnsentMessage};
pub use remarks::{Deed, Remark};
pub(crate) use runs::Destination;

/// Step `n` takes a ledger from format `n` to `n + 1`. A released step never changes.
const MIGRATIONS: &[&str] = &[include_str!("schema.sql")];

/// One job's ledger. Clones share a connection.
#[derive(Clone)]
pub struct Ledger(Arc<Mutex<Box<dyn Database>>>);

impl Ledger {
    /// Opens or creates the ledger in a file. With no file, it is empty and in memory.
    pub(crate) fn open(file: Option<&Path>) -> Result<Self> {
        Self::on(Box::new(sqlite::Sqlite::open(file)?))
    }

    pub(crate) fn on(database: Box<dyn Database>) -> Result<Self> {
        let ledger = Self(Arc::new(Mutex::new(database)));
        ledger.migrate()?;
        Ok(ledger)
    }

    fn migrate(&self) -> Result<()> {
        let pending = |db: &mut dyn Database| {
            let version = if db.has_table("format")? { db.number("SELECT version FROM format", &[])? } else { 0 };
            MIGRATIONS.get(version as usize..).ok_or_else(|| {
                let known = MIGRATIONS.len();
                Error::lasting(format!("the ledger has format {version}, and this bydawn knows formats up to {known}"))
                    .with_hint("Upgrade bydawn")
            })
        };
        if pending(self.database().as_mut())?.is_empty() {
            return Ok(());
        }
        self.write(Durability::Now, |db| {
            pending(db)?.iter().try_for_each(|step| db.execute_script(step))?;
            db.tune()?;
            crate::fail::point("migrating");
            db.execute("DELETE FROM format", &[])?;
            db.execute("INSERT INTO format VALUES (?1)", values![MIGRATIONS.len() as u64]).map(drop)
        })
    }

    fn database(&self) -> MutexGuard<'_, Box<dyn Database>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write<T>(&self, durability: Durability, work: impl FnOnce(&mut dyn Database) -> Result<T>) -> Result<T> {
        let mut db = self.database();
        db.begin(durability)?;
        let outcome = work(db.as_mut()).and_then(|value| db.execute_script("COMMIT").map(|()| value));
        if outcome.is_err() {
            // The database may have rolled back by itself, and the first error is the one to report.
            let _ = db.roll_back();
        }
        outcome
    }
}

fn to_document(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).or_fail("writing to the ledger")
}
