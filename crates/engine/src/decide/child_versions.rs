//! In a feed of changes, several records of an item may each speak of some of its children. The result must be as if
//! each had been sent on its own night, so an older record keeps only what no later one has set.

use std::collections::HashMap;

use bydawn_core::children::Child;
use bydawn_core::{Cell, Row, RowBuf};
use bydawn_ledger::Id;

use crate::fields::FieldOf;
use crate::list::{List, push_list_with};
use crate::record::Record;
use crate::writes::Writes;

/// What the later records of one key, locale and date have said about its children. They are met newest first.
///
/// What they have overtaken is stored with a waiting record under these names: `plants[ID]` for a whole child,
/// `plants[ID].lead_days` for one of its fields, and `plants[]` for the choice of children.
#[derive(Default)]
pub(super) struct ChildVersions {
    id: Id,
    /// By list.
    later: HashMap<usize, LaterList>,
}

#[derive(Default)]
struct LaterList {
    is_closed: bool,
    /// For each child, the columns that are set.
    children: HashMap<Id, Vec<bool>>,
}

/// Each of the record's lists, with its number.
fn lists<'a>(writes: &Writes, record: &Record<'a>) -> impl Iterator<Item = (usize, List<'a>)> + use<'a> {
    let cells = record.values.clone().skip(writes.numbering().list(0)).take(writes.item.lists.len());
    cells.enumerate().filter_map(|(list, cell)| Some((list, List::read(cell)?)))
}

impl ChildVersions {
    #[inline]
    pub fn clear(&mut self) {
        self.later.clear();
    }

    /// Adds to `overtaken` what later records have set. Gives the record's values without all that, if there is any.
    pub fn own_values(&mut self, writes: &Writes, record: &Record<'_>, overtaken: &mut Vec<String>) -> Option<RowBuf> {
        if self.id != record.id {
            *self = Self { id: record.id, later: HashMap::new() };
        }
        for (list, own) in lists(writes, record) {
            let Some(later) = self.later.get(&list) else { continue };
            let definition = &writes.item.lists[list];
            overtaken.extend(later.is_closed.then(|| format!("{}[]", definition.name)));
            for child in own.children {
                let id = writes.child_id(list, &record.key, &child.row);
                let name = format!("{}[{id}]", definition.name);
                match later.children.get(&id) {
                    Some(set) if set.contains(&false) && !child.removed => {
                        let columns = (0..set.len()).filter(|column| set[*column] && !definition.key.contains(column));
                        overtaken.extend(columns.map(|column| format!("{name}.{}", definition.columns[column].name)));
                    }
                    None if !later.is_closed => {}
                    _ => overtaken.push(name),
                }
            }
        }
        overtaken.sort_unstable();
        overtaken.dedup();
        (!overtaken.is_empty()).then(|| without(writes, record, overtaken))
    }

    /// Notes what a valid record sets in its partial lists. A whole list overtakes older ones as any field does.
    pub fn note(&mut self, writes: &Writes, record: &Record<'_>) {
        for (list, own) in lists(writes, record).filter(|(list, own)| own.is_partial(&writes.item.lists[*list])) {
            let later = self.later.entry(list).or_default();
            later.is_closed |= !own.is_open;
            for child in own.children {
                let id = writes.child_id(list, &record.key, &child.row);
                let set = later.children.entry(id).or_insert_with(|| vec![false; child.row.clone().count()]);
                set.iter_mut().zip(child.row).for_each(|(set, cell)| *set |= child.removed || cell != Cell::Keep);
            }
        }
    }
}

/// The record's values without what is `overtaken`, which is sorted.
fn without(writes: &Writes, record: &Record<'_>, overtaken: &[String]) -> RowBuf {
    let has = |name: String| overtaken.binary_search(&name).is_ok();
    let mut values = RowBuf::default();
    for (field, cell) in record.values.clone().enumerate() {
        let (FieldOf::List(list), Some(own)) = (writes.numbering().locate(field), List::read(cell)) else {
            values.push(cell);
            continue;
        };
        let definition = &writes.item.lists[list];
        let name =
            |child: &Child<'_>| format!("{}[{}]", definition.name, writes.child_id(list, &record.key, &child.row));
        let left: Vec<_> = own.children.filter(|child| !has(name(child))).collect();
        let is_open = own.is_open || has(format!("{}[]", definition.name));
        if is_open && left.is_empty() {
            values.push(Cell::Keep);
            continue;
        }
        push_list_with(&mut values, is_open, |children| {
            for child in left {
                let name = name(&child);
                let cells = definition.columns.iter().zip(child.row);
                let own =
                    cells.map(|(column, cell)| if has(format!("{name}.{}", column.name)) { Cell::Keep } else { cell });
                children.push(&own.collect::<RowBuf>().row(), child.removed);
            }
        });
    }
    values
}

/// A newer record's values, with what they keep filled in from the cells that an older one still sets.
pub(super) fn filled_in<'a>(
    writes: &Writes,
    key: &Row<'_>,
    newer: Row<'a>,
    older: impl Iterator<Item = Cell<'a>>,
) -> RowBuf {
    let mut values = RowBuf::default();
    for (field, (new, old)) in newer.zip(older).enumerate() {
        let (FieldOf::List(list), Some(new), Some(old)) =
            (writes.numbering().locate(field), List::read(new), List::read(old))
        else {
            values.push(if new == Cell::Keep { old } else { new });
            continue;
        };
        let id = |child: &Child<'_>| writes.child_id(list, key, &child.row);
        let mut unmatched: HashMap<_, _> = old.children.clone().map(|child| (id(&child), child)).collect();
        push_list_with(&mut values, new.is_open && old.is_open, |children| {
            for child in new.children {
                let older = unmatched.remove(&id(&child)).map(|older| older.row).unwrap_or_default();
                let pairs = child.row.zip(older.chain(std::iter::repeat(Cell::Keep)));
                let row: RowBuf = pairs.map(|(new, old)| if new == Cell::Keep { old } else { new }).collect();
                children.push(&row.row(), child.removed);
            }
            for child in old.children.filter(|child| new.is_open && unmatched.contains_key(&id(child))) {
                children.push(&child.row, child.removed);
            }
        });
    }
    values
}
