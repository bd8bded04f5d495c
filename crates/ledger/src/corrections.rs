//! The values that people have given in place of the source's. They hold for all of a job's destinations.

use bydawn_core::{Cell, Error, Result, RowBuf, grouped, shorten};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::audit::{self, checked_reason};
use crate::database::{Database, Durability, Value, to_document, values};
use crate::erased_item::ErasedItem;
use crate::id::Id;
use crate::ledger::Ledger;

/// Every run holds all corrections in memory, so their number and their stored size have a limit.
const MOST: (u64, u64) = (10_000, 6 << 20);
const LONGEST_SHOWN: usize = 200;

/// Stored as JSON: a field may be added, with a default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Correction {
    pub id: u64,
    /// The item's key as the queue shows it. `None` if the correction is for every record that has the value.
    pub key: Option<String>,
    /// The values of that key, before any correction that is for this item alone.
    pub key_values: Vec<Option<String>>,
    /// Empty if the job has no locales.
    pub locale: String,
    /// The job's field, or the source's path if only expressions read the value.
    pub field: String,
    /// What the source calls the field.
    pub column: String,
    pub was: SentValue,
    pub value: String,
    pub spelling: Spelling,
    pub reason: String,
    pub by: String,
    pub at: Timestamp,
    /// The run in which the source sent another value. The correction has not applied since.
    pub lapsed_by: Option<u64>,
}

/// A value that the source sent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SentValue {
    /// Shortened if it is long. `None` if the record lacked the field.
    pub shown: Option<String>,
    /// Stands for the whole value.
    pub digest: String,
}

impl SentValue {
    pub fn new(text: Option<&str>) -> Self {
        let shown = text.map(|text| shorten(text, LONGEST_SHOWN).into_owned());
        Self { shown, digest: text.map(|text| Id::of(text).to_string()).unwrap_or_default() }
    }

    /// The [`Id`] of the whole value. `None` if the record lacked the field.
    pub fn id(&self) -> Option<Id> {
        u128::from_str_radix(&self.digest, 16).ok().map(|id| Id::from_bytes(id.to_be_bytes()))
    }
}

impl std::fmt::Display for SentValue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.shown.as_deref() {
            None => f.write_str("a missing value"),
            Some("") => f.write_str("an empty value"),
            Some(text) => write!(f, "{text:?}"),
        }
    }
}

/// How a correction's value is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spelling {
    /// As the source writes its values.
    #[default]
    Source,
    /// As a spreadsheet's number, to which no separators apply.
    Number,
    /// As an ISO date or time, to which a field's `formats` do not apply.
    Date,
}

impl Correction {
    pub fn key_row(&self) -> RowBuf {
        self.key_values.iter().map(|value| value.as_deref().map_or(Cell::Null, Cell::Value)).collect()
    }

    /// Two corrections of one value of one record cannot both hold, so the later replaces the earlier.
    fn place(&self) -> Result<[u8; 16]> {
        let place = (&self.key_values, self.key.is_some(), &self.locale, &self.field, &self.was.digest);
        Ok(Id::of(to_document(&place)?).to_bytes())
    }

    fn audit(&self, db: &mut dyn Database, by: &str, action: &str, detail: String) -> Result<()> {
        match &self.key {
            Some(key) => audit::add_about(db, by, action, key, detail),
            None => audit::add(db, by, action, detail),
        }
    }
}

/// `PRICE of 17 (de): "12.50" in place of "ask"`.
impl std::fmt::Display for Correction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.key {
            None => write!(f, "{} of every record", self.column)?,
            Some(key) if self.locale.is_empty() => write!(f, "{} of {key}", self.column)?,
            Some(key) => write!(f, "{} of {key} ({})", self.column, self.locale)?,
        }
        write!(f, ": {:?} in place of {}", shorten(&self.value, LONGEST_SHOWN), self.was)
    }
}

const COLUMNS: &str = "id, lapsed_by, document";

