//! What a change found in its row, as the ledger keeps it for `undo`. The forms must never change.

use bydawn_core::{Cell, Row, RowBuf, Rows};

use crate::field::Field;

pub enum Before<'a> {
    /// The change, or an earlier one of its item, made the row. That is a `Keep` and the row's [hash](crate::created),
    /// or no cells in what earlier releases stored.
    Absent(Option<&'a str>),
    /// One `Keep`: the change did nothing.
    Untouched,
    /// A null, and then a stored cell for each of the binding's values, or `Keep` for one that was not touched.
    Held(Row<'a>),
    /// One value, which is a packed row of the table's column names, and then a stored cell for each of those columns.
    Deleted { names: Row<'a>, cells: Row<'a> },
}

impl<'a> Before<'a> {
    pub fn parse(mut row: Row<'a>) -> Self {
        match row.next() {
            None => Before::Absent(None),
            Some(Cell::Keep) => match row.next() {
                Some(hash) => Before::Absent(hash.value()),
                None => Before::Untouched,
            },
            Some(Cell::Null) => Before::Held(row),
            Some(Cell::Value(names)) => Before::Deleted { names: Row::from_packed(names), cells: row },
        }
    }
}

pub fn push_absent(before: &mut Rows, hash: &str) {
    before.push_cells([Cell::Keep, Cell::Value(hash)]);
}

pub fn push_untouched(before: &mut Rows) {
    before.push_cells([Cell::Keep]);
}

pub fn push_held<'a>(before: &mut Rows, cells: impl Iterator<Item = Cell<'a>>) {
    before.push_cells([Cell::Null].into_iter().chain(cells));
}

pub fn push_deleted(before: &mut Rows, fields: &[Field], cells: Row<'_>) {
    let names: RowBuf = fields.iter().map(|field| Cell::Value(&field.column.name)).collect();
    before.push_cells([Cell::Value(names.row().packed())].into_iter().chain(cells));
}
