//! Every row as it was last delivered, from the ledger alone.

use bydawn_core::settings::suggestion;
use bydawn_core::{Cell, Column, Error, Kind, Result};
use bydawn_ledger::scratch::Scratch;
use bydawn_ledger::{Log, RowOrder, State};

use super::reading::log_for_reading;
use crate::job::Intake;
use crate::tables::{RowPart, Tables, place_among};
use crate::writes::layout;

/// The delivered rows of one of a job's tables, or of all.
pub struct Export<'a> {
    log: Log,
    scratch: Scratch,
    tables: Tables<'a>,
    /// For each of the log's writes, the job's write, if its rows are wanted.
    writes: Vec<Option<usize>>,
    columns: Vec<Column>,
    /// For each table, the places of its columns in `columns`.
    places: Vec<Vec<usize>>,
    names_table: bool,
}

impl<'a> Export<'a> {
    /// Of the destination that `state` was opened for. With several tables and no `to`, the first column names each
    /// row's table, and the columns of all tables follow.
    pub fn new(intake: &'a Intake, state: &State, to: Option<&str>) -> Result<Self> {
        let latest = state.latest_run()?.ok_or_else(|| {
            Error::usage("no run has gone to this target").with_hint("Check --state and the target's address")
        })?;
        let log = log_for_reading(intake, state, latest.destination)?;
        let scratch = state.scratch();
        let tables = Tables::new(&intake.routes, &scratch);
        let is_chosen = |table: &str| to.is_none_or(|to| to == table);
        let names = || tables.list().iter().map(|table| table.to.as_str());
        let Some(first) = names().find(|name| is_chosen(name)) else {
            let (to, all) = (to.unwrap_or_default(), names().collect::<Vec<_>>().join(", "));
            return Err(Error::usage(format!("the job has no write to `{to}`{}", suggestion(to, names())))
                .with_hint(format!("It writes to: {all}")));
        };

        let names_table = names().any(|name| is_chosen(name) && name != first);
        let mut columns = Vec::new();
        if names_table {
            let mut name = "write".to_owned();
            while tables.list().iter().flat_map(|table| &table.columns).any(|column| column.name == name) {
                name.insert(0, '_');
            }
            columns.push(Column::new(name, Kind::Text));
        }
        let mut places = Vec::new();
        for table in tables.list() {
            let own = table.columns.iter().filter(|_| is_chosen(&table.to));
            places.push(own.map(|column| place_among(&mut columns, column.clone())).collect());
        }

        let mut writes = vec![None; log.key_rules().write_count()];
        for (write, name) in layout(&intake.routes).names.iter().enumerate() {
            if let Some(place) = log.key_rules().write_named(name) {
                writes[place] = Some(write).filter(|_| is_chosen(&intake.routes[write].write.to));
            }
        }
        Ok(Self { log, scratch, tables, writes, columns, places, names_table })
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Gives a value for each column, table by table and in the order of the keys. `None` is null.
    pub fn rows(self, mut each: impl FnMut(&[Option<&str>]) -> Result<()>) -> Result<()> {
        let Self { log, scratch, mut tables, writes, columns, places, names_table } = self;
        log.rows(RowOrder::ByKey, &scratch, |row| {
            let Some(write) = writes[row.write] else { return Ok(()) };
            tables.add(RowPart { write, key: row.key, state: row.state, values: row.values, is_wanted: true })
        })?;
        let names: Vec<_> = tables.list().iter().map(|table| table.to.clone()).collect();
        tables.drain(|row| {
            let mut values = vec![None; columns.len()];
            if names_table {
                values[0] = Some(names[row.table].as_str());
            }
            for (&place, value) in places[row.table].iter().zip(row.cells.row().map(Cell::value)) {
                values[place] = value;
            }
            each(&values)
        })
    }
}
