//! Where an incremental read begins.

use std::fmt;

use jiff::ZonedDateTime;

/// The value of `{{since}}`: a source is to list what has changed at or after it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Since {
    /// Its zone is the one in which the job reads the source's times that have no offset, so `datetime()` is the value
    /// to compare with those.
    Instant(ZonedDateTime),
    /// A counter, such as a row version.
    Integer(i64),
}

/// ISO 8601 in UTC, or the number.
impl fmt::Display for Since {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Instant(instant) => instant.timestamp().fmt(f),
            Self::Integer(number) => number.fmt(f),
        }
    }
}

/// How a source's settings use `{{since}}`. For several texts, the greatest applies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum SinceUse {
    #[default]
    None,
    /// Only as `{{since}}`, which suits an instant and an integer.
    Plain,
    /// With a pattern or in local time, which needs an instant.
    AsTime,
}
