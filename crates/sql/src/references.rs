//! Turns the job's values into the ids of the rows that they refer to, and back, in bulk.

use std::collections::HashMap;

use bydawn_core::settings::suggestion;
use bydawn_core::target::{Batch, Change, Reference, Resolved, Write};
use bydawn_core::{Cell, Column, Error, Kind, Result, Row, RowBuf, Rows};

use crate::binding::{Binding, Referenced};
use crate::current::Fetcher;
use crate::field::Field;
use crate::fit::{fit, takes};
use crate::matches::Match;
use crate::schema::{Referrer, Storage, Table};
use crate::session::{Lock, Search, Session};
use crate::wall_clock::needs_zone;
use crate::{key, stored};

/// Checks one of a write's references against the table that it searches.
pub fn bind(write: &Write, reference: &Reference, table: &Table, exists: bool) -> Result<Referenced> {
    let misfit = |why: String| {
        let Reference { column, table, .. } = reference;
        Error::lasting(format!("table `{table}` does not fit `resolve.{column}` of `{}`: {why}", write.to))
    };
    let mut columns = write.key.iter().chain(&write.values).enumerate();
    let Some((place, column)) = columns.find(|(_, column)| column.name == reference.column) else {
        let names = write.key.iter().chain(&write.values).map(|column| column.name.as_str());
        return Err(misfit(format!("the write has no such column{}", suggestion(&reference.column, names))));
    };
    let matched = Field::find(table, &Column::new(&reference.matched, column.kind)).map_err(misfit)?;
    if !takes(matched.column.storage, matched.kind) || needs_zone(&matched) {
        let (name, declared, kind) = (&matched.column.name, &matched.column.declared, matched.kind.name());
        return Err(misfit(format!(
            "column `{name}` is {declared}, and cannot be matched with a field of type {kind}"
        )));
    }
    let mut taken = Field::find(table, &Column::new(&reference.taken, Kind::Text)).map_err(misfit)?;
    if holds_integers(&taken) {
        taken.kind = Kind::Integer;
    }
    Ok(Referenced {
        reference: reference.clone(),
        place,
        by_match: Binding::for_search(table, exists, matched),
        by_take: Binding::for_search(table, exists, taken),
    })
}

/// Has each reference to another item's row keep that row from being deleted, though no foreign key says so.
pub fn add_referrers(bindings: &mut [Binding]) {
    for searched in 0..bindings.len() {
        let mut referrers = Vec::new();
        for binding in bindings.iter().filter(|binding| binding.exists) {
            let undeclared = binding.references.iter().filter(|it| {
                it.searches(&bindings[searched]) && !binding.table.references.contains(&it.by_take.table.sql)
            });
            referrers.extend(undeclared.filter_map(|it| as_referrer(binding, it, &bindings[searched])));
        }
        bindings[searched].table.referrers.extend(referrers);
    }
}

/// `None` if the reference stays within its item, whose rows go together, or if SQL cannot compare its two columns.
fn as_referrer(binding: &Binding, referenced: &Referenced, searched: &Binding) -> Option<Referrer> {
    let is_item_key =
        referenced.place < searched.key.len() && referenced.matched_place_in(searched) == Some(referenced.place);
    let own = binding.key.iter().chain(&binding.values).nth(referenced.place)?;
    let taken = &referenced.by_take.key[0];
    let is_alike = (&own.column.base, &own.column.comparison) == (&taken.column.base, &taken.column.comparison);
    let is_comparable = is_alike || (holds_integers(own) && holds_integers(taken));
    let referrer = Referrer { table: binding.table.sql.clone(), pairs: vec![(own.sql.clone(), taken.sql.clone())] };
    (!is_item_key && searched.each.is_none() && is_comparable).then_some(referrer)
}

fn holds_integers(field: &Field) -> bool {
    matches!(field.column.storage, Storage::Integer { .. } | Storage::Affinity { integers: true })
}

/// The searches that would read a whole table for each value.
pub fn warnings(binding: &Binding) -> impl Iterator<Item = String> {
    binding.references.iter().filter(|it| it.by_match.key_order.is_empty()).map(|it| {
        let Reference { table, matched, column, .. } = &it.reference;
        format!("`{table}` has no index on `{matched}`, so `resolve.{column}` reads the whole table for each value")
    })
}

