//! How the queue shows a record.

use bydawn_core::{Column, Row, shorten};

pub(crate) const LONGEST_EXCERPT: usize = 500;

/// An excerpt made of mapped values: `name=value; …`.
pub(crate) fn describe(columns: &[Column], values: Row<'_>) -> String {
    let mut text = String::new();
    for (column, cell) in columns.iter().zip(values) {
        if text.len() > LONGEST_EXCERPT {
            text.push_str("; …");
            break;
        }
        if let Some(value) = cell.value() {
            text.extend([if text.is_empty() { "" } else { "; " }, &column.name, "=", &shorten(value, 100)]);
        }
    }
    text
}
