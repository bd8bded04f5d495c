//! What is known of a value when the job is loaded.

use std::fmt;

use bydawn_core::Kind;

/// The types that a value may have. It may always be null too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Type(u8);

impl Type {
    pub const NULL: Self = Self(0);
    pub const TEXT: Self = Self(1);
    pub const NUMBER: Self = Self(2);
    pub const BOOLEAN: Self = Self(4);
    pub const DATE: Self = Self(8);
    pub const DATETIME: Self = Self(16);
    pub const LIST: Self = Self(32);
    pub const DATED: Self = Self::DATE.or(Self::DATETIME);
    pub const ORDERED: Self = Self::TEXT.or(Self::NUMBER).or(Self::DATED);
    pub const SINGLE: Self = Self::ORDERED.or(Self::BOOLEAN);
    pub const ANY: Self = Self::SINGLE.or(Self::LIST);

    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Text | Kind::Json => Self::TEXT,
            Kind::Integer | Kind::Decimal => Self::NUMBER,
            Kind::Boolean => Self::BOOLEAN,
            Kind::Date => Self::DATE,
            Kind::Datetime => Self::DATETIME,
        }
    }

    /// Fails if a value of this type can never be what is wanted.
    pub fn expect(self, wanted: Self) -> Result<(), String> {
        if self == Self::NULL || self.and(wanted) != Self::NULL { Ok(()) } else { Err(self.instead_of(wanted)) }
    }

    pub fn instead_of(self, wanted: Self) -> String {
        format!("expected {wanted}, found {self}{}", self.advice(wanted))
    }

    /// How to bring two types together.
    pub fn advice(self, other: Self) -> &'static str {
        match self.or(other) {
            _ if self == Self::NULL || other == Self::NULL => "; test for it with `== null`, or use `coalesce`",
            both if both == Self::TEXT.or(Self::NUMBER) => "; convert with `decimal()` or `string()`",
            both if both.and(Self::DATED) == Self::NULL => "",
            both if both.and(Self::NUMBER) != Self::NULL => "; see `addDays` and `daysBetween`",
            _ => "; convert with `date()`, `datetime()` or `string()`",
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = ["a text", "a number", "true or false", "a date", "a datetime", "a list"];
        let names: Vec<_> = (0..names.len()).filter(|bit| self.0 >> bit & 1 == 1).map(|bit| names[bit]).collect();
        match *self {
            Self::NULL => f.write_str("null"),
            Self::SINGLE | Self::ANY => f.write_str("a single value"),
            _ => f.write_str(&names.join(" or ")),
        }
    }
}
