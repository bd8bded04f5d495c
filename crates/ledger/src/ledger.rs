use std::sync::Arc;

use bydawn_core::Result;
use parking_lot::{Mutex, MutexGuard};

use crate::database::{Database, Durability};

/// One job's ledger. Clones share a connection. Each table's queries are in the module that is named for it.
#[derive(Clone)]
pub struct Ledger(Arc<Mutex<Box<dyn Database>>>);

impl Ledger {
    pub(crate) fn new(database: Box<dyn Database>) -> Self {
        Self(Arc::new(Mutex::new(database)))
    }

    /// The connection, for reading. No other thread can use the ledger while it is held.
    pub(crate) fn database(&self) -> MutexGuard<'_, Box<dyn Database>> {
        self.0.lock()
    }

    /// Does `work` in one transaction.
    pub(crate) fn write<T>(
        &self,
        durability: Durability,
        work: impl FnOnce(&mut dyn Database) -> Result<T>,
    ) -> Result<T> {
        let mut db = self.database();
        db.begin(durability)?;
        let outcome = work(db.as_mut()).and_then(|value| db.commit().map(|()| value));
        if outcome.is_err() {
            // The database may have rolled back by itself, and the first error is the one to report.
            let _ = db.roll_back();
        }
        outcome
    }
}
