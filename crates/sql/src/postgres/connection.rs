//! A connection as a [`Session`]: its transactions and its locks.

use bydawn_core::target::ServerFacts;
use bydawn_core::{Context, Problem, Result, Row, Rows, StopGrace};

use super::link::Link;
use super::{bulk, catalog, isolate, read, sequence};
use crate::binding::Binding;
use crate::field::Field;
use crate::matches::Matches;
use crate::name::TableName;
use crate::schema::Sequence;
use crate::script::{Item, Script, Step};
use crate::session::{Access, Described, Fault, Search, Session};

/// All local to the transaction, so they are safe behind a pooler. The time zone is left alone, since the table's own
/// defaults and triggers depend on it. The planner's settings keep a large batch on the key's index.
const SETTINGS: &str = "
    SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = 3; SET LOCAL jit = off; SET LOCAL random_page_cost = 1.1;
    SET LOCAL bytea_output = hex; SET LOCAL IntervalStyle = postgres; SET LOCAL array_nulls = on;
    SET CONSTRAINTS ALL DEFERRED;
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";

impl Session for Link {
    fn watch(&mut self, cx: &Context) -> Result<()> {
        self.connection.set_stop(StopGrace::new(&cx.stop));
        self.lease.clone_from(&cx.lease);
        Ok(())
    }

    fn evict(&mut self, key: i64) -> Result<()> {
        self.connection.end_holders(key, "true")?;
        let wait = format!(
            "BEGIN; SET LOCAL lock_timeout = {}; SELECT pg_advisory_xact_lock({key}); COMMIT",
            self.timeouts.lock_millis()
        );
        Ok(self.execute(&wait)?)
    }

    fn server(&mut self) -> Result<ServerFacts> {
        catalog::server(self)
    }

    fn describe(&mut self, name: &TableName) -> Result<Described> {
        catalog::describe(self, name)
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        let lease = self.lease.as_ref().filter(|_| access == Access::Write);
        let access = if access == Access::Write { "READ WRITE" } else { "READ ONLY" };
        let lock = self.timeouts.lock_millis();
        let begin =
            format!("BEGIN ISOLATION LEVEL READ COMMITTED {access}; SET LOCAL lock_timeout = {lock}; {SETTINGS}");
        let Some(lease) = lease else { return Ok(self.execute(&begin)?) };
        self.execute(&format!("{begin}; SELECT pg_advisory_xact_lock_shared({})", lease.key()))?;
        lease.confirm()
    }

    fn run(&mut self, sql: &str) -> Result<(), Fault> {
        self.execute(sql)
    }

    fn fetch(&mut self, search: &Search<'_>, keys: &[Row<'_>], room: usize) -> Result<Matches> {
        read::fetch(self, search, keys, room)
    }

    fn page(&mut self, binding: &Binding, fields: &[Field], after: Option<Row<'_>>, limit: usize) -> Result<Rows> {
        read::page(self, binding, fields, after, limit)
    }

    fn attempt(&mut self, script: &Script<'_>, steps: &[&Step<'_>]) -> Result<bool> {
        bulk::attempt(self, script, steps)
    }

    fn isolate(&mut self, script: &Script<'_>, items: &[Item<'_>]) -> Result<Vec<(usize, Problem)>> {
        isolate::isolate(self, script, items)
    }

    fn pass(&mut self, sequence: &Sequence, number: i64) -> Result<()> {
        sequence::pass(self, sequence, number)
    }

    fn respell(&mut self, field: &Field, values: Vec<String>) -> Result<Vec<String>> {
        read::respell(self, field, values)
    }
}
