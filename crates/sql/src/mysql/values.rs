//! Values on their way into a statement, and out of an answer.
//!
//! They go as literals, since no parameter can stand for a list of keys or rows. A text's quotes and backslashes are
//! doubled, so no `sql_mode` lets it end its string early.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use bydawn_core::{Cell, Kind, Row, RowBuf, plain_number};
use jiff::civil::DateTime;

use crate::field::Field;
use crate::schema::Storage;
use crate::stored::{self, BLOB, TEXT};

pub fn push_text(sql: &mut String, mut text: &str) {
    sql.push('\'');
    // Without an early exit, this is vectorised.
    if text.bytes().fold(false, |found, byte| found | (byte == b'\'') | (byte == b'\\')) {
        while let Some(at) = text.find(['\'', '\\']) {
            sql.extend([&text[..=at], &text[at..=at]]);
            text = &text[at + 1..];
        }
    }
    sql.push_str(text);
    sql.push('\'');
}

pub fn text_literal(text: &str) -> String {
    let mut literal = String::new();
    push_text(&mut literal, text);
    literal
}

/// Appends a canonical value.
#[inline]
pub fn push_value(sql: &mut String, field: &Field, value: &str) {
    push_spelt(sql, field.column.storage, field.spell(value));
}

/// Appends a [stored](crate::stored) value as exactly what it was.
pub fn push_stored(sql: &mut String, field: &Field, value: &str) {
    match stored::split(value) {
        (BLOB, encoded) if let Ok(bytes) = BASE64_STANDARD.decode(encoded) => {
            sql.push_str("x'");
            // Writing to a string cannot fail.
            let _ = bytes.iter().try_for_each(|byte| write!(sql, "{byte:02x}"));
            sql.push('\'');
        }
        (_, text) => push_spelt(sql, field.column.storage, text),
    }
}

/// A number goes without quotes, since the server compares a number with text as two floats.
fn push_spelt(sql: &mut String, storage: Storage, text: &str) {
    match storage {
        Storage::Integer { .. } | Storage::Numeric(_) if let Some(number) = plain_number(text) => {
            sql.push_str(Kind::Decimal.essence(&number));
        }
        Storage::Float { single } if let Some(number) = float(text, single) => sql.push_str(&format!("{number:e}")),
        Storage::Date => push_text(sql, text.strip_suffix("T00:00:00Z").unwrap_or(text)),
        Storage::Timestamp { .. } => push_text(sql, text.strip_suffix('Z').unwrap_or(text)),
        _ => push_text(sql, text),
    }
}

/// The very number that the column would hold.
fn float(text: &str, single: bool) -> Option<f64> {
    let number = if single { text.parse::<f32>().ok()?.into() } else { text.parse::<f64>().ok()? };
    number.is_finite().then_some(number)
}

/// Whether a row can have this canonical value. The server would take any word for the number zero, and would fail a
/// whole search for one character that the column's character set lacks.
pub fn can_be_held(field: &Field, value: &str) -> bool {
    let value = field.spell(value);
    match field.column.storage {
        Storage::Integer { .. } | Storage::Numeric(_) | Storage::Float { .. } => plain_number(value).is_some(),
        Storage::Date | Storage::Timestamp { .. } => value.trim_end_matches('Z').parse::<DateTime>().is_ok(),
        _ => field.column.limits.iter().all(|limit| limit.objection(value).is_none()),
    }
}

/// The expression that gives all of a column's value, and nothing else: no zeros that pad it, and no bits as bytes.
pub fn selected(field: &Field, value: &str) -> String {
    match field.column.storage {
        Storage::Float { .. } => format!("{value} + 0e0"),
        Storage::Integer { .. } | Storage::Numeric(_)
            if field.column.base == "bit" || field.column.declared.ends_with("zerofill") =>
        {
            format!("{value} + 0")
        }
        _ => value.to_owned(),
    }
}

/// A [`selected`] value as people would write it.
pub fn tidied(storage: Storage, text: &str, out: &mut String) {
    /// The scale of a created column, which stands for "as many places as the value has".
    const ANY_SCALE: i32 = 30;
    match storage {
        Storage::Float { single: true } if let Ok(number) = text.parse::<f64>() => {
            out.push_str(&(number as f32).to_string());
        }
        Storage::Numeric(Some((_, ANY_SCALE))) => out.push_str(Kind::Decimal.essence(text)),
        _ => out.push_str(text),
    }
}

/// Turns result rows into stored cells, in buffers that it keeps.
#[derive(Default)]
pub struct Reader {
    row: RowBuf,
    cell: String,
}

impl Reader {
    pub fn read(&mut self, fields: &[Field], cells: &[Option<&[u8]>]) -> Row<'_> {
        self.row.clear();
        for (field, cell) in fields.iter().zip(cells) {
            let Some(bytes) = cell else {
                self.row.push(Cell::Null);
                continue;
            };
            self.cell.clear();
            match str::from_utf8(bytes) {
                Ok(text) if !is_geometry(field) => {
                    self.cell.push(TEXT);
                    tidied(field.column.storage, text, &mut self.cell);
                }
                _ => {
                    self.cell.push(BLOB);
                    BASE64_STANDARD.encode_string(bytes, &mut self.cell);
                }
            }
            self.row.push(Cell::Value(&self.cell));
        }
        self.row.row()
    }
}

/// Its bytes may happen to be UTF-8, but the server does not take them back as text.
fn is_geometry(field: &Field) -> bool {
    let is_shape = |shape: &&str| field.column.base.contains(shape);
    field.column.storage == Storage::Other && ["geom", "point", "linestring", "polygon", "vector"].iter().any(is_shape)
}
