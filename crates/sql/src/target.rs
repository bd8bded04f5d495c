//! The [`Target`] that all databases are behind: inspects and creates tables, and makes connections.

use std::sync::Arc;

use bydawn_core::settings::suggestion;
use bydawn_core::target::{Abilities, Address, Connection, Mode, Pace, Schema, ServerFacts, Target};
use bydawn_core::{Column, Context, Error, Kind, Result};
use parking_lot::Mutex;

use crate::binding::{Binding, Referenced, TableWrite};
use crate::connection::SqlConnection;
use crate::name::{Name, TableName, join, quote};
use crate::schema::Table;
use crate::session::{Access, Database, Described, Fault, Session};
use crate::{create, order, references, sequence};

/// What the batches that are under way may hold together.
const ROWS_IN_FLIGHT: usize = 8000;
const BYTES_IN_FLIGHT: usize = 2 << 20;

pub struct SqlTarget {
    database: Arc<dyn Database>,
    writes: Vec<TableWrite>,
    most_connections: usize,
    inspection: Mutex<Option<Inspection>>,
}

/// The tables as they were last seen.
struct Inspection {
    bindings: Arc<[Binding]>,
    server: ServerFacts,
    /// The session that saw them, until the first connection takes it over.
    session: Option<Box<dyn Session>>,
}

impl SqlTarget {
    /// More than one connection is used only if every table allows two writers.
    pub fn new(database: Arc<dyn Database>, writes: Vec<TableWrite>, most_connections: usize) -> Self {
        Self { database, writes, most_connections, inspection: Mutex::default() }
    }

    /// Connects afresh, since a file may have been replaced, and checks every write against its table.
    fn first_inspection(&self, cx: &Context) -> Result<Inspection> {
        self.writes.iter().try_for_each(|own| self.database.check_name(&own.table))?;
        let Some(mut session) = self.database.connect(&cx.stop, false)? else {
            let missing = |own| {
                let creator = self.creator_of(own).ok_or_else(|| self.database.no_file())?;
                Ok(Described::Missing { sql: quote(&creator.table.name.text), others: Vec::new() })
            };
            let tables = self.writes.iter().map(missing).collect::<Result<_>>()?;
            let missing = |name: &TableName| Ok(Described::Missing { sql: quote(&name.name.text), others: Vec::new() });
            return Ok(Inspection {
                bindings: self.bind(tables, missing)?,
                server: ServerFacts::default(),
                session: None,
            });
        };
        session.watch(cx)?;
        // From here on, no earlier holder of the lease can commit: its transaction has ended, and it can begin no other.
        if let Some(lease) = &cx.lease {
            lease.confirm()?;
            session.evict(lease.key())?;
        }
        self.inspect_with(session)
    }

    fn inspect_with(&self, mut session: Box<dyn Session>) -> Result<Inspection> {
        session.begin(Access::Read)?;
        let tables = self.writes.iter().map(|own| describe(session.as_mut(), own)).collect::<Result<_>>()?;
        let bindings = self.bind(tables, |name| session.describe(name))?;
        let server = session.server()?;
        session.run("ROLLBACK")?;
        Ok(Inspection { bindings, server, session: Some(session) })
    }

