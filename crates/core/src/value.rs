use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::json;

/// A field's type.
//
// Values travel as text, in one canonical spelling per type:
//   integer   `-42`: fits 64 bits, no `+`, no leading zeros
//   decimal   `-1234.50`: no exponent, no grouping, a digit before the point, the scale as it was written
//   boolean   `true`, `false`
//   date      `2026-03-01`
//   datetime  `2026-03-01T08:30:00Z`: an instant in UTC, with a fraction only if it is not zero
//   json      `{"b":[1.10],"a":null}`: no white space, the fewest escapes, names and numbers as they were written
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Text,
    Integer,
    Decimal,
    Boolean,
    Date,
    Datetime,
    Json,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Kind::Text => "text",
            Kind::Integer => "integer",
            Kind::Decimal => "decimal",
            Kind::Boolean => "boolean",
            Kind::Date => "date",
            Kind::Datetime => "datetime",
            Kind::Json => "json",
        }
    }

    /// A canonical value without what does not change its meaning: a number's trailing zeros.
    pub fn essence(self, value: &str) -> &str {
        match self {
            Kind::Integer | Kind::Decimal if value.contains('.') => value.trim_end_matches('0').trim_end_matches('.'),
            _ => value,
        }
    }

    /// Whether a text is spelt as a value of this kind is.
    pub fn is_canonical(self, text: &str) -> bool {
        fn reads_back<T: std::str::FromStr + ToString>(text: &str) -> bool {
            text.parse::<T>().is_ok_and(|value| value.to_string() == text)
        }
        match self {
            Self::Text => true,
            Self::Integer => reads_back::<i64>(text),
            Self::Decimal => {
                let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
                let has_fraction = !fraction.is_empty() && fraction.bytes().all(|byte| byte.is_ascii_digit());
                has_fraction && (reads_back::<i128>(whole) || whole == "-0")
            }
            Self::Boolean => reads_back::<bool>(text),
            Self::Date => reads_back::<jiff::civil::Date>(text),
            Self::Datetime => reads_back::<jiff::Timestamp>(text),
            Self::Json => {
                let mut compact = String::new();
                json::compact(text, &mut compact).is_ok() && compact == text
            }
        }
    }

    /// Whether two canonical values mean the same.
    pub fn same(self, a: &str, b: &str) -> bool {
        if self == Self::Json { json::same(a, b) } else { self.essence(a) == self.essence(b) }
    }
}

/// A named, typed place in a row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
    /// Whether a value is a [list](crate::list) of values of that kind.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub list: bool,
}

impl Column {
    pub fn new(name: impl Into<String>, kind: Kind) -> Self {
        Self { name: name.into(), kind, list: false }
    }

    pub fn list_of(name: impl Into<String>, kind: Kind) -> Self {
        Self { name: name.into(), kind, list: true }
    }

    /// The kind of a whole value, which for a list is JSON.
    pub fn whole_kind(&self) -> Kind {
        if self.list { Kind::Json } else { self.kind }
    }
}

/// A constant in a job file that is compared with, or written to, a target's column.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Literal {
    pub kind: Kind,
    /// In the canonical spelling of `kind`.
    pub value: String,
}

impl Literal {
    pub fn new(kind: Kind, value: impl Into<String>) -> Self {
        Self { kind, value: value.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trailing_zeros_matter_only_in_text() {
        assert!(Kind::Decimal.same("10.50", "10.5") && Kind::Decimal.same("100.0", "100"));
        assert!(!Kind::Decimal.same("100", "1") && !Kind::Text.same("1.10", "1.1"));
    }
}
