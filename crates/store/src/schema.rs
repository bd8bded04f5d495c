//! One job's schema: the ledger's tables, and `lease`, whose one row says who may write and where the parts are.

use std::sync::Arc;

use bydawn_core::{Error, Result};
use bydawn_engine::State;
use xxhash_rust::xxh3::xxh3_64;

use crate::Access;
use crate::ledger::PostgresLedger;
use crate::locks::{Keys, SharedLocks};
use crate::parts::JobParts;
use crate::server::{Connection, Server, literal};

const LONGEST_NAME: usize = 63;

/// The job's keys, and where its last run kept the parts.
type Found = (Keys, Option<String>);

#[derive(Clone)]
pub(crate) struct Schema {
    pub server: Arc<Server>,
    pub job: String,
    name: String,
}

/// PostgreSQL would cut a long name, and two jobs might then share it.
fn name_for(job: &str) -> String {
    let name = format!("bydawn_{job}");
    if name.len() <= LONGEST_NAME {
        return name;
    }
    format!("{}_{:016x}", &name[..name.floor_char_boundary(LONGEST_NAME - 17)], xxh3_64(job.as_bytes()))
}

impl Schema {
    pub fn of(server: Arc<Server>, job: &str) -> Self {
        Self { server, job: job.to_owned(), name: name_for(job) }
    }

    fn quoted(&self) -> String {
        format!("\"{}\"", self.name.replace('"', "\"\""))
    }

    pub fn connect(&self) -> Result<Connection> {
        self.server.connect(&self.quoted())
    }

    pub fn open(self, access: Access) -> Result<State> {
        let mut connection = self.connect()?;
        let mut found = self.find(&mut connection)?;
        let chosen = self.server.shelves.chosen.clone();
        if access == Access::Write {
            self.place(found.as_ref())?;
        }
        if found.is_none() && access != Access::Read {
            self.create(&mut connection)?;
            found = self.find(&mut connection)?;
        }
        let keys = found.as_ref().map(|(keys, _)| *keys);
        self.check_change(&mut connection, found.as_ref())?;
        let recorded = found.and_then(|(_, parts)| parts);
        let mut locks = SharedLocks::new(self.clone(), keys);
        if let Some(keys) = keys.filter(|_| access == Access::Write) {
            locks.take_lease(keys, &mut connection)?;
            if let Some(chosen) = chosen.as_ref().filter(|chosen| recorded.as_ref() != Some(*chosen)) {
                connection.run(&format!("UPDATE lease SET parts = {}", literal(chosen)))?;
            }
        }
        let ledger = keys.map(|keys| Box::new(PostgresLedger::new(connection, keys)) as _);
        let shelf = self.shelf(keys);
        let parts = JobParts { server: self.server, place: chosen.or(recorded), shelf };
        State::assemble(ledger, Arc::new(parts), Arc::new(locks))
    }

    pub fn check(self) -> Result<String> {
        let mut connection = self.connect()?;
        let found = self.find(&mut connection)?;
        let may_create = format!(
            "SELECT coalesce((SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = {}),
                             has_database_privilege(current_database(), 'CREATE'))",
            literal(&self.name)
        );
        if found.is_none() && !connection.is_true(&may_create)? {
            return Err(Error::lasting(format!("the role may not create the tables of the schema {}", self.quoted())));
        }
        self.check_change(&mut connection, found.as_ref())?;
        let place = self.place(found.as_ref())?;
        self.server.shelves.vault(&place, &self.shelf(found.map(|(keys, _)| keys)))?.names()?;
        Ok(place)
    }

    fn shelf(&self, keys: Option<Keys>) -> String {
        format!("{}/{:016x}", self.job, keys.map_or(0, |keys| keys.0))
    }

    fn place(&self, found: Option<&Found>) -> Result<String> {
        self.server.shelves.chosen.clone().or_else(|| found?.1.clone()).ok_or_else(|| {
            Error::usage(format!("the shared state of `{}` has no place for retained parts", self.job)).with_hint(
                "Name one with --parts s3://bucket/prefix, or --parts FOLDER for a folder that every machine has",
            )
        })
    }

    /// A ledger that a move has left behind no longer needs its parts.
    fn check_change(&self, connection: &mut Connection, found: Option<&Found>) -> Result<()> {
        match (found, &self.server.shelves.chosen) {
            (Some((keys, Some(old))), Some(new))
                if old != new && connection.is_true("SELECT to_regclass('moved') IS NULL")? =>
            {
                self.server.shelves.check_change(&self.job, &self.shelf(Some(*keys)), old, new)
            }
            _ => Ok(()),
        }
    }

    /// Asks the catalogue first, since the search path would hide a schema that the role may not use.
    fn find(&self, connection: &mut Connection) -> Result<Option<Found>> {
        if !connection.has_table(Some(&self.name), "lease")? {
            return Ok(None);
        }
        match connection.row(&format!("SELECT key, parts FROM {}.lease", self.quoted()))?.as_deref() {
            Some([Some(key), parts]) if let Ok(key) = key.parse() => Ok(Some((Keys(key), parts.clone()))),
            _ => Err(Error::lasting(format!("the table {}.lease has lost its row", self.quoted()))),
        }
    }

    /// Several machines may try at once. A schema that an administrator has made is used as it is.
    fn create(&self, connection: &mut Connection) -> Result<()> {
        let exists = format!("SELECT true FROM pg_namespace WHERE nspname = {}", literal(&self.name));
        let schema = match connection.is_true(&exists)? {
            true => String::new(),
            false => format!("CREATE SCHEMA IF NOT EXISTS {};", self.quoted()),
        };
        let (turn, key, table) = (xxh3_64(self.name.as_bytes()) >> 1, Keys::random().0, self.quoted() + ".lease");
        // The lock has a transaction of its own, so that the next one sees what the lock's last holder made.
        connection.run(&format!(
            "BEGIN; SELECT pg_advisory_lock({turn}); COMMIT;
             BEGIN; {schema}
             CREATE TABLE IF NOT EXISTS {table} (
                 key BIGINT PRIMARY KEY, epoch BIGINT NOT NULL, expires TIMESTAMPTZ NOT NULL, stop TEXT, parts TEXT
             );
             INSERT INTO {table} SELECT {key}, 0, '-infinity' WHERE NOT EXISTS (SELECT FROM {table});
             COMMIT; SELECT pg_advisory_unlock({turn})"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_that_begin_alike_get_schemas_of_their_own() {
        assert_eq!(name_for("Products EU"), "bydawn_Products EU");
        let [a, b] = ["a", "b"].map(|end| name_for(&("é".repeat(40) + end)));
        assert!(a != b && a.len() <= LONGEST_NAME, "{a} {b}");
    }
}