/// A change's value in a reference's column. Null and keep need no search.
pub fn value_of<'a>(referenced: &Referenced, change: &Change<'a>) -> Option<&'a str> {
    change.key.clone().chain(change.values.clone()).nth(referenced.place)?.value()
}

/// Copies the cells that start at the place `first` among a write's key and values, with `replace` applied to each
/// value of a reference. That gets the reference's number.
pub fn replace_in<'a>(
    binding: &Binding,
    first: usize,
    cells: Row<'a>,
    out: &mut RowBuf,
    mut replace: impl FnMut(usize, &'a str) -> Cell<'a>,
) {
    out.clear();
    if binding.references.iter().all(|it| it.place < first) {
        return out.append(&cells);
    }
    for (place, cell) in (first..).zip(cells) {
        let number = binding.references.iter().position(|it| it.place == place);
        out.push(number.zip(cell.value()).map_or(cell, |(number, value)| replace(number, value)));
    }
}

/// Searches the tables that references name.
pub struct Resolver<'a> {
    pub session: &'a mut dyn Session,
}

/// For each of a write's references, what some values stand for.
type Translations<'a> = Vec<HashMap<&'a str, String>>;

impl Resolver<'_> {
    /// For each value, the `wanted` column of the one row of `searched` that has it.
    fn search(&mut self, searched: &Binding, wanted: &Field, values: &[&str]) -> Result<Vec<Resolved>> {
        let mut resolved = vec![Resolved::Nothing; values.len()];
        // A database may take a value that its column cannot hold for another, as MySQL takes any word for zero.
        let field = &searched.key[0];
        let fits: Vec<_> = fit(field.column.storage, field.kind).into_iter().chain(key::fit(field)).collect();
        let may_be_there = |&n: &usize| searched.exists && fits.iter().all(|fit| fit.objection(values[n]).is_none());
        let asked: Vec<usize> = (0..values.len()).filter(may_be_there).collect();
        let mut keys = Rows::default();
        asked.iter().for_each(|&n| keys.push_cells([Cell::Value(values[n])]));
        let keys: Vec<_> = keys.iter().collect();
        let search = Search { binding: searched, fields: std::slice::from_ref(wanted), lock: Lock::None };
        let matches = Fetcher::default().fetch(self.session, &search, &keys, keys.len(), i32::MAX as usize)?;
        for (position, n) in asked.into_iter().enumerate() {
            resolved[n] = match matches.get(position) {
                Match::Absent => Resolved::Nothing,
                Match::Several => Resolved::Several,
                Match::One(mut row) => match row.next().and_then(Cell::value) {
                    Some(value) => Resolved::One(stored::canonical(wanted.kind, value).into_owned()),
                    None => Resolved::Nothing,
                },
            };
        }
        Ok(resolved)
    }

    /// The `take` for each of the job's values.
    pub fn takes(&mut self, referenced: &Referenced, values: &[&str]) -> Result<Vec<Resolved>> {
        self.search(&referenced.by_match, &referenced.by_take.key[0], values)
    }

    /// The job's value for each `take`.
    pub fn matches(&mut self, referenced: &Referenced, takes: &[&str]) -> Result<Vec<Resolved>> {
        self.search(&referenced.by_take, &referenced.by_match.key[0], takes)
    }

    /// What each of the values stands for, where that is one thing.
    fn translate<'v>(
        &mut self,
        referenced: &Referenced,
        search: fn(&mut Self, &Referenced, &[&str]) -> Result<Vec<Resolved>>,
        values: impl Iterator<Item = &'v str>,
    ) -> Result<HashMap<&'v str, String>> {
        let mut values: Vec<_> = values.collect();
        values.sort_unstable();
        values.dedup();
        let found = search(self, referenced, &values)?;
        let one = |(value, found)| if let Resolved::One(one) = found { Some((value, one)) } else { None };
        Ok(values.into_iter().zip(found).filter_map(one).collect())
    }

    fn translate_keys(
        &mut self,
        binding: &Binding,
        search: fn(&mut Self, &Referenced, &[&str]) -> Result<Vec<Resolved>>,
        keys: &Rows,
    ) -> Result<Rows> {
        let mut of_reference =
            |it: &Referenced| self.translate(it, search, keys.iter().filter_map(|mut key| key.nth(it.place)?.value()));
        let found: Translations<'_> = binding.references.iter().map(&mut of_reference).collect::<Result<_>>()?;
        let mut translated = Rows::default();
        let mut buffer = RowBuf::default();
        for key in keys.iter() {
            replace_in(binding, 0, key, &mut buffer, |number, value| cell_for(&found[number], value));
            translated.push(&buffer.row());
        }
        Ok(translated)
    }

    /// The job's keys as the table has them. One that does not resolve gets a null, and so names no row.
    pub fn table_keys(&mut self, binding: &Binding, keys: &Rows) -> Result<Rows> {
        self.translate_keys(binding, Self::takes, keys)
    }

    /// The table's keys as the job has them, without those that refer to no row.
    pub fn job_keys(&mut self, binding: &Binding, keys: &Rows) -> Result<Rows> {
        let mut whole = Rows::default();
        let all = self.translate_keys(binding, Self::matches, keys)?;
        all.iter().filter(|key| key.clone().all(|cell| cell != Cell::Null)).for_each(|key| whole.push(&key));
        Ok(whole)
    }

    /// Puts the job's values into one column of rows that were read. An id that no row has says so, and equals none.
    pub fn give_back(&mut self, referenced: &Referenced, column: usize, rows: &mut [&mut RowBuf]) -> Result<()> {
        let takes: Vec<_> = rows.iter().map(|row| row.row().nth(column)?.value().map(str::to_owned)).collect();
        let found = self.translate(referenced, Self::matches, takes.iter().flatten().map(String::as_str))?;
        for (row, take) in rows.iter_mut().zip(&takes) {
            let Some(take) = take else { continue };
            let unknown = || format!("{take} (no one row of {})", referenced.reference.table);
            let value = found.get(take.as_str()).cloned().unwrap_or_else(unknown);
            let cell = |(n, cell)| if n == column { Cell::Value(&value) } else { cell };
            **row = row.row().enumerate().map(cell).collect();
        }
        Ok(())
    }

    /// How the referenced table spells each of the job's values.
    pub fn respell(&mut self, referenced: &Referenced, values: Vec<String>) -> Result<Vec<String>> {
        let asked: Vec<_> = values.iter().map(String::as_str).collect();
        let found = self.search(&referenced.by_match, &referenced.by_match.key[0], &asked)?;
        let spelt = |(value, found)| if let Resolved::One(spelt) = found { spelt } else { value };
        Ok(values.into_iter().zip(found).map(spelt).collect())
    }

    /// The batch with the ids that its references have now, and with null where they have none.
    pub fn as_it_stands(&mut self, bindings: &[Binding], batch: &Batch) -> Result<Batch> {
        let mut found: Vec<Translations<'_>> = Vec::new();
        for (write, binding) in bindings.iter().enumerate() {
            let changes = batch.iter().filter(|change| change.write == write);
            let mut of_reference = |it: &Referenced| {
                self.translate(it, Self::takes, changes.clone().filter_map(|change| value_of(it, &change)))
            };
            found.push(binding.references.iter().map(&mut of_reference).collect::<Result<_>>()?);
        }
        let mut resolved = Batch::default();
        let mut key = RowBuf::default();
        let mut values = RowBuf::default();
        for change in batch.iter() {
            let binding = &bindings[change.write];
            let take = |number: usize, value| cell_for(&found[change.write][number], value);
            replace_in(binding, 0, change.key.clone(), &mut key, take);
            replace_in(binding, binding.key.len(), change.values.clone(), &mut values, take);
            resolved.push(&Change { key: key.row(), values: values.row(), ..change });
        }
        Ok(resolved)
    }
}

fn cell_for<'a>(found: &'a HashMap<&str, String>, value: &str) -> Cell<'a> {
    found.get(value).map_or(Cell::Null, |found| Cell::Value(found))
}
