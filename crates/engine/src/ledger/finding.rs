//! Entries of the error queue, and of the lists that are kept beside it.

use jiff::civil::Date;
use serde::Serialize;

use crate::id::Id;

/// Why a record, or a deactivation, is waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    Invalid,
    Failed,
    Held,
    Pending,
    /// A row whose deactivation was blocked.
    Absent,
}

impl FindingKind {
    pub const ERRORS: &[Self] = &[Self::Invalid, Self::Failed];
    pub const ALL: &[Self] = &[Self::Invalid, Self::Failed, Self::Held, Self::Pending, Self::Absent];

    pub fn name(self) -> &'static str {
        match self {
            Self::Invalid => "invalid",
            Self::Failed => "failed",
            Self::Held => "held",
            Self::Pending => "pending",
            Self::Absent => "absent",
        }
    }

    pub fn is_error(self) -> bool {
        Self::ERRORS.contains(&self)
    }
}

/// A record that a run did not deliver, and why.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub key: String,
    pub locale: String,
    pub position: String,
    /// Every failing field, separated by `, `.
    pub field: String,
    pub code: String,
    pub message: String,
    pub excerpt: String,
    #[serde(serialize_with = "as_text")]
    pub run: u64,
    pub first_seen: Date,
    pub last_seen: Date,
    /// Nights running, however often each was run.
    pub nights: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remark: Option<super::Remark>,
    #[serde(skip)]
    pub(crate) record: Id,
    #[serde(skip)]
    pub(crate) origin: Origin,
    /// The item's id, if some of its writes landed and this one did not.
    #[serde(skip)]
    pub(crate) half_written_item: Option<Id>,
}

impl Finding {
    pub fn is_escalated(&self, escalation_night: u32) -> bool {
        self.kind.is_error() && self.nights >= escalation_night
    }
}

fn as_text<S: serde::Serializer>(number: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(number)
}

/// Where among the retained parts a record can be read again. All zero if it is no record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Origin {
    pub run: u64,
    pub part: u32,
    /// Counts the part's records from 1.
    pub ordinal: u64,
}

/// What one commit does to the queue.
#[derive(Debug, Default)]
pub(crate) struct QueueChanges {
    pub opened: Vec<Finding>,
    /// Earlier runs' findings, by run and record, that are mended or replaced.
    pub closed: Vec<(u64, Id)>,
    /// This run's own findings, which an earlier attempt stored ahead of a chunk that it never committed.
    pub withdrawn: Vec<Id>,
    /// Closes all of earlier runs' findings of these kinds.
    pub closed_kinds: &'static [FindingKind],
}

impl QueueChanges {
    pub fn append(&mut self, mut other: Self) {
        self.opened.append(&mut other.opened);
        self.closed.append(&mut other.closed);
        self.withdrawn.append(&mut other.withdrawn);
    }
}
