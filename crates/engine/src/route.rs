//! Cuts a mapped row into the key and values of each write.

use std::ops::Range;

use bydawn_core::mapper::same_locale;
use bydawn_core::{Cell, Row, RowBuf};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::id::Id;
use crate::job::{Job, Locales, Route};
use crate::known::WriteId;
use crate::ledger::delivery::Layout;

impl Job {
    /// A write keeps its name, and so what the ledger knows of it, while its table, key and locale stay the same.
    pub(crate) fn layout(&self) -> Layout {
        let mut names: Vec<String> = Vec::new();
        for route in &self.routes {
            let key: Vec<_> = route.write.key.iter().map(|column| column.name.as_str()).collect();
            let mut name = format!("{}({})", route.write.to, key.join(","));
            if let Locales::Only(locale) = &route.locales {
                name += &locale.to_lowercase().replace('_', "-");
            }
            while names.contains(&name) {
                name.push('+');
            }
            names.push(name);
        }
        Layout { names, writes: self.routes.iter().map(|route| route.write.clone()).collect() }
    }

    pub(crate) fn is_default_locale(&self, locale: &str) -> bool {
        self.item.locale.as_ref().is_none_or(|(_, default)| same_locale(default, locale))
    }

    /// Whether a write takes values from a record in this locale.
    pub(crate) fn takes(&self, route: &Route, locale: &str) -> bool {
        match &route.locales {
            Locales::Default => self.is_default_locale(locale),
            Locales::Each => true,
            Locales::Only(only) => same_locale(only, locale),
        }
    }

    /// The field behind one of a write's columns, which a target may name in any case.
    pub(crate) fn field_behind(&self, route: &Route, column: &str) -> Option<usize> {
        let key_fields = self.item.key.iter().copied().chain(self.item.locale.as_ref().map(|locale| locale.0));
        let columns =
            route.write.key.iter().zip(key_fields).chain(route.write.values.iter().zip(route.fields.iter().copied()));
        let named = columns.filter(|(it, _)| it.name.eq_ignore_ascii_case(column));
        named.min_by_key(|(it, _)| it.name != column).map(|(_, field)| field)
    }
}

impl Route {
    /// This write's key for a record, built in `buffer` if it is more than the item's.
    pub(crate) fn key<'a>(&self, item_key: &Row<'a>, locale: &str, buffer: &'a mut RowBuf) -> Row<'a> {
        if self.locales != Locales::Each {
            return item_key.clone();
        }
        buffer.clear();
        buffer.append(item_key);
        buffer.push(Cell::Value(locale));
        buffer.row()
    }
}

/// Where a row's first cells start, so that they can be reached in any order.
#[derive(Default)]
pub(crate) struct CellIndex(Vec<usize>);

impl CellIndex {
    pub fn scan(&mut self, row: &Row<'_>, cells: usize) {
        let (length, mut rest) = (row.packed().len(), row.clone());
        self.0.clear();
        self.0.push(0);
        for _ in 0..cells {
            rest.next();
            self.0.push(length - rest.packed().len());
        }
    }

    /// A range that ends past the scanned cells runs to the end of the row.
    pub fn cells<'a>(&self, row: &Row<'a>, range: Range<usize>) -> Row<'a> {
        let end = self.0.get(range.end).copied().unwrap_or(row.packed().len());
        Row::from_packed(&row.packed()[self.0[range.start]..end])
    }

    pub fn value<'a>(&self, row: &Row<'a>, cell: usize) -> Option<&'a str> {
        self.cells(row, cell..cell + 1).next()?.value()
    }
}

/// Takes one write's values from a mapped row, a run of neighbouring fields at a time.
pub(crate) struct Projection {
    pub write: WriteId,
    /// How many of the row's cells must be scanned first.
    pub reach: usize,
    runs: Vec<Range<usize>>,
    seed: u64,
}

impl Projection {
    pub fn all(job: &Job) -> Vec<Self> {
        let (width, layout) = (job.mapper.columns().len(), job.layout());
        job.routes.iter().zip(&layout.names).map(|(route, name)| Self::new(route, name, width)).collect()
    }

    fn new(route: &Route, name: &str, width: usize) -> Self {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for &field in &route.fields {
            match runs.last_mut() {
                Some(run) if run.end == field => run.end += 1,
                _ => runs.push(field..field + 1),
            }
        }
        let reach = runs.iter().map(|run| if run.end == width { run.start } else { run.end }).max().unwrap_or(0);
        // The same values under other names or types are another row.
        let shape: RowBuf =
            route.write.values.iter().flat_map(|column| [&column.name, column.kind.name()]).map(Cell::Value).collect();
        Self { write: WriteId::of(name), reach, runs, seed: Id::of(shape.row().packed()).0 }
    }

    pub fn values<'a>(&self, row: &Row<'a>, index: &CellIndex, buffer: &'a mut RowBuf) -> Row<'a> {
        if let [only] = &self.runs[..] {
            return index.cells(row, only.clone());
        }
        buffer.clear();
        self.runs.iter().for_each(|run| buffer.append(&index.cells(row, run.clone())));
        buffer.row()
    }

    pub fn hash(&self, key: &Row<'_>, values: &Row<'_>) -> u64 {
        xxh3_64_with_seed(values.packed().as_bytes(), xxh3_64_with_seed(key.packed().as_bytes(), self.seed))
    }
}
