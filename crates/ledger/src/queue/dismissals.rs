//! Errors that a person has closed without mending them.
//!
//! Runs know nothing of dismissals: they keep the entries and try the records again. An entry is hidden from people
//! while a dismissal has its signature and the first night of its streak.

use bydawn_core::{Error, Result, counted};
use jiff::Timestamp;

use super::finding::{Dismissal, Finding, FindingKind};
use crate::audit::{self, checked_reason};
use crate::database::{Database, Durability, to_document, values};
use crate::keys::KeySelection;
use crate::ledger::Ledger;

pub(crate) const ITS_DISMISSAL: &str = "FROM dismissals WHERE dismissals.destination = findings.destination \
    AND dismissals.signature = findings.signature AND dismissals.first_seen = findings.first_seen";

impl Ledger {
    /// Closes a key's open errors until the source sends something else that is wrong, and gives their number.
    pub fn dismiss(&self, destination: u64, key: &str, reason: &str, by: &str) -> Result<u64> {
        let reason = checked_reason(reason)?;
        let document = to_document(&Dismissal { reason: reason.to_owned(), by: by.to_owned(), at: Timestamp::now() })?;
        let selection = self.selection(destination, key)?;
        self.write(Durability::Now, |db| {
            let entries = errors_of(db, destination, &selection, "NOT EXISTS")?;
            if entries.is_empty() {
                return Err(Error::usage(match key {
                    "" => "no record without a key has an open error".to_owned(),
                    _ => format!("the key {key:?} has no open error"),
                }));
            }
            let sql = "INSERT INTO dismissals SELECT destination, signature, first_seen, ?2 FROM findings WHERE id = ?1
                ON CONFLICT DO NOTHING";
            entries.iter().try_for_each(|&entry| db.queue(sql, values![entry, &document]))?;
            let count = entries.len() as u64;
            audit::add_about(
                db,
                by,
                "dismiss",
                key,
                format!("Dismissed {} {}: “{reason}”", counted(count, "error"), of_key(key)),
            )?;
            Ok(count)
        })
    }

    /// Opens a key's dismissed errors again, and gives their number.
    pub fn reopen(&self, destination: u64, key: &str, by: &str) -> Result<u64> {
        let selection = self.selection(destination, key)?;
        self.write(Durability::Now, |db| {
            let entries = errors_of(db, destination, &selection, "EXISTS")?;
            if entries.is_empty() {
                return Err(Error::usage(format!("the key {key:?} has no dismissed error")));
            }
            entries.iter().try_for_each(|&entry| remove_dismissal_of(db, entry))?;
            let count = entries.len() as u64;
            audit::add(db, by, "reopen", format!("Opened {} {} again", counted(count, "error"), of_key(key)))?;
            Ok(count)
        })
    }

    pub(super) fn has_dismissals(&self) -> Result<bool> {
        Ok(self.database().number("SELECT destination FROM dismissals LIMIT 1", &[])? > 0)
    }

    fn selection(&self, destination: u64, key: &str) -> Result<KeySelection> {
        Ok(KeySelection::new(&self.destination_by_id(destination)?.key_rules, &[key.to_owned()]))
    }
}

fn of_key(key: &str) -> String {
    if key.is_empty() { "without a key".to_owned() } else { format!("of {key}") }
}

pub(crate) fn remove_dismissal_of(db: &mut dyn Database, entry: u64) -> Result<()> {
    let sql = "DELETE FROM dismissals WHERE (destination, signature) IN
        (SELECT destination, signature FROM findings WHERE id = ?1)";
    db.queue(sql, values![entry])
}

/// The ids of an item's errors that no run has closed, and for which a dismissal `EXISTS` or does `NOT EXISTS`.
fn errors_of(db: &mut dyn Database, destination: u64, item: &KeySelection, exists: &str) -> Result<Vec<u64>> {
    let sql = format!(
        "SELECT id, key FROM findings WHERE destination = ?1 AND closed_by IS NULL AND kind IN ({})
         AND code <> '{}' AND {exists} (SELECT 1 {ITS_DISMISSAL})",
        FindingKind::list(FindingKind::ERRORS),
        Finding::UNREADABLE_PART
    );
    let mut entries = Vec::new();
    db.query(&sql, values![destination], &mut |row| {
        if !item.find_shown(row[1].text()?).is_empty() {
            entries.push(row[0].number()?);
        }
        Ok(())
    })?;
    Ok(entries)
}
