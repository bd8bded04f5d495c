//! The job's writes: their names in the ledger, and how each takes its key and values from a mapped row.

use std::ops::Range;

use bydawn_core::mapper::same_locale;
use bydawn_core::{Cell, Column, KeyRule, Row, RowBuf};
use bydawn_ledger::{Id, KeyRules, Layout};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::job::{ItemRules, Locales, Route};

/// A job's items and writes, with what its target has said about keys. Writes are known by their index.
pub(crate) struct Writes {
    pub item: ItemRules,
    /// The job's fields, in the order of a mapped row.
    pub fields: Vec<Column>,
    pub routes: Vec<Route>,
    pub keys: KeyRules,
    pub projections: Vec<Projection>,
    /// For each write, the other one that keeps the active flag of its rows, if there is one.
    flag_keepers: Vec<Option<usize>>,
}

/// A write keeps its name, and so what the ledger knows of it, while its table, key and locale stay the same.
pub(crate) fn layout(routes: &[Route]) -> Layout {
    let mut names: Vec<String> = Vec::new();
    for route in routes {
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
    Layout { names, writes: routes.iter().map(|route| route.write.clone()).collect() }
}

impl Writes {
    /// `key_rules` has one rule for each route.
    pub fn new(item: &ItemRules, fields: &[Column], routes: &[Route], key_rules: Vec<KeyRule>) -> Self {
        Self {
            item: item.clone(),
            fields: fields.to_vec(),
            routes: routes.to_vec(),
            keys: KeyRules::new(item.key.len(), layout(routes).names.into_iter().zip(key_rules).collect()),
            projections: routes.iter().map(|route| Projection::new(route, fields.len())).collect(),
            flag_keepers: routes.iter().map(|route| find_flag_keeper(routes, route)).collect(),
        }
    }

    /// Where locales have their own columns of one row, each has a write, and only the first of those has the flag.
    /// For any of the others, this gives that first one.
    #[inline]
    pub fn flag_keeper(&self, write: usize) -> Option<usize> {
        self.flag_keepers[write]
    }

    /// The writes that take a locale and leave their flag to another, each with that other write.
    pub fn flags_kept_elsewhere<'a>(&'a self, locale: &'a str) -> impl Iterator<Item = (usize, usize)> + 'a {
        let pairs = (0..self.routes.len()).filter_map(|write| Some((write, self.flag_keeper(write)?)));
        pairs.filter(move |(write, _)| self.takes(*write, locale))
    }

    /// Whether a record in this locale may change the write's row: by its values, or by its flag alone.
    pub fn may_change(&self, write: usize, locale: &str) -> bool {
        self.takes(write, locale) || self.flags_kept_elsewhere(locale).any(|(_, keeper)| keeper == write)
    }

    pub fn default_locale(&self) -> &str {
        self.item.locale.as_ref().map_or("", |(_, default)| default)
    }

    pub fn is_default_locale(&self, locale: &str) -> bool {
        self.item.locale.as_ref().is_none_or(|(_, default)| same_locale(default, locale))
    }

    /// Whether a write takes values from a record in this locale.
    pub fn takes(&self, write: usize, locale: &str) -> bool {
        match &self.routes[write].locales {
            Locales::Default => self.is_default_locale(locale),
            Locales::Each => true,
            Locales::Only(only) => same_locale(only, locale),
        }
    }

    /// Whether a field is the key, the locale or the date, or part of them.
    pub fn identifies(&self, field: usize) -> bool {
        let item = &self.item;
        item.key.contains(&field)
            || item.locale.as_ref().is_some_and(|locale| locale.0 == field)
            || item.effective_from == Some(field)
    }

    pub fn has_row_per_locale(&self, write: usize) -> bool {
        matches!(self.routes[write].locales, Locales::Each)
    }

    /// A write's key for a record, built in `buffer` if it is more than the item's.
    pub fn row_key<'a>(&self, write: usize, item_key: &Row<'a>, locale: &str, buffer: &'a mut RowBuf) -> Row<'a> {
        if !self.has_row_per_locale(write) {
            return item_key.clone();
        }
        buffer.clear();
        buffer.append(item_key);
        buffer.push(Cell::Value(locale));
        buffer.row()
    }

    /// A row's key as its item's key and its locale, which is empty unless the write has a row for each.
    pub fn split_key<'a>(&self, row_key: &Row<'a>) -> (Row<'a>, &'a str) {
        let (item_key, mut rest) = self.keys.split(row_key);
        (item_key, rest.next().and_then(Cell::value).unwrap_or_default())
    }

    /// Tells a row from all others of all writes. The queue stores it, for errors that are about a row and no record.
    pub fn unique_row_id(&self, write: usize, row_key: &Row<'_>) -> Id {
        self.keys.row_id(write, row_key).within(Id::of(self.keys.write_name(write)).0)
    }

    /// The field behind one of a write's columns, which a target may name in any case.
    pub fn field_behind(&self, write: usize, column: &str) -> Option<usize> {
        let route = &self.routes[write];
        let key_fields = self.item.key.iter().copied().chain(self.item.locale.as_ref().map(|locale| locale.0));
        let columns =
            route.write.key.iter().zip(key_fields).chain(route.write.values.iter().zip(route.fields.iter().copied()));
        let named = columns.filter(|(it, _)| it.name.eq_ignore_ascii_case(column));
        named.min_by_key(|(it, _)| it.name != column).map(|(_, field)| field)
    }
}

fn find_flag_keeper(routes: &[Route], route: &Route) -> Option<usize> {
    let is_keeper = |other: &Route| other.write.position == route.write.position && other.write.active_flag.is_some();
    let shares_row = matches!(route.locales, Locales::Only(_)) && route.write.active_flag.is_none();
    routes.iter().position(is_keeper).filter(|_| shares_row)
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
    /// How many of the row's cells must be scanned first.
    pub reach: usize,
    runs: Vec<Range<usize>>,
    seed: u64,
}

impl Projection {
    fn new(route: &Route, width: usize) -> Self {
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
        Self { reach, runs, seed: Id::of(shape.row().packed()).0 }
    }

    pub fn values<'a>(&self, row: &Row<'a>, index: &CellIndex, buffer: &'a mut RowBuf) -> Row<'a> {
        if let [only] = &self.runs[..] {
            return index.cells(row, only.clone());
        }
        buffer.clear();
        self.runs.iter().for_each(|run| buffer.append(&index.cells(row, run.clone())));
        buffer.row()
    }

    /// The ledger stores this hash to know unchanged rows by, so it must never change.
    pub fn hash(&self, key: &Row<'_>, values: &Row<'_>) -> u64 {
        xxh3_64_with_seed(values.packed().as_bytes(), xxh3_64_with_seed(key.packed().as_bytes(), self.seed))
    }
}
