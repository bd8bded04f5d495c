//! One job's schema: the ledger's tables, and `lease`, whose one row says who may write and where the parts are.

use std::sync::Arc;

use bydawn_core::{Error, Result};
use xxhash_rust::xxh3::xxh3_64;

use crate::lock_keys::LockKeys;
use crate::server::{Connection, Server, literal};

const LONGEST_NAME: usize = 63;

/// What the one row of `lease` says of a job.
pub(crate) struct Registration {
    pub keys: LockKeys,
    /// Where the job's last run kept the parts.
    pub parts: Option<String>,
}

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

    pub fn quoted(&self) -> String {
        format!("\"{}\"", self.name.replace('"', "\"\""))
    }

    pub fn connect(&self) -> Result<Connection> {
        self.server.connect(&self.quoted())
    }

    /// `None` for a job that has no state yet.
    ///
    /// This asks the catalogue first, since the search path would hide a schema that the role may not use.
    pub fn find(&self, connection: &mut Connection) -> Result<Option<Registration>> {
        if !connection.has_table(Some(&self.name), "lease")? {
            return Ok(None);
        }
        match connection.row(&format!("SELECT key, parts FROM {}.lease", self.quoted()))?.as_deref() {
            Some([Some(key), parts]) if let Ok(key) = key.parse() => {
                Ok(Some(Registration { keys: LockKeys(key), parts: parts.clone() }))
            }
            _ => Err(Error::lasting(format!("the table {}.lease has lost its row", self.quoted()))),
        }
    }

    /// Fails if the role lacks the right that [`create`](Self::create) needs.
    pub fn check_may_create(&self, connection: &mut Connection) -> Result<()> {
        let may_create = format!(
            "SELECT coalesce((SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = {}),
                             has_database_privilege(current_database(), 'CREATE'))",
            literal(&self.name)
        );
        if !connection.is_true(&may_create)? {
            return Err(Error::lasting(format!("the role may not create the tables of the schema {}", self.quoted())));
        }
        Ok(())
    }

    /// Creates the schema and `lease`. Several machines may try at once. An existing schema is used as it is.
    pub fn create(&self, connection: &mut Connection) -> Result<()> {
        let exists = format!("SELECT true FROM pg_namespace WHERE nspname = {}", literal(&self.name));
        let schema = match connection.is_true(&exists)? {
            true => String::new(),
            false => format!("CREATE SCHEMA IF NOT EXISTS {};", self.quoted()),
        };
        let lock = xxh3_64(self.name.as_bytes()) >> 1;
        let key = LockKeys::random().0;
        let table = self.quoted() + ".lease";
        // The lock has a transaction of its own, so that the next one sees what the lock's last holder made.
        connection.run(&format!(
            "BEGIN; SELECT pg_advisory_lock({lock}); COMMIT;
             BEGIN; {schema}
             CREATE TABLE IF NOT EXISTS {table} (
                 key BIGINT PRIMARY KEY, epoch BIGINT NOT NULL, expires TIMESTAMPTZ NOT NULL, stop TEXT, parts TEXT
             );
             INSERT INTO {table} SELECT {key}, 0, '-infinity' WHERE NOT EXISTS (SELECT FROM {table});
             COMMIT; SELECT pg_advisory_unlock({lock})"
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
