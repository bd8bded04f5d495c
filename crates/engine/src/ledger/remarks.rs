//! What people add to the ledger: remarks on entries of the queue, and the trail of what they asked for.

use bydawn_core::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::database::{Durability, values};
use super::finding::Finding;
use super::{Ledger, to_document};

/// A note and an owner. It stays with its record from night to night, until the record is mended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Remark {
    pub owner: String,
    pub note: String,
    pub by: String,
    pub at: Timestamp,
}

/// One line of the audit trail.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Deed {
    pub at: Timestamp,
    pub by: String,
    pub action: String,
    pub detail: String,
}

impl Finding {
    /// Names the entry among those of its run.
    pub fn entry(&self) -> u128 {
        u128::from_be_bytes(self.record.to_bytes())
    }
}

impl Ledger {
    /// Sets the remark on a run's [entry](Finding::entry), and gives the entry's key. `None` if there is no such entry.
    pub fn set_remark(&self, run: u64, entry: u128, remark: &Remark) -> Result<Option<String>> {
        let (record, document) = (entry.to_be_bytes(), to_document(remark)?);
        self.write(Durability::Now, |db| {
            let sql = "INSERT INTO remarks
                SELECT destination, record, first_seen, ?3, ?4 FROM findings WHERE run = ?1 AND record = ?2
                ON CONFLICT (destination, record) DO UPDATE SET first_seen = excluded.first_seen, owner = ?3, document = ?4";
            db.execute(sql, values![run, &record[..], &remark.owner, &document])?;
            let sql = "SELECT key FROM findings WHERE run = ?1 AND record = ?2";
            Ok(db.rows(sql, values![run, &record[..]], |row| Ok(row[0].text()?.to_owned()))?.pop())
        })
    }

    /// Everyone whom a remark names as an owner.
    pub fn owners(&self, destination: u64) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT owner FROM remarks WHERE destination = ?1 AND owner <> '' ORDER BY owner";
        self.database().rows(sql, values![destination], |row| Ok(row[0].text()?.to_owned()))
    }

    pub fn record_deed(&self, deed: &Deed) -> Result<()> {
        let (sql, document) = ("INSERT INTO deeds SELECT coalesce(max(id), 0) + 1, ?1 FROM deeds", to_document(deed)?);
        self.write(Durability::Now, |db| db.execute(sql, values![&document])).map(drop)
    }

    /// Newest first.
    pub fn deeds(&self, at_most: u64, skip: u64) -> Result<Vec<Deed>> {
        let sql = "SELECT document FROM deeds ORDER BY id DESC LIMIT ?1 OFFSET ?2";
        self.database().rows(sql, values![at_most, skip], |row| row[0].document())
    }
}
