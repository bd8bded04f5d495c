//! What `[target.log]` has sent to the target: each row's id and a hash of its values, but none of the values.

use bydawn_core::Result;

use crate::database::{Durability, values};
use crate::ledger::Ledger;

/// The ledger's notes on one table of a destination's `[target.log]`.
pub struct MirroredRows<'a> {
    pub ledger: &'a Ledger,
    pub destination: u64,
    /// `runs` or `errors`.
    pub table: &'a str,
}

impl MirroredRows<'_> {
    /// The hash of a row that may be in the target, with whatever values.
    pub const IN_DOUBT: u64 = 0;

    /// Gives each row's id and hash. `each` must not use the ledger.
    pub fn list(&self, mut each: impl FnMut(&str, u64) -> Result<()>) -> Result<()> {
        let sql = "SELECT id, hash FROM mirrored_rows WHERE destination = ?1 AND name = ?2";
        let mut db = self.ledger.database();
        db.query(sql, values![self.destination, self.table], &mut |row| each(row[0].text()?, row[1].number()?))
    }

    /// Notes that the table has no rows.
    pub fn clear(&self) -> Result<()> {
        let sql = "DELETE FROM mirrored_rows WHERE destination = ?1 AND name = ?2";
        self.ledger.write(Durability::Later, |db| db.execute(sql, values![self.destination, self.table]).map(drop))
    }

    /// Stores each row's hash, which has at most 63 bits. `None` stands for a row that is not in the target.
    pub fn note<'r>(
        &self,
        rows: impl IntoIterator<Item = (&'r str, Option<u64>)>,
        durability: Durability,
    ) -> Result<()> {
        let store = "INSERT INTO mirrored_rows VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT (destination, name, id) DO UPDATE SET hash = ?4";
        let remove = "DELETE FROM mirrored_rows WHERE destination = ?1 AND name = ?2 AND id = ?3";
        self.ledger.write(durability, |db| {
            rows.into_iter().try_for_each(|(id, hash)| match hash {
                Some(hash) => db.queue(store, values![self.destination, self.table, id, hash]),
                None => db.queue(remove, values![self.destination, self.table, id]),
            })
        })
    }
}
