//! Copies a ledger row by row, and marks the one that is left behind.

use bydawn_core::{Error, Result};
use xxhash_rust::xxh3::Xxh3;

use crate::database::{Database, Durability, Value, values};
use crate::ledger::Ledger;
use crate::migrations::TABLES;

/// A count and a sum of hashes, which the order of the rows does not change.
#[derive(Default, PartialEq)]
struct Digest(u64, u128);

impl Digest {
    fn add(&mut self, row: &[Value<'_>]) {
        let mut hash = Xxh3::new();
        for value in row {
            match *value {
                Value::Null => {}
                Value::Number(number) => hash.update(&number.to_le_bytes()),
                // PostgreSQL keeps a NUL in a note or a message as its picture.
                Value::Text(text) => hash.update(text.replace('\0', "␀").as_bytes()),
                Value::Bytes(bytes) => hash.update(bytes),
            }
            hash.update(&[0xff]);
        }
        *self = Self(self.0 + 1, self.1.wrapping_add(hash.digest128()));
    }
}

/// Replaces a table's rows, reads them back, and gives their number.
fn copy_table(from: &mut dyn Database, to: &mut dyn Database, table: &str) -> Result<u64> {
    let (all, mut sent, mut stored) = (format!("SELECT * FROM {table}"), Digest::default(), Digest::default());
    to.execute(&format!("DELETE FROM {table}"), &[])?;
    from.query(&all, &[], &mut |row| {
        sent.add(row);
        let places: Vec<_> = (1..=row.len()).map(|n| format!("?{n}")).collect();
        to.queue(&format!("INSERT INTO {table} VALUES ({})", places.join(", ")), row)
    })?;
    to.query(&all, &[], &mut |row| {
        stored.add(row);
        Ok(())
    })?;
    if sent == stored { Ok(sent.0) } else { Err(Error::lasting(format!("the copy of `{table}` differs from it"))) }
}

impl Ledger {
    /// Where the job's state went, if this is what it left behind.
    pub fn moved_to(&self) -> Result<Option<String>> {
        let mut db = self.database();
        if !db.has_table("moved")? {
            return Ok(None);
        }
        Ok(db.rows("SELECT place FROM moved", &[], |row| Ok(row[0].text()?.to_owned()))?.pop())
    }

    /// Replaces all that `other` holds, and gives the number of rows.
    ///
    /// This ledger is marked before the other commits, so that a kill never leaves two that can be used.
    pub(crate) fn move_to(&self, other: &Ledger, place: &str) -> Result<u64> {
        other.write(Durability::Now, |to| {
            let rows = self.write(Durability::Now, |from| {
                let rows = TABLES.iter().map(|table| copy_table(from, to, table)).sum::<Result<u64>>()?;
                from.execute_script("DROP TABLE IF EXISTS moved; CREATE TABLE moved (place TEXT NOT NULL)")?;
                from.execute("INSERT INTO moved VALUES (?1)", values![place]).map(|_| rows)
            })?;
            crate::fail::point("moving");
            to.execute_script("DROP TABLE IF EXISTS moved").map(|()| rows)
        })
    }
}