    /// The last inspection, or a new one if there is none.
    fn inspected<'a>(&self, cx: &Context, last: &'a mut Option<Inspection>) -> Result<&'a mut Inspection> {
        match last {
            Some(inspection) => Ok(inspection),
            None => Ok(last.insert(self.first_inspection(cx)?)),
        }
    }

    /// Fails with the misfits of all writes at once.
    fn bind(
        &self,
        tables: Vec<Described>,
        mut describe: impl FnMut(&TableName) -> Result<Described>,
    ) -> Result<Arc<[Binding]>> {
        let mut references = Vec::new();
        // The writes as their tables see them: with an id in place of each value that is resolved.
        let mut writes = self.writes.clone();
        for own in &mut writes {
            let bound = self.references_of(own, &mut describe)?;
            let write = &mut own.write;
            for (place, column) in write.key.iter_mut().chain(&mut write.values).enumerate() {
                column.kind =
                    bound.iter().find(|it| it.place == place).map_or(column.kind, |it| it.by_take.key[0].kind);
            }
            references.push(bound);
        }
        let mut bindings = Vec::new();
        let mut errors = Vec::new();
        for ((own, table), references) in writes.iter().zip(tables).zip(references) {
            let new_column = |name: &str, wanted: &Column| self.database.new_column(name, wanted);
            let table =
                self.present_or_designed(&own.table, table, &writes).map_err(|error| match self.creator_of(own) {
                    Some(_) => error,
                    None => error.with_hint("Create it, or set `create = true` on the write"),
                });
            match table.and_then(|(table, exists)| Binding::new(own, table, exists, references, new_column)) {
                Ok(binding) => bindings.push(binding),
                Err(error) => errors.push(error),
            }
        }
        // Writes that share a table may say the same about it.
        errors.dedup_by(|a, b| a.message() == b.message());
        if errors.len() > 1 {
            return Err(Error::lasting(join(errors.iter().map(Error::to_string), "\n")));
        }
        references::add_referrers(&mut bindings);
        errors.pop().map_or(Ok(bindings.into()), Err)
    }

    /// The first write that may create this write's table.
    fn creator_of<'a>(&'a self, own: &'a TableWrite) -> Option<&'a TableWrite> {
        own.sharers(&self.writes).find(|sharer| sharer.create)
    }

    fn references_of(
        &self,
        own: &TableWrite,
        describe: &mut impl FnMut(&TableName) -> Result<Described>,
    ) -> Result<Vec<Referenced>> {
        let mut bound = Vec::new();
        for reference in &own.write.references {
            let name = TableName::parse(&reference.table).map_err(Error::usage)?;
            self.database.check_name(&name)?;
            let table = self.present_or_designed(&name, describe(&name)?, &self.writes);
            let (table, exists) =
                table.map_err(|error| error.context(format_args!("`resolve.{}`", reference.column)))?;
            bound.push(references::bind(&own.write, reference, &table, exists)?);
        }
        Ok(bound)
    }

    /// The table as it is, or else as one of the `writes` will create it; and whether it is there.
    fn present_or_designed(&self, name: &TableName, table: Described, writes: &[TableWrite]) -> Result<(Table, bool)> {
        match (table, writes.iter().find(|own| own.create && own.table.same(name))) {
            (Described::Found(table), _) => Ok((table, true)),
            (Described::Missing { sql, .. }, Some(creator)) => {
                Ok((create::design(sql, creator, writes, self.database.as_ref())?, false))
            }
            (Described::Missing { others, .. }, None) => {
                let hint = suggestion(&name.name.text, others.iter().map(String::as_str));
                Err(Error::lasting(format!("{} has no table `{name}`{hint}", self.identity())))
            }
        }
    }

    fn pace(&self, bindings: &[Binding]) -> Pace {
        let side_by_side = bindings.iter().all(|binding| binding.table.allows_two_writers && binding.unique);
        let concurrency = if side_by_side { self.most_connections } else { 1 };
        Pace {
            batch_rows: ROWS_IN_FLIGHT / concurrency,
            batch_bytes: BYTES_IN_FLIGHT / concurrency,
            concurrency,
            calls_per_batch: 0,
            any_order: order::any_order(bindings),
        }
    }
}

/// The write's table, with the spellings of the dates and times that its key columns hold.
fn describe(session: &mut dyn Session, own: &TableWrite) -> Result<Described> {
    let mut described = session.describe(&own.table)?;
    let Described::Found(table) = &mut described else { return Ok(described) };
    for key in own.write.key.iter().filter(|key| matches!(key.kind, Kind::Date | Kind::Datetime)) {
        let found = Name::parse(&key.name).pick(table.columns.iter().enumerate(), |(_, column)| &column.name);
        if let Some((position, column)) = found {
            table.columns[position].time_spellings = session.time_spellings(table, column, key.kind)?;
        }
    }
    Ok(described)
}

