//! Destinations, runs and their parts.

use std::collections::BTreeMap;

use bydawn_core::Result;

use super::database::{Database, Durability, values};
use super::finding::QueueChanges;
use super::run::{PartRecord, Run};
use super::{Ledger, findings, to_document};

/// One target system, and so one line of hashes, errors and undo data.
#[derive(Clone, Debug)]
pub(crate) struct Destination {
    pub id: u64,
    pub identity: String,
    /// By write, the last delivery that no longer counts because its table vanished.
    pub forgotten: BTreeMap<String, u64>,
}

impl Ledger {
    /// The known destination, or a new one that is not stored yet.
    pub(crate) fn destination(&self, identity: &str) -> Result<Destination> {
        let mut db = self.database();
        let sql = "SELECT id, forgotten FROM destinations WHERE identity = ?1";
        let (id, forgotten) =
            match db.rows(sql, values![identity], |row| Ok((row[0].number()?, row[1].document()?)))?.pop() {
                Some(known) => known,
                None => (db.number("SELECT max(id) FROM destinations", &[])? + 1, BTreeMap::new()),
            };
        Ok(Destination { id, identity: identity.to_owned(), forgotten })
    }

    /// The number under which the ledger knows the job's present target.
    pub fn destination_of(&self, job: &crate::Job) -> Result<u64> {
        Ok(self.destination(&job.target.identity())?.id)
    }

    /// Which target system a run went to.
    pub fn identity_of(&self, run: &Run) -> Result<String> {
        let sql = "SELECT identity FROM destinations WHERE id = ?1";
        Ok(self.database().rows(sql, values![run.destination], |row| Ok(row[0].text()?.to_owned()))?.concat())
    }

    pub(crate) fn save_destination(&self, destination: &Destination) -> Result<()> {
        let sql = "INSERT INTO destinations VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE SET forgotten = ?3";
        let forgotten = to_document(&destination.forgotten)?;
        self.write(Durability::Now, |db| db.execute(sql, values![destination.id, &destination.identity, &forgotten]))
            .map(drop)
    }

    /// The latest run, whatever its destination.
    pub fn latest_run(&self) -> Result<Option<Run>> {
        let sql = "SELECT document FROM runs ORDER BY id DESC LIMIT 1";
        Ok(self.database().rows(sql, &[], |row| row[0].document())?.pop())
    }

    pub fn run(&self, id: u64) -> Result<Option<Run>> {
        Ok(self.database().rows("SELECT document FROM runs WHERE id = ?1", values![id], |row| row[0].document())?.pop())
    }

    /// At most so many of a destination's runs before the run `before`, newest first.
    pub fn runs(&self, destination: u64, before: u64, at_most: u64) -> Result<Vec<Run>> {
        let sql = "SELECT document FROM runs WHERE destination = ?1 AND id < ?2 ORDER BY id DESC LIMIT ?3";
        self.database().rows(sql, values![destination, before, at_most], |row| row[0].document())
    }

    /// A destination's newest run that passes the test.
    pub fn find_run(&self, destination: u64, test: impl Fn(&Run) -> bool) -> Result<Option<Run>> {
        let mut before = u64::MAX;
        loop {
            let runs = self.runs(destination, before, 16)?;
            let Some(oldest) = runs.last() else { return Ok(None) };
            before = oldest.id;
            if let Some(run) = runs.into_iter().find(&test) {
                return Ok(Some(run));
            }
        }
    }

    pub fn parts(&self, run: u64) -> Result<Vec<PartRecord>> {
        let sql = "SELECT document FROM parts WHERE run = ?1 ORDER BY number";
        self.database().rows(sql, values![run], |row| row[0].document())
    }

    /// Stores a run's counts and position together with the errors and parts that they cover.
    pub(crate) fn commit(
        &self,
        run: &Run,
        parts: &[PartRecord],
        queue: &QueueChanges,
        durability: Durability,
    ) -> Result<()> {
        self.write(durability, |db| {
            save_run(db, run)?;
            for part in parts {
                let sql = "INSERT INTO parts VALUES (?1, ?2, ?3, ?4)
                    ON CONFLICT (run, number) DO UPDATE SET file = ?3, document = ?4";
                db.execute(sql, values![run.id, part.number, part.stored_as.as_ref(), &to_document(part)?])?;
            }
            findings::apply(db, run, queue)
        })
    }
}

pub(super) fn save_run(db: &mut dyn Database, run: &Run) -> Result<()> {
    let sql = "INSERT INTO runs VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE SET document = ?3";
    db.execute(sql, values![run.id, run.destination, &to_document(run)?]).map(drop)
}
