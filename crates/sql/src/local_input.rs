//! Text whose meaning would depend on the database's own settings.

use bydawn_core::target::Fit;

use crate::fit::objecting;
use crate::schema::LocalInput;

/// Objects to the values that two servers could read differently.
pub fn fit(input: LocalInput) -> Option<Fit> {
    let (is_clear, expected): (fn(&str) -> bool, _) = match input {
        LocalInput::Dates => (starts_with_iso_date, "dates such as `2026-03-01`"),
        LocalInput::Instants => {
            (|text| starts_with_iso_date(text) && has_offset(text), "times such as `2026-03-01T08:30:00Z`")
        }
        LocalInput::ZonedTimes => (has_offset, "times with an offset, such as `08:30:00+01`"),
        LocalInput::NestedMoney => return None,
    };
    Some(objecting(move |value| {
        let why = || format!("would be read by the server's own date order or time zone; expected {expected}");
        (!elements(value).all(is_clear)).then(why)
    }))
}

/// The values within an array or a range, without the words that stand for no time.
fn elements(value: &str) -> impl Iterator<Item = &str> {
    const WORDS: [&str; 5] = ["", "null", "empty", "infinity", "-infinity"];
    let pieces = value.split(['{', '}', '[', ']', '(', ')', ',', '"', '\\']).map(str::trim);
    pieces.filter(|piece| !WORDS.iter().any(|word| piece.eq_ignore_ascii_case(word)))
}

fn starts_with_iso_date(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'-', ..])
}

fn has_offset(text: &str) -> bool {
    let Some((_, after_hour)) = text.split_once(':') else { return false };
    let zone = after_hour.trim_start_matches(|c: char| c.is_ascii_digit() || matches!(c, ':' | '.' | ' '));
    zone.starts_with(['+', '-']) || zone.eq_ignore_ascii_case("z") || zone.eq_ignore_ascii_case("utc")
}
