//! Columns that a service sets when it creates a row, and will not change afterwards.

use bydawn_core::target::{Change, Verdict, Write};
use bydawn_core::{Cell, Column, RowBuf};

use crate::changes::refused;

/// The refusal of a change that would alter one of these `columns`, whose present values are `stored`.
///
/// An update leaves such columns out, so without this the row would count as written and keep its old value.
/// `is_stored_form` is given a column's name, the value to write and the present one, where those differ.
pub fn refusal(
    write: &Write,
    change: &Change<'_>,
    (columns, stored): (&[Column], &RowBuf),
    is_stored_form: impl Fn(&str, Option<&str>, Option<&str>) -> bool,
) -> Option<Verdict> {
    columns.iter().zip(stored.row()).find_map(|(column, stored)| {
        let (_, cell) = write.values.iter().zip(change.values.clone()).find(|(other, _)| *other == column)?;
        let is_same = match (cell, stored.value()) {
            (Cell::Keep, _) | (Cell::Null, None) => true,
            (Cell::Value(new), Some(old)) => column.whole_kind().same(new, old),
            _ => false,
        };
        if is_same || is_stored_form(&column.name, cell.value(), stored.value()) {
            return None;
        }
        let shown = |cell: Cell<'_>| cell.value().map_or("null".to_owned(), |value| format!("`{value}`"));
        let (name, old, new) = (&column.name, shown(stored), shown(cell));
        let message = format!("`{name}` is set when a row is created, and cannot be changed from {old} to {new}");
        Some(refused(&message, Some(name)))
    })
}
