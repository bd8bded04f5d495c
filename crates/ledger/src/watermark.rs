//! Where an incremental job's read began, and how far it came. Stored as JSON in the run.

use std::fmt;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

/// A value of the field by which a source tells what has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Stamp {
    Integer(i64),
    Instant(Timestamp),
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(number) => number.fmt(f),
            Self::Instant(instant) => instant.fmt(f),
        }
    }
}

/// One run's read. The next run goes by that of the latest complete night that stands, so a run that fails or is undone
/// moves nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IncrementalRead {
    /// Stands for the request, the field and the writes. A watermark holds only while they stay the same.
    pub basis: String,
    pub since: Stamp,
    /// Whether it reads all that the source has.
    pub is_full: bool,
    /// The night of the latest full read, which may be this one.
    pub full_night: Date,
    /// When the source was first asked. For a replay, that was in the replayed run.
    pub began: Timestamp,
    /// How far the runs before it had come.
    pub before: Watermark,
    /// How far the job has come if the run is complete. It is `before` until the feed has been read.
    pub after: Watermark,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Watermark {
    /// The value up to which every change has been read. The next read begins there, less the overlap.
    pub reached: Option<Stamp>,
    /// The highest value that has been seen. It is above `reached` after a read that may have passed over records.
    pub highest: Option<Stamp>,
}
