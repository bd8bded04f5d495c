//! Values as a database holds them: a letter for the type, and then an exact spelling.
//!
//! Before-images are kept in the ledger in this form, so the letters must never change.

use std::borrow::Cow;

use bydawn_core::{Cell, Kind, Row, RowBuf, json, utc_time};
use jiff::civil::{DateTime, Time};

use crate::field::Field;
use crate::lists;

pub const TEXT: char = 't';
pub const INTEGER: char = 'i';
pub const REAL: char = 'r';
/// In base 64, as is [`BROKEN_TEXT`].
pub const BLOB: char = 'b';
/// Text that is not UTF-8.
pub const BROKEN_TEXT: char = 'x';

pub fn split(stored: &str) -> (char, &str) {
    let mut letters = stored.chars();
    (letters.next().unwrap_or(TEXT), letters.as_str())
}

/// The canonical spelling of a stored value as a `kind`, or else its own.
pub fn canonical(kind: Kind, stored: &str) -> Cow<'_, str> {
    let text = split(stored).1;
    let truth = || {
        let is_among = |words: [&str; 5]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
        let is_true = is_among(["1", "true", "t", "yes", "y"]);
        (is_true || is_among(["0", "false", "f", "no", "n"])).then_some(is_true)
    };
    let respelt = match kind {
        Kind::Text => None,
        Kind::Json => {
            let mut compact = String::new();
            json::compact(text, &mut compact).ok().map(|()| compact.into())
        }
        Kind::Boolean => truth().map(|truth| Cow::Borrowed(if truth { "true" } else { "false" })),
        Kind::Integer if matches!(text, "true" | "false") => Some(if text == "true" { "1" } else { "0" }.into()),
        Kind::Integer => Some(kind.essence(text)).filter(|whole| whole.parse::<i64>().is_ok()).map(Cow::Borrowed),
        Kind::Decimal if text.contains(['e', 'E']) => text.parse::<f64>().ok().map(|real| real.to_string().into()),
        Kind::Decimal => None,
        Kind::Date if text.len() == "2026-03-01".len() => None,
        Kind::Date => {
            let midnight = text.parse::<DateTime>().ok().filter(|moment| moment.time() == Time::midnight());
            midnight.map(|moment| moment.date().to_string().into())
        }
        Kind::Datetime => instant(text).map(|time| format!("{time}Z").into()),
    };
    respelt.unwrap_or(Cow::Borrowed(text))
}

/// A time with or without an offset, in UTC.
fn instant(text: &str) -> Option<DateTime> {
    // In the session's time zone, the last hours of the year 9999 and the first of the year 1 may lie outside them.
    if let Some(time) = text.strip_prefix("10000-01-01") {
        return utc_time(&format!("9999-12-31{time}"))?.tomorrow().ok();
    }
    if let Some(time) = text.strip_prefix("0001-12-31").and_then(|rest| rest.strip_suffix(" BC")) {
        return utc_time(&format!("0000-12-31{time}"));
    }
    utc_time(text).or_else(|| text.parse().ok())
}

/// The list in an array as the server prints it, or else that text.
pub fn canonical_list(element: &Field, array: &str) -> String {
    let canonical = |text: &str| canonical(element.kind, &format!("{TEXT}{text}")).into_owned();
    lists::of_array(element, array, canonical).unwrap_or_else(|| array.to_owned())
}

pub fn canonical_row(fields: &[Field], stored: Row<'_>, out: &mut RowBuf) {
    for (field, cell) in fields.iter().zip(stored) {
        let value = cell.value().map(|stored| match &field.element {
            Some(element) => canonical_list(element, split(stored).1).into(),
            None => canonical(field.kind, stored),
        });
        out.push(value.as_deref().map_or(Cell::Null, Cell::Value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_other_programs_store_is_read_in_canonical_spelling() {
        let cases = [
            (Kind::Boolean, "i1", "true"),
            (Kind::Boolean, "tF", "false"),
            (Kind::Boolean, "i2", "2"),
            (Kind::Integer, "t5.00", "5"),
            (Kind::Integer, "t5.50", "5.50"),
            (Kind::Decimal, "t1e-07", "0.0000001"),
            (Kind::Date, "t2026-03-01 00:00:00", "2026-03-01"),
            (Kind::Date, "t2026-03-01 00:00:01", "2026-03-01 00:00:01"),
            (Kind::Datetime, "t2026-03-01 09:30:00.5+01", "2026-03-01T08:30:00.5Z"),
            (Kind::Datetime, "t2026-03-01 08:30:00", "2026-03-01T08:30:00Z"),
            (Kind::Datetime, "t10000-01-01 05:29:59+05:30", "9999-12-31T23:59:59Z"),
            (Kind::Datetime, "t0001-12-31 19:03:58-04:56:02 BC", "0001-01-01T00:00:00Z"),
            (Kind::Datetime, "tinfinity", "infinity"),
            (Kind::Text, "t1.10", "1.10"),
        ];
        for (kind, stored, expected) in cases {
            assert_eq!(canonical(kind, stored), expected);
        }
    }
}