impl Target for SqlTarget {
    fn identity(&self) -> String {
        self.address().name
    }

    fn address(&self) -> Address {
        self.database.address()
    }

    fn server(&self) -> ServerFacts {
        let last = self.inspection.lock();
        let Some(Inspection { bindings, server, .. }) = last.as_ref() else { return ServerFacts::default() };
        ServerFacts { tables: bindings.iter().map(|binding| binding.table.sql.clone()).collect(), ..server.clone() }
    }

    fn abilities(&self) -> Abilities {
        Abilities { transactional: true, readable: true, undoable: true }
    }

    fn inspect(&self, cx: &Context) -> Result<Schema> {
        let mut last = self.inspection.lock();
        *last = None;
        let bindings = &self.inspected(cx, &mut last)?.bindings;
        Ok(Schema { writes: bindings.iter().map(Binding::facts).collect(), pace: self.pace(bindings) })
    }

    fn warnings(&self) -> Vec<String> {
        let last = self.inspection.lock();
        let bindings = last.as_ref().map_or(&[][..], |inspection| &inspection.bindings);
        let mut warnings: Vec<_> = bindings.iter().flat_map(sequence::warnings).collect();
        warnings.extend(bindings.iter().flat_map(references::warnings));
        for (n, binding) in bindings.iter().enumerate().filter(|(_, binding)| binding.mode == Mode::Upsert) {
            if bindings[..n].iter().any(|earlier| earlier.mode == Mode::Upsert && earlier.shares_rows_with(binding)) {
                continue;
            }
            let table = &self.writes[n].table;
            let proviso = if binding.table.has_triggers { ", unless a trigger fills it" } else { "" };
            warnings.extend(binding.unfilled_columns().map(|column| {
                format!(
                    "column `{column}` of `{table}` is NOT NULL with no default, and the write leaves it out, so every \
                     new row is refused{proviso}; send it a field, or set `mode = \"update\"`"
                )
            }));
        }
        warnings
    }

    fn prepare(&self, cx: &Context) -> Result<()> {
        let mut last = self.inspection.lock();
        let inspection = self.inspected(cx, &mut last)?;
        inspection.bindings.iter().flat_map(sequence::warnings).for_each(|warning| log::warn!("{warning}"));
        if inspection.bindings.iter().all(|binding| binding.exists) {
            return Ok(());
        }
        inspection.session = None;
        let mut session = self.database.connect(&cx.stop, true)?.ok_or_else(|| self.database.no_file())?;
        session.watch(cx)?;
        session.begin(Access::Write)?;
        for (own, binding) in self.writes.iter().zip(inspection.bindings.iter()) {
            if !binding.exists && self.creator_of(own).is_some_and(|creator| std::ptr::eq(creator, own)) {
                log::info!("creating table {}", own.table);
                // The statement has no values, so the reason for a refusal can be shown.
                let error = |fault| match fault {
                    Fault::Refusal(problem) => Error::lasting(problem.message),
                    Fault::Error(error) => error,
                };
                let created = session.run(&create::statement(&binding.table));
                created.map_err(|fault| error(fault).context(format_args!("cannot create `{}`", own.table)))?;
            }
        }
        session.run("COMMIT")?;
        *inspection = self.inspect_with(session)?;
        Ok(())
    }

    fn connect(&self, cx: &Context) -> Result<Box<dyn Connection>> {
        let mut last = self.inspection.lock();
        let Inspection { bindings, session, .. } = self.inspected(cx, &mut last)?;
        Ok(Box::new(SqlConnection::new(self.database.clone(), bindings.clone(), session.take())))
    }
}
