//! The ways in which other programs spell a time in a SQLite column, which compares them as text.
//!
//! bydawn writes `2026-03-01T08:30:00Z`, and SQLite's own functions write `2026-03-01 08:30:00`. A key is therefore
//! searched for in every spelling that its column was found to have.

use bydawn_core::{Kind, utc_time};

/// One way to spell a time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeSpelling {
    /// What stands between the date and the time of day. It is empty if there is only a date.
    separator: &'static str,
    /// How many characters of `08:30:00.000000000` there are.
    clock_length: usize,
    /// What follows the time of day: nothing, `Z` or an offset.
    zone: String,
    minutes_ahead_of_utc: i32,
}

const DATE_LENGTH: usize = "2026-03-01".len();
const MIDNIGHT: &str = "00:00:00.000000000";

impl TimeSpelling {
    /// The spelling of a text of so many characters, with this separator and zone. `None` if that is no time.
    pub fn new(length: usize, separator: &str, zone: &str) -> Option<Self> {
        let separator = ["", " ", "T"].into_iter().find(|known| *known == separator)?;
        let clock_length = length.checked_sub(DATE_LENGTH + separator.len() + zone.len())?;
        if !matches!((separator, clock_length), ("", 0) | (" " | "T", 5 | 8 | 10..=18)) {
            return None;
        }
        Some(Self { separator, clock_length, zone: zone.to_owned(), minutes_ahead_of_utc: offset(zone)? })
    }

    /// The SQL expression for a canonical `value` in this spelling. It is null if this spelling would cut the value.
    pub fn sql(&self, kind: Kind, value: &str) -> String {
        let Self { separator, clock_length, zone, minutes_ahead_of_utc } = self;
        if kind == Kind::Date {
            return format!("{value} || '{separator}{}{zone}'", &MIDNIGHT[..*clock_length]);
        }
        let seconds = format!(
            "strftime('%Y-%m-%d{separator}%H:%M:%S', substr({value}, 1, 19), '{minutes_ahead_of_utc} minutes')"
        );
        let whole = format!("{seconds} || '.' || rtrim(substr({value}, 21), 'Z') || '000000000'");
        let length = DATE_LENGTH + separator.len() + clock_length;
        let is_exact = format!("ltrim(substr({whole}, {}), '0:.') = ''", length + 1);
        format!("CASE WHEN {is_exact} THEN substr({whole}, 1, {length}) || '{zone}' END")
    }
}

/// The canonical value that finds a row whose key is `text`, if that is a time in any of the spellings.
pub fn canonical(kind: Kind, text: &str) -> Option<String> {
    let (date, rest) = text.split_at_checked(DATE_LENGTH)?;
    let (separator, rest) = rest.split_at_checked(rest.len().min(1))?;
    let zone = rest.trim_start_matches(|c: char| c.is_ascii_digit() || matches!(c, ':' | '.'));
    let spelling = TimeSpelling::new(text.len(), separator, zone)?;
    let clock = &rest[..spelling.clock_length];
    if kind == Kind::Date {
        return MIDNIGHT.starts_with(clock).then(|| date.to_owned());
    }
    let wall_time = utc_time(&format!("{date}T{clock}{}Z", &MIDNIGHT[clock.len()..]))?;
    let ahead = jiff::SignedDuration::from_mins(spelling.minutes_ahead_of_utc.into());
    Some(format!("{}Z", wall_time.checked_sub(ahead).ok()?))
}

/// In minutes. As in SQLite's own functions, a time without a zone is in UTC.
fn offset(zone: &str) -> Option<i32> {
    let zone = zone.strip_prefix(' ').unwrap_or(zone);
    if matches!(zone, "" | "Z" | "UTC") {
        return Some(0);
    }
    let (sign, digits) = zone.split_at_checked(1)?;
    let digits = digits.replacen(':', "", 1);
    if !matches!(sign, "+" | "-") || !matches!(digits.len(), 2 | 4) || !digits.bytes().all(|it| it.is_ascii_digit()) {
        return None;
    }
    let (hours, minutes) = digits.split_at(2);
    let total = hours.parse::<i32>().ok()? * 60 + minutes.parse().unwrap_or(0);
    Some(if sign == "-" { -total } else { total })
}
