use std::borrow::Cow;
use std::str::FromStr;
use std::time::Duration;

use jiff::{Span, SpanRelativeTo};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};

/// A length of time: `"200ms"`, `"90s"`, `"1h 30m"`, `"30d"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period(pub Duration);

impl Period {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let span = text.trim().to_lowercase().parse::<Span>().ok();
        let duration = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
        let duration = duration.and_then(|duration| Duration::try_from(duration).ok());
        duration.map(Self).ok_or_else(|| r#"expected a length of time such as "200ms", "90s", "5m" or "30d""#.into())
    }
}

/// A share from `"0%"` to `"100%"`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Percent(pub f64);

impl Percent {
    /// Whether `part` is more than this share of `whole`.
    pub fn is_passed(self, part: u64, whole: u64) -> bool {
        part as f64 * 100.0 > whole as f64 * self.0
    }
}

impl FromStr for Percent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.trim().strip_suffix('%').and_then(|number| number.trim().parse().ok());
        let share = number.filter(|number| (0.0..=100.0).contains(number));
        share.map(Self).ok_or_else(|| r#"expected a share from "0%" to "100%""#.into())
    }
}

/// A number of bytes: `"512KB"`, `"16MB"`, `"2GB"`. A KB is 1,024 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub u64);

impl Size {
    const UNITS: [(&str, u32); 5] = [("TB", 40), ("GB", 30), ("MB", 20), ("KB", 10), ("B", 0)];

    pub const fn megabytes(count: u64) -> Self {
        Self(count << 20)
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_uppercase();
        Self::UNITS
            .iter()
            .find_map(|(unit, shift)| text.strip_suffix(unit)?.trim().parse::<u64>().ok()?.checked_mul(1 << shift))
            .map(Self)
            .ok_or_else(|| r#"expected a size such as "512KB", "16MB" or "2GB""#.into())
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let whole = Self::UNITS.into_iter().find(|(_, shift)| self.0 > 0 && self.0.trailing_zeros() >= *shift);
        let (unit, shift) = whole.unwrap_or(("B", 0));
        write!(f, "{}{unit}", self.0 >> shift)
    }
}

macro_rules! written_as_text {
    ($($name:ident = $format:literal),*) => {
        $(
            impl<'de> Deserialize<'de> for $name {
                fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
                }
            }

            impl JsonSchema for $name {
                fn schema_name() -> Cow<'static, str> {
                    stringify!($name).into()
                }

                fn json_schema(_: &mut SchemaGenerator) -> Schema {
                    json_schema!({ "type": "string", "format": $format })
                }
            }
        )*

        /// Why `text` is not of the schema's `format`, if that is one of these units.
        pub fn format_objection(format: &str, text: &str) -> Option<String> {
            match format {
                $($format => text.parse::<$name>().err(),)*
                _ => None,
            }
        }
    };
}

written_as_text!(Period = "period", Percent = "percent", Size = "size");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_read_as_people_write_them() {
        let seconds = ["90s", "1h 30m", "30 d", "2 Minutes", "500ms"].map(|t| t.parse::<Period>().unwrap().0.as_secs());
        assert_eq!(seconds, [90, 5400, 2_592_000, 120, 0]);
        assert!(["60", "-5s", "1 month", ""].iter().all(|text| text.parse::<Period>().is_err()));
    }

    #[test]
    fn a_share_is_passed_only_when_exceeded() {
        let tenth: Percent = "10 %".parse().unwrap();
        assert_eq!((tenth.is_passed(10, 100), tenth.is_passed(11, 100)), (false, true));
        assert!("0.1".parse::<Percent>().is_err() && "101%".parse::<Percent>().is_err());
    }

    #[test]
    fn sizes_are_shown_as_they_are_written() {
        assert_eq!("16 mb".parse::<Size>().unwrap().to_string(), "16MB");
    }
}
