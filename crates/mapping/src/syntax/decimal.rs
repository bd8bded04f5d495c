//! Comparing and rounding canonical decimals, digit by digit.

use std::cmp::Ordering;

use crate::settings::Rounding;

/// Whether the value is negative, and the digits before and behind the point.
pub(crate) fn parts(value: &str) -> (bool, &str, &str) {
    let digits = value.strip_prefix('-').unwrap_or(value);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    (digits.len() < value.len(), whole, fraction)
}

pub(crate) fn compare(a: &str, b: &str) -> Ordering {
    let [(a_negative, a), (b_negative, b)] = [a, b].map(|value| {
        let (negative, whole, fraction) = parts(value);
        (negative, (whole.len(), whole, fraction.trim_end_matches('0')))
    });
    b_negative.cmp(&a_negative).then_with(|| if a_negative { b.cmp(&a) } else { a.cmp(&b) })
}

/// Cuts `value` to at most `places`, into `out`. `None` if that changes it and no rounding is given.
pub(crate) fn round(value: &str, places: usize, rounding: Option<Rounding>, out: &mut String) -> Option<()> {
    let (negative, whole, fraction) = parts(value);
    let (kept, dropped) = fraction.split_at(places.min(fraction.len()));
    let dropped = dropped.trim_end_matches('0');
    out.clear();
    out.extend([whole, if kept.is_empty() { "" } else { "." }, kept]);
    let away = !dropped.is_empty()
        && match rounding? {
            Rounding::Down => false,
            Rounding::Up => true,
            Rounding::HalfEven if dropped == "5" => out.ends_with(['1', '3', '5', '7', '9']),
            Rounding::HalfUp | Rounding::HalfEven => dropped >= "5",
        };
    if away {
        increment(out);
    }
    if negative && out.bytes().any(|digit| digit > b'0') {
        out.insert(0, '-');
    }
    Some(())
}

/// Adds one to the last digit.
fn increment(digits: &mut String) {
    for at in (0..digits.len()).rev() {
        match digits.as_bytes()[at] {
            b'.' => {}
            b'9' => digits.replace_range(at..=at, "0"),
            digit => return digits.replace_range(at..=at, char::from(digit + 1).encode_utf8(&mut [0; 4])),
        }
    }
    digits.insert(0, '1');
}
