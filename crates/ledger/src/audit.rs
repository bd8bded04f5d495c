//! The audit trail: what people asked for, in the console or by a command. It is never pruned.

use bydawn_core::{Error, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::database::{Database, Durability, to_document, values};
use crate::ledger::Ledger;

const LONGEST_REASON: usize = 500;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AuditEntry {
    pub at: Timestamp,
    pub by: String,
    pub action: String,
    pub detail: String,
}

/// An entry as it is stored.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredEntry {
    #[serde(flatten)]
    pub entry: AuditEntry,
    /// The item whose values the entry may quote, so that `forget` finds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

impl Ledger {
    pub fn add_audit_entry(&self, entry: &AuditEntry) -> Result<()> {
        self.write(Durability::Now, |db| store(db, &StoredEntry { entry: entry.clone(), key: None }))
    }

    /// Newest first.
    pub fn audit_trail(&self, at_most: u64, skip: u64) -> Result<Vec<AuditEntry>> {
        let sql = "SELECT document FROM deeds ORDER BY id DESC LIMIT ?1 OFFSET ?2";
        self.database().rows(sql, values![at_most, skip], |row| row[0].document())
    }
}

fn store(db: &mut dyn Database, entry: &StoredEntry) -> Result<()> {
    db.queue("INSERT INTO deeds SELECT coalesce(max(id), 0) + 1, ?1 FROM deeds", values![&to_document(entry)?])
}

fn entry(by: &str, action: &str, detail: String) -> AuditEntry {
    AuditEntry { at: Timestamp::now(), by: by.to_owned(), action: action.to_owned(), detail }
}

/// Adds an entry in the transaction that does what it tells of.
pub(crate) fn add(db: &mut dyn Database, by: &str, action: &str, detail: String) -> Result<()> {
    store(db, &StoredEntry { entry: entry(by, action, detail), key: None })
}

/// As [`add`], for an entry about one item.
pub(crate) fn add_about(db: &mut dyn Database, by: &str, action: &str, key: &str, detail: String) -> Result<()> {
    store(db, &StoredEntry { entry: entry(by, action, detail), key: Some(key.to_owned()) })
}

/// Blanks the entries about the item for whose key `is_item` holds. Who did what to it, and when, stays.
pub(crate) fn erase(db: &mut dyn Database, is_item: impl Fn(&str) -> bool) -> Result<()> {
    let mut own = Vec::new();
    db.query("SELECT id, document FROM deeds", &[], &mut |row| {
        let StoredEntry { entry, key } = row[1].document()?;
        if let Some(key) = key.or_else(|| key_of_old_note(&entry)).filter(|key| is_item(key)) {
            own.push((row[0].number()?, AuditEntry { detail: format!("About {key}, which is forgotten"), ..entry }));
        }
        Ok(())
    })?;
    let sql = "UPDATE deeds SET document = ?2 WHERE id = ?1";
    own.iter().try_for_each(|(id, entry)| db.queue(sql, values![*id, &to_document(entry)?]))
}

/// An entry of format 1 has its key only within its words.
fn key_of_old_note(entry: &AuditEntry) -> Option<String> {
    Some(entry.detail.strip_prefix("Noted on ")?.split_once(", with ")?.0.to_owned())
}

/// The reason that a person gives for a correction or a dismissal, trimmed.
pub(crate) fn checked_reason(reason: &str) -> Result<&str> {
    match reason.trim() {
        "" => Err(Error::usage("a reason is needed, so that others can tell later why this was done")),
        long if long.chars().count() > LONGEST_REASON => {
            Err(Error::usage(format!("the reason may have at most {LONGEST_REASON} characters")))
        }
        reason => Ok(reason),
    }
}
