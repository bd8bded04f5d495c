//! A run's changes as a table, with a line for each changed field.

use std::io::Write;

use bydawn_core::{Column, Kind, Result};
use bydawn_engine::RowChange;
use bydawn_tables::{TableFormat, TableWriter};

/// Stands in the place of an old value that the ledger never had.
pub const UNKNOWN_VALUE: &str = "(unknown)";

/// JSON Lines also get `old_is_unknown`, by which a program tells [`UNKNOWN_VALUE`] from a text that is spelt the same.
pub fn change_columns(format: TableFormat) -> Vec<Column> {
    let texts = ["key", "write", "action", "field", "old", "new"].map(|name| Column::new(name, Kind::Text));
    let flag = (format == TableFormat::JsonLines).then(|| Column::new("old_is_unknown", Kind::Boolean));
    texts.into_iter().chain(flag).collect()
}

/// A change that has no fields gets one line.
pub fn write_change(table: &mut TableWriter<impl Write>, change: &RowChange) -> Result<()> {
    let head = [&change.key, &change.write, change.action.name()].map(Some);
    if change.fields.is_empty() {
        return table.row(head.into_iter().chain([None, None, None, Some("false")]));
    }
    change.fields.iter().try_for_each(|it| {
        let (old, is_unknown) =
            if it.old_is_unknown { (Some(UNKNOWN_VALUE), "true") } else { (it.old.as_deref(), "false") };
        table.row(head.into_iter().chain([Some(it.field.as_str()), old, it.new.as_deref(), Some(is_unknown)]))
    })
}
