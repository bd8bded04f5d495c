//! A connection as a [`Session`]: its transactions and its locks.

use bydawn_core::target::ServerFacts;
use bydawn_core::{Context, Error, Problem, Result, Row, Rows, StopGrace};

use super::link::Link;
use super::{catalog, read, write};
use crate::binding::Binding;
use crate::field::Field;
use crate::matches::Matches;
use crate::name::TableName;
use crate::script::{Item, Script, Step};
use crate::session::{Access, Described, Fault, Search, Session};

/// Named locks cannot be shared, so a lease has several, and each transaction that writes under it takes a free one.
fn lease_locks(key: i64) -> impl Iterator<Item = String> {
    (0..8).map(move |n| format!("bydawn.{key}.{n}"))
}

impl Link {
    fn take_lease_lock(&mut self, key: i64) -> Result<()> {
        for name in lease_locks(key) {
            if self.value(&format!("SELECT GET_LOCK('{name}', 0)"))? == "1" {
                self.lease_lock = Some(name);
                return Ok(());
            }
        }
        Err(still_writing())
    }
}

fn still_writing() -> Error {
    Error::passing("transactions of an earlier run of this job are still open in MySQL")
}

impl Session for Link {
    fn watch(&mut self, cx: &Context) -> Result<()> {
        self.connection.set_stop(StopGrace::new(&cx.stop));
        self.lease.clone_from(&cx.lease);
        Ok(())
    }

    /// The server frees a connection's named locks only after it has rolled back its transaction.
    fn evict(&mut self, key: i64) -> Result<()> {
        let seconds = self.shared.timeouts.lock_seconds();
        for name in lease_locks(key) {
            self.connection.end_holder(&name)?;
            if self.value(&format!("SELECT GET_LOCK('{name}', {seconds}); DO RELEASE_LOCK('{name}')"))? != "1" {
                return Err(still_writing());
            }
        }
        Ok(())
    }

    fn server(&mut self) -> Result<ServerFacts> {
        catalog::server(self)
    }

    fn describe(&mut self, name: &TableName) -> Result<Described> {
        catalog::describe(self, name)
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        if access == Access::Read {
            return Ok(self.execute("START TRANSACTION READ ONLY")?);
        }
        self.execute("START TRANSACTION READ WRITE")?;
        let Some(lease) = self.lease.clone() else { return Ok(()) };
        self.take_lease_lock(lease.key())?;
        lease.confirm()
    }

    fn run(&mut self, sql: &str) -> Result<(), Fault> {
        match self.lease_lock.take_if(|_| matches!(sql, "COMMIT" | "ROLLBACK")) {
            Some(name) => self.execute(&format!("{sql}; DO RELEASE_LOCK('{name}')")),
            None => self.execute(sql),
        }
    }

    fn fetch(&mut self, search: &Search<'_>, keys: &[Row<'_>], room: usize) -> Result<Matches> {
        read::fetch(self, search, keys, room)
    }

    fn page(&mut self, binding: &Binding, fields: &[Field], after: Option<Row<'_>>, limit: usize) -> Result<Rows> {
        read::page(self, binding, fields, after, limit)
    }

    fn attempt(&mut self, script: &Script<'_>, steps: &[&Step<'_>]) -> Result<bool> {
        Ok(write::whole(self, script, steps)?.is_none())
    }

    fn isolate(&mut self, script: &Script<'_>, items: &[Item<'_>]) -> Result<Vec<(usize, Problem)>> {
        write::isolate(self, script, items)
    }

    fn respell(&mut self, field: &Field, values: Vec<String>) -> Result<Vec<String>> {
        read::respell(self, field, values)
    }
}
