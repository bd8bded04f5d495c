//! Casts between text and a column's type that mean the same on every server.
//!
//! PostgreSQL reads and prints `money` by `lc_monetary`, so that `12.50` is 1250 on a German server. A cast by way of
//! `numeric` follows that setting only in how many decimal places the currency has.

use crate::field::Field;

/// The type by way of which the field's values must be cast, if any.
fn intermediate(field: &Field) -> &'static str {
    match field.column.base.as_str() {
        "money" => "::numeric",
        "money[]" => "::numeric[]",
        _ => "",
    }
}

/// Whether the column's own reader may be given the field's text, as `COPY` does.
pub fn is_direct(field: &Field) -> bool {
    intermediate(field).is_empty()
}

/// The expression `text` in the type beneath the field's column.
pub fn from_text(field: &Field, text: &str) -> String {
    format!("{text}{}::{}", intermediate(field), field.column.base)
}

/// The expression `text` in the column's declared type, which may cut or round it.
pub fn as_declared(field: &Field, text: &str) -> String {
    format!("{text}{}::{}", intermediate(field), field.column.declared)
}

/// The expression `value`, of the field's type, as text.
pub fn as_text(field: &Field, value: &str) -> String {
    format!("{value}{}::text", intermediate(field))
}
