//! The audit trail: what people asked for in the console. It is never pruned.

use bydawn_core::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::database::{Durability, to_document, values};
use crate::ledger::Ledger;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AuditEntry {
    pub at: Timestamp,
    pub by: String,
    pub action: String,
    pub detail: String,
}

impl Ledger {
    pub fn add_audit_entry(&self, entry: &AuditEntry) -> Result<()> {
        let sql = "INSERT INTO deeds SELECT coalesce(max(id), 0) + 1, ?1 FROM deeds";
        let document = to_document(entry)?;
        self.write(Durability::Now, |db| db.execute(sql, values![&document])).map(drop)
    }

    /// Newest first.
    pub fn audit_trail(&self, at_most: u64, skip: u64) -> Result<Vec<AuditEntry>> {
        let sql = "SELECT document FROM deeds ORDER BY id DESC LIMIT ?1 OFFSET ?2";
        self.database().rows(sql, values![at_most, skip], |row| row[0].document())
    }
}
