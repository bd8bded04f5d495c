//! An open file as a [`Session`].

use bydawn_core::{Context, Kind, Problem, Result, Row, Rows};

use super::file::File;
use super::{catalog, read, time_keys, write};
use crate::binding::Binding;
use crate::field::Field;
use crate::matches::Matches;
use crate::name::TableName;
use crate::schema::{Table, TableColumn};
use crate::script::{Item, Script, Step};
use crate::session::{Access, Described, Fault, Search, Session};
use crate::time_spelling::TimeSpelling;

impl Session for File {
    fn watch(&mut self, cx: &Context) -> Result<()> {
        self.lease.clone_from(&cx.lease);
        self.watch_stop(&cx.stop)
    }

    fn evict(&mut self, _: i64) -> Result<()> {
        self.begin(Access::Write)?;
        Ok(self.run("ROLLBACK")?)
    }

    fn describe(&mut self, name: &TableName) -> Result<Described> {
        self.check(catalog::describe(&self.db, name))
    }

    fn time_spellings(&mut self, table: &Table, column: &TableColumn, kind: Kind) -> Result<Vec<TimeSpelling>> {
        time_keys::other_spellings(self, table, column, kind)
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        self.run(if access == Access::Write { "BEGIN IMMEDIATE" } else { "BEGIN" })?;
        self.lease.as_ref().filter(|_| access == Access::Write).map_or(Ok(()), |lease| lease.confirm())
    }

    fn run(&mut self, sql: &str) -> Result<(), Fault> {
        self.execute(sql)
    }

    fn fetch(&mut self, search: &Search<'_>, keys: &[Row<'_>], room: usize) -> Result<Matches> {
        self.check(read::fetch(&self.db, search, keys, room))
    }

    fn page(&mut self, binding: &Binding, fields: &[Field], after: Option<Row<'_>>, limit: usize) -> Result<Rows> {
        self.check(read::page(&self.db, binding, fields, after, limit))
    }

    fn attempt(&mut self, script: &Script<'_>, steps: &[&Step<'_>]) -> Result<bool> {
        write::Writer::new(self, script)?.attempt(steps)
    }

    fn isolate(&mut self, script: &Script<'_>, items: &[Item<'_>]) -> Result<Vec<(usize, Problem)>> {
        write::Writer::new(self, script)?.isolate(items)
    }
}
