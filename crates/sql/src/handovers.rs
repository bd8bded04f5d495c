//! Finds the unique values that pass from one row to another within a script.
//!
//! A row can take such a value only after the row that has it gave it up, whatever their order in the feed.

use std::collections::HashMap;

use bydawn_core::Result;

use crate::binding::Binding;
use crate::current::Fetcher;
use crate::field::Field;
use crate::matches::Match;
use crate::schema::Index;
use crate::script::{Item, Script, Step, Verb};
use crate::session::{Lock, Search, Session};
use crate::stored;

/// An item takes a unique value that another gives up. Both are named by their positions.
pub struct Handover {
    pub taker: usize,
    pub giver: usize,
    /// Whether the database checks that value only when asked, so that rows can swap it.
    pub is_deferred: bool,
}

/// The values of an index's columns in one row, in a spelling that can be compared.
type Entry = Vec<String>;

/// Looks up what the rows hold now, but only in tables with a unique index on a column that the write sets.
///
/// Values are compared exactly, and indexes that are partial or on expressions are passed over.
pub fn find(session: &mut dyn Session, script: &Script<'_>, items: &[Item<'_>]) -> Result<Vec<Handover>> {
    let mut handovers = Vec::new();
    for binding in script.bindings() {
        let all = items.iter().enumerate().flat_map(|(position, item)| item.iter().map(move |step| (position, step)));
        let steps: Vec<_> = all.filter(|(_, step)| std::ptr::eq(script.shapes[step.shape].binding, binding)).collect();
        for index in binding.table.indexes.iter().filter(|index| index.unique || index.unique_when_checked) {
            let Some(fields) = fields_of(binding, index) else { continue };
            let search = Search { binding, fields: &fields, lock: Lock::None };
            let pairs = takers_and_givers(session, script, &search, &steps)?;
            let is_deferred = index.unique_when_checked;
            handovers.extend(pairs.into_iter().map(|(taker, giver)| Handover { taker, giver, is_deferred }));
        }
    }
    Ok(handovers)
}

/// The index's columns. `None` if it has an expression, or if the write sets none of them.
fn fields_of(binding: &Binding, index: &Index) -> Option<Vec<Field>> {
    let known = || binding.key.iter().chain(&binding.values).chain(&binding.whole_row);
    let fields = index.columns.iter().map(|column| known().find(|field| field.column.name == column.name).cloned());
    let fields: Vec<Field> = fields.collect::<Option<_>>()?;
    let is_set = fields.iter().any(|field| binding.values.iter().any(|value| value.sql == field.sql));
    is_set.then_some(fields)
}

fn takers_and_givers(
    session: &mut dyn Session,
    script: &Script<'_>,
    search: &Search<'_>,
    steps: &[(usize, &Step<'_>)],
) -> Result<Vec<(usize, usize)>> {
    let has_row = |step: &Step<'_>| matches!(script.shapes[step.shape].verb, Verb::Update | Verb::Delete);
    let keys: Vec<_> = steps.iter().filter(|(_, step)| has_row(step)).map(|(_, step)| step.key.clone()).collect();
    let rows = Fetcher::default().fetch(session, search, &keys, keys.len(), i32::MAX as usize)?;
    let mut rows = (0..rows.len()).map(|n| rows.get(n));
    let mut givers = HashMap::new();
    let mut takers = Vec::new();
    for &(position, step) in steps {
        let mut held = vec![None; search.fields.len()];
        if has_row(step)
            && let Some(Match::One(row)) = rows.next()
        {
            held = search.fields.iter().zip(row).map(|(field, cell)| Some(comparable(field, cell.value()?))).collect();
        }
        let new = entry_after(script, step, search.fields, held.clone());
        let old: Option<Entry> = held.into_iter().collect();
        if old != new {
            givers.extend(old.map(|entry| (entry, position)));
            takers.extend(new.map(|entry| (entry, position)));
        }
    }
    let pairs = takers.into_iter().filter_map(|(entry, taker)| Some((taker, *givers.get(&entry)?)));
    Ok(pairs.filter(|(taker, giver)| taker != giver).collect())
}

/// The row's entry in the index after the step. `None` if the row is gone or has a null there, which clashes with nothing.
fn entry_after(script: &Script<'_>, step: &Step<'_>, fields: &[Field], mut held: Vec<Option<String>>) -> Option<Entry> {
    let shape = &script.shapes[step.shape];
    if shape.verb == Verb::Delete {
        return None;
    }
    for (n, (value, written)) in step.cells().zip(&shape.fields).enumerate() {
        let Some(at) = fields.iter().position(|field| field.sql == written.sql) else { continue };
        let field = &fields[at];
        let is_stored = n >= shape.stored_from;
        held[at] =
            value.map(|value| if is_stored { comparable(field, value) } else { field.kind.essence(value).into() });
    }
    held.into_iter().collect()
}

fn comparable(field: &Field, stored: &str) -> String {
    field.kind.essence(&stored::canonical(field.kind, stored)).to_owned()
}
