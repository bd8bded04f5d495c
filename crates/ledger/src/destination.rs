//! Destinations: the target systems that a job has written to. Each has a log, an index and a queue of its own.

use std::collections::{BTreeMap, BTreeSet};

use bydawn_core::Result;
use serde::{Deserialize, Serialize};

use crate::database::{Durability, Value, to_document, values};
use crate::keys::KeyRules;
use crate::ledger::Ledger;

/// Stored as JSON: a field may be added, with a default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Destination {
    pub id: u64,
    pub identity: String,
    /// As the target stated them in the latest run.
    pub key_rules: KeyRules,
    /// By write, the last delivery that no longer counts because its table vanished.
    pub forgotten: BTreeMap<String, u64>,
    /// The writes whose table vanished under a feed of changes, and has not been filled again to the last row.
    pub refilling: BTreeSet<String>,
    /// The last run whose deliveries have been thinned.
    pub thinned_through: u64,
}

fn read(row: &[Value<'_>]) -> Result<Destination> {
    Ok(Destination { id: row[0].number()?, identity: row[1].text()?.to_owned(), ..row[2].document()? })
}

impl Ledger {
    /// The known destination, or a new one that is not stored yet.
    pub fn destination(&self, identity: &str) -> Result<Destination> {
        let known = self.destinations()?;
        let id = known.iter().map(|it| it.id).max().unwrap_or(0) + 1;
        let found = known.into_iter().find(|it| it.identity == identity);
        Ok(found.unwrap_or_else(|| Destination { id, identity: identity.to_owned(), ..Destination::default() }))
    }

    /// The destination that a run went to.
    pub fn destination_by_id(&self, id: u64) -> Result<Destination> {
        Ok(self.destinations()?.into_iter().find(|it| it.id == id).unwrap_or_default())
    }

    pub fn destinations(&self) -> Result<Vec<Destination>> {
        self.database().rows("SELECT id, identity, document FROM destinations ORDER BY id", &[], read)
    }

    pub fn save_destination(&self, destination: &Destination) -> Result<()> {
        if self.destinations()?.contains(destination) {
            return Ok(());
        }
        let sql = "INSERT INTO destinations VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE SET document = ?3";
        let document = to_document(destination)?;
        self.write(Durability::Now, |db| db.execute(sql, values![destination.id, &destination.identity, &document]))?;
        Ok(())
    }
}
