//! The notes and owners that people give to findings.

use bydawn_core::{Result, counted};
use jiff::Timestamp;
use jiff::civil::Date;

use super::blocked::BlockedList;
use super::finding::{Finding, FindingKind, Remark};
use super::select::FindingQuery;
use crate::audit;
use crate::database::{Database, Durability, to_document, values};
use crate::day::Day;
use crate::encoding::{Decoder, damaged};
use crate::id::Id;
use crate::ledger::Ledger;

/// What a person has changed. What is `None` stays as it is, since someone else may have changed it meanwhile.
#[derive(Clone, Debug, Default)]
pub struct RemarkEdit {
    pub owner: Option<String>,
    pub note: Option<String>,
}

impl RemarkEdit {
    fn apply(&self, db: &mut dyn Database, destination: u64, (record, first_seen): (Id, Date), by: &str) -> Result<()> {
        let record = record.to_bytes();
        let sql = "SELECT document FROM remarks WHERE destination = ?1 AND record = ?2 AND first_seen = ?3";
        let stored = db.rows(sql, values![destination, &record[..], first_seen], |row| row[0].document())?.pop();
        let mut remark: Remark = stored.unwrap_or_default();
        if let Some(owner) = self.owner.as_ref().filter(|owner| **owner != remark.owner) {
            remark = Remark { owner: owner.clone(), owner_by: by.to_owned(), owner_at: Timestamp::now(), ..remark };
        }
        if let Some(note) = self.note.as_ref().filter(|note| **note != remark.note) {
            remark = Remark { note: note.clone(), by: by.to_owned(), at: Timestamp::now(), ..remark };
        }
        let sql = "INSERT INTO remarks VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT (destination, record) DO UPDATE SET first_seen = ?3, owner = ?4, document = ?5";
        db.queue(sql, values![destination, &record[..], first_seen, &remark.owner, &to_document(&remark)?])
    }
}

fn assignment_in_words(what: &str, owner: &str) -> String {
    if owner.is_empty() { format!("Took the owner off {what}") } else { format!("Assigned {what} to {owner}") }
}

impl Ledger {
    /// Changes the remark on a run's [entry](Finding::entry), and gives the entry's key. `None` if there is no such entry.
    pub fn set_remark(&self, run: u64, entry: u128, edit: &RemarkEdit, by: &str) -> Result<Option<String>> {
        let Some(destination) = self.run(run)?.map(|run| run.destination) else { return Ok(None) };
        let record = Id::from_bytes(entry.to_be_bytes());
        let Some((key, first_seen)) = self.find_entry(destination, run, record)? else { return Ok(None) };
        self.write(Durability::Now, |db| {
            let successors = successors(db, destination, (record, first_seen), &key)?;
            for record in successors.into_iter().chain([record]) {
                edit.apply(db, destination, (record, first_seen), by)?;
            }
            let assigned = edit.owner.as_ref().map(|owner| assignment_in_words(&key, owner));
            let noted = edit.note.as_ref().map(|note| format!("Noted on {key}: “{note}”"));
            assigned.into_iter().chain(noted).try_for_each(|detail| audit::add_about(db, by, "note", &key, detail))
        })?;
        Ok(Some(key))
    }

    /// Gives every finding that matches an owner, or with an empty one takes it off. Returns how many those are.
    pub fn assign(&self, query: &FindingQuery<'_>, owner: &str, by: &str) -> Result<u64> {
        // Twenty bytes for each, so that even a million of them take little memory.
        let (mut chosen, mut count) = (Vec::new(), 0);
        self.findings(query, |finding| {
            chosen.extend(finding.record.to_bytes());
            chosen.extend(Day::from(finding.first_seen).0.to_le_bytes());
            count += 1;
            Ok(())
        })?;
        let edit = RemarkEdit { owner: Some(owner.to_owned()), note: None };
        self.write(Durability::Now, |db| {
            let mut chosen = Decoder(&chosen);
            while !chosen.is_empty() {
                let record = Id::from_bytes(chosen.array()?);
                let first_seen = Day(u32::from_le_bytes(chosen.array()?)).date();
                edit.apply(db, query.destination, (record, first_seen), by)?;
            }
            audit::add(db, by, "assign", assignment_in_words(&counted(count, "record"), owner))
        })?;
        Ok(count)
    }

    /// The key of the entry or blocked row that a run found for a record, and the first night of its streak.
    fn find_entry(&self, destination: u64, run: u64, record: Id) -> Result<Option<(String, Date)>> {
        let sql = "SELECT key, first_seen FROM findings WHERE destination = ?1 AND record = ?3
            AND (run = ?2 OR (run < ?2 AND (closed_by IS NULL OR closed_by > ?2))) ORDER BY id";
        let found = self.database().rows(sql, values![destination, run, &record.to_bytes()[..]], |row| {
            Ok((row[0].text()?.to_owned(), row[1].day()?))
        });
        let mut found = found?.pop();
        let lists = BlockedList::select(self.database().as_mut(), destination, &format!("run = {run}"))?;
        if let Some(list) = lists.first().filter(|_| found.is_none()) {
            list.rows(self, 0, |row| {
                if row.id() == record {
                    found = Some((Finding::shown_key(&row.item_key.to_string()), list.streak.first_seen));
                }
                Ok(found.is_none())
            })?;
        }
        Ok(found)
    }

    /// Everyone whom a remark names as an owner.
    pub fn owners(&self, destination: u64) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT owner FROM remarks WHERE destination = ?1 AND owner <> '' ORDER BY owner";
        self.database().rows(sql, values![destination], |row| Ok(row[0].text()?.to_owned()))
    }
}

/// If a run has replaced a record's error since someone looked at it: the records of the item's errors that follow it.
fn successors(db: &mut dyn Database, destination: u64, (record, first_seen): (Id, Date), key: &str) -> Result<Vec<Id>> {
    let sql = format!(
        "SELECT DISTINCT record FROM findings
         WHERE destination = ?1 AND closed_by IS NULL AND kind IN ({}) AND key = ?2 AND key <> '' AND first_seen = ?3",
        FindingKind::list(FindingKind::ERRORS)
    );
    let open = db.rows(&sql, values![destination, key, first_seen], |row| row[0].id().ok_or_else(damaged))?;
    let sql = "SELECT count(*) FROM findings WHERE destination = ?1 AND closed_by IS NULL AND key = ?2 AND record = ?3";
    let is_open = db.number(sql, values![destination, key, &record.to_bytes()[..]])? > 0;
    Ok(if is_open { Vec::new() } else { open })
}
