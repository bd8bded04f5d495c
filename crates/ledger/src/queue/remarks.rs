//! The notes and owners that people give to findings.

use bydawn_core::Result;

use super::blocked::BlockedList;
use super::finding::{Finding, Remark};
use crate::database::{Durability, to_document, values};
use crate::id::Id;
use crate::ledger::Ledger;

impl Ledger {
    /// Sets the remark on a run's [entry](Finding::entry), and gives the entry's key. `None` if there is no such entry.
    pub fn set_remark(&self, run: u64, entry: u128, remark: &Remark) -> Result<Option<String>> {
        let Some(destination) = self.run(run)?.map(|run| run.destination) else { return Ok(None) };
        let record = entry.to_be_bytes();
        let sql = "SELECT key, first_seen FROM findings WHERE destination = ?1 AND record = ?3
            AND (run = ?2 OR (run < ?2 AND (closed_by IS NULL OR closed_by > ?2))) ORDER BY id";
        let found = self
            .database()
            .rows(sql, values![destination, run, &record[..]], |row| Ok((row[0].text()?.to_owned(), row[1].day()?)));
        let mut found = found?.pop();
        let lists = BlockedList::select(self.database().as_mut(), destination, &format!("run = {run}"))?;
        if let Some(list) = lists.first().filter(|_| found.is_none()) {
            list.rows(self, 0, |row| {
                if row.id() == Id::from_bytes(record) {
                    found = Some((Finding::shown_key(&row.item_key.to_string()), list.streak.first_seen));
                }
                Ok(found.is_none())
            })?;
        }
        let Some((key, first_seen)) = found else { return Ok(None) };
        let sql = "INSERT INTO remarks VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT (destination, record) DO UPDATE SET first_seen = ?3, owner = ?4, document = ?5";
        let document = to_document(remark)?;
        let row = values![destination, &record[..], first_seen, &remark.owner, &document];
        self.write(Durability::Now, |db| db.execute(sql, row))?;
        Ok(Some(key))
    }

    /// Everyone whom a remark names as an owner.
    pub fn owners(&self, destination: u64) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT owner FROM remarks WHERE destination = ?1 AND owner <> '' ORDER BY owner";
        self.database().rows(sql, values![destination], |row| Ok(row[0].text()?.to_owned()))
    }
}
