//! Reads the other spellings that targets have for numbers and instants.

use std::borrow::Cow;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;

/// No target stores a number that is wider, and spelling one out would take unbounded room.
const LARGEST_EXPONENT: i32 = 400;

/// A number as a canonical decimal: `1.25E7`, `.5` and `007` are spelt out digit for digit. `None` for other text.
pub fn plain_number(text: &str) -> Option<Cow<'_, str>> {
    let (sign, unsigned) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let exponent = exponent.parse::<i32>().ok().filter(|n| (-LARGEST_EXPONENT..=LARGEST_EXPONENT).contains(n))?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if whole.len() + fraction.len() == 0 || !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let plain_whole = whole == "0" || whole.starts_with(|digit| digit != '0');
    if mantissa.len() == unsigned.len() && plain_whole && !mantissa.ends_with('.') {
        return Some(text.into());
    }
    let zeros = "0".repeat(exponent.unsigned_abs() as usize);
    let (digits, point) = match exponent {
        ..0 => (format!("{zeros}{whole}{fraction}"), whole.len()),
        _ => {
            let padding = &zeros[fraction.len().min(zeros.len())..];
            (format!("{whole}{fraction}{padding}"), whole.len() + zeros.len())
        }
    };
    let (whole, fraction) = digits.split_at(point);
    let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0");
    Some(format!("{sign}{whole}{}{fraction}", if fraction.is_empty() { "" } else { "." }).into())
}

/// An ISO 8601 date and time with an offset, as the time in UTC. `None` for other text.
///
/// The result is no `Timestamp`, since those end before 9999-12-31, which many feeds use for "no end".
pub fn utc_time(text: &str) -> Option<DateTime> {
    let pieces = Pieces::parse(text).ok()?;
    let offset = SignedDuration::from_secs(pieces.to_numeric_offset()?.seconds().into());
    pieces.date().to_datetime(pieces.time()?).checked_sub(offset).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instant_at_the_end_of_9999_is_read() {
        let read = |text| utc_time(text).map(|time| time.to_string());
        assert_eq!(read("9999-12-31T23:59:59.000+0000").as_deref(), Some("9999-12-31T23:59:59"));
        assert_eq!(read("9999-12-31 18:59:59.5-05").as_deref(), Some("9999-12-31T23:59:59.5"));
        assert_eq!([read("2026-03-01T08:30:00"), read("2026-03-01"), read("9999-12-31T23:00-05")], [None, None, None]);
    }
}