fn read(row: &[Value<'_>]) -> Result<Correction> {
    let lapsed_by = Some(row[1].number()?).filter(|&run| run > 0);
    Ok(Correction { id: row[0].number()?, lapsed_by, ..row[2].document()? })
}

impl Ledger {
    /// Oldest first, with those that have lapsed and are not pruned yet.
    pub fn corrections(&self) -> Result<Vec<Correction>> {
        self.database().rows(&format!("SELECT {COLUMNS} FROM corrections ORDER BY id"), &[], read)
    }

    /// Stores all or none, and fills in each one's id, reason, author and time.
    pub fn add_corrections(&self, corrections: &mut [Correction], reason: &str, by: &str) -> Result<()> {
        let (reason, at) = (checked_reason(reason)?, Timestamp::now());
        self.write(Durability::Now, |db| {
            // The audit trail is never pruned and gains an entry with each, so that no id is given out twice.
            let last = db.number("SELECT max(id) FROM deeds", &[])?;
            for (correction, id) in corrections.iter_mut().zip(last + 1..) {
                *correction = Correction { id, reason: reason.to_owned(), by: by.to_owned(), at, ..correction.clone() };
                let place = correction.place()?;
                db.queue("DELETE FROM corrections WHERE place = ?1", values![&place[..]])?;
                let sql = "INSERT INTO corrections VALUES (?1, ?2, NULL, ?3)";
                db.queue(sql, values![id, &place[..], &to_document(correction)?])?;
                correction.audit(db, by, "correct", format!("Corrected {correction}: “{reason}”"))?;
            }
            check_room(db)
        })
    }

    /// Returns how many of them were still there.
    pub fn remove_corrections(&self, ids: &[u64], by: &str) -> Result<u64> {
        self.write(Durability::Now, |db| {
            let (sql, mut removed) = (format!("SELECT {COLUMNS} FROM corrections WHERE id = ?1"), 0);
            for &id in ids {
                let Some(correction) = db.rows(&sql, values![id], read)?.pop() else { continue };
                db.queue("DELETE FROM corrections WHERE id = ?1", values![id])?;
                correction.audit(db, by, "uncorrect", format!("Removed the correction of {correction}"))?;
                removed += 1;
            }
            Ok(removed)
        })
    }

    /// Ends the corrections whose values the source no longer sent in a run.
    pub fn lapse_corrections(&self, ids: &[u64], run: u64) -> Result<()> {
        let sql = "UPDATE corrections SET lapsed_by = ?2 WHERE id = ?1 AND lapsed_by IS NULL";
        self.write(Durability::Later, |db| ids.iter().try_for_each(|&id| db.queue(sql, values![id, run])))
    }

    /// Changes whenever a correction is made or removed, or a key is forgotten or allowed. Empty while there are none.
    pub fn overrides_digest(&self) -> Result<String> {
        let sql = "SELECT id FROM corrections UNION ALL SELECT id FROM forgotten_keys ORDER BY 1";
        let ids = self.database().rows(sql, &[], |row| row[0].number().map(u64::to_le_bytes))?;
        Ok(if ids.is_empty() { String::new() } else { Id::of(ids.concat()).to_string() })
    }
}

fn check_room(db: &mut dyn Database) -> Result<()> {
    let sql = "SELECT count(*), CAST(sum(length(document)) AS BIGINT) FROM corrections WHERE lapsed_by IS NULL";
    let totals = db.rows(sql, &[], |row| Ok((row[0].number()?, row[1].number()?)))?;
    if totals.iter().all(|&(count, bytes)| count <= MOST.0 && bytes <= MOST.1) {
        return Ok(());
    }
    let message = format!("a job may have {} corrections, of {} MB in all", grouped(MOST.0), MOST.1 >> 20);
    Err(Error::usage(message).with_hint("Correct a bad value everywhere at once, or mend the records at the source"))
}

/// Deletes an item's corrections, but for those of the `kept_fields`, and gives their number.
pub(crate) fn erase(db: &mut dyn Database, item: &ErasedItem, kept_fields: &[&str]) -> Result<u64> {
    let mut own = db.rows(&format!("SELECT {COLUMNS} FROM corrections"), &[], read)?;
    own.retain(|it| it.key.is_some() && item.has_key(&it.key_row().row()) && !kept_fields.contains(&it.field.as_str()));
    own.iter().try_for_each(|it| db.queue("DELETE FROM corrections WHERE id = ?1", values![it.id]))?;
    Ok(own.len() as u64)
}

/// Has the corrections that lapsed in a run apply again, as that run is undone.
pub(crate) fn take_back(db: &mut dyn Database, run: u64) -> Result<()> {
    db.queue("UPDATE corrections SET lapsed_by = NULL WHERE lapsed_by = ?1", values![run])
}
