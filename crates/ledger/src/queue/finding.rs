//! The queue as people see it.

use bydawn_core::{Result, shorten};
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::details::{Fault, RecordValue};
use crate::database::Value;
use crate::encoding::damaged;
use crate::id::Id;

/// Why a record, or a deactivation, is waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    Invalid,
    Failed,
    Held,
    /// Held by the brake, until a person approves it. People see it as held.
    #[serde(rename = "held")]
    Abnormal,
    Pending,
    /// A row whose deactivation was blocked.
    Absent,
}

impl FindingKind {
    pub const ERRORS: &[Self] = &[Self::Invalid, Self::Failed];
    pub const HELD: &[Self] = &[Self::Held, Self::Abnormal];
    pub const ALL: &[Self] = &[Self::Invalid, Self::Failed, Self::Held, Self::Abnormal, Self::Pending, Self::Absent];

    /// As people see it.
    pub fn name(self) -> &'static str {
        if self == Self::Abnormal { Self::Held.stored_name() } else { self.stored_name() }
    }

    pub(super) fn stored_name(self) -> &'static str {
        match self {
            Self::Invalid => "invalid",
            Self::Failed => "failed",
            Self::Held => "held",
            Self::Abnormal => "abnormal",
            Self::Pending => "pending",
            Self::Absent => "absent",
        }
    }

    pub fn is_error(self) -> bool {
        Self::ERRORS.contains(&self)
    }

    pub(super) fn read(value: Value<'_>) -> Result<Self> {
        Self::ALL.iter().copied().find(|kind| Some(kind.stored_name()) == value.optional_text()).ok_or_else(damaged)
    }

    /// The kinds' names, as a list in SQL.
    pub(crate) fn list(kinds: &[Self]) -> String {
        kinds.iter().map(|kind| format!("'{}'", kind.stored_name())).collect::<Vec<_>>().join(", ")
    }
}

/// A record that a run did not deliver, and why.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub key: String,
    /// The value of the job's `label` field. Empty if there is none.
    pub label: String,
    pub locale: String,
    pub position: String,
    /// Every failing field, separated by `, `.
    pub field: String,
    pub code: String,
    pub message: String,
    pub excerpt: String,
    /// At least one.
    pub faults: Vec<Fault>,
    /// Empty unless it is an error whose record could be read.
    pub values: Vec<RecordValue>,
    /// The latest complete night that found it, or the run that was asked about.
    #[serde(serialize_with = "as_text")]
    pub run: u64,
    pub first_seen: Date,
    pub last_seen: Date,
    /// Nights running, however often each was run.
    pub nights: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remark: Option<Remark>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dismissal: Option<Dismissal>,
    #[serde(skip)]
    pub(super) record: Id,
}

impl Finding {
    /// The code of the entry for a whole part that cannot be read. It cannot be dismissed, since changes wait in it.
    pub const UNREADABLE_PART: &str = "unreadable_part";

    /// At most so many characters of a text, without the NUL on which PostgreSQL, terminals and spreadsheets stumble.
    pub fn shown(text: &str, most: usize) -> String {
        shorten(text, most).replace('\0', "␀")
    }

    /// A key or a locale as the queue shows it.
    pub fn shown_key(text: &str) -> String {
        Self::shown(text, 500)
    }

    /// Names the entry among those of its run.
    pub fn entry(&self) -> u128 {
        u128::from_be_bytes(self.record.to_bytes())
    }

    /// Only what may leave by mail or go into a target: the values that the job reads.
    ///
    /// An invalid record's excerpt is the source's text, which has other values too. So may the key of a broken row.
    pub fn without_source_text(mut self) -> Self {
        if self.kind != FindingKind::Invalid {
            return self;
        }
        let row = std::mem::take(&mut self.excerpt);
        for text in [&mut self.key, &mut self.locale] {
            // An unclosed quote can make one value of the rest of its row.
            let may_span_columns = self.code == "unclosed_quote" && text.contains(DELIMITERS);
            if may_span_columns || (self.code == "ragged_row" && !leads_row(text, &row)) {
                text.clear();
            }
        }
        self
    }

    pub fn is_escalated(&self, escalation_night: u32) -> bool {
        self.kind.is_error() && self.nights >= escalation_night
    }
}

const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];

/// Whether a key's values are the first of a CSV row. Only there can a stray delimiter not have put another in their place.
fn leads_row(key: &str, row: &str) -> bool {
    let mut cells = row.split(DELIMITERS).map(|cell| cell.trim().trim_matches('"'));
    key.split('|').all(|value| cells.next() == Some(value))
}

fn as_text<S: serde::Serializer>(number: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(number)
}

/// The findings that share a kind, and a fault's code and field. A record with several faults is in several groups.
#[derive(Clone, Debug, Serialize)]
pub struct FindingGroup {
    pub kind: FindingKind,
    pub code: String,
    pub field: String,
    /// What the source calls the field.
    pub column: String,
    pub count: u64,
}

/// A note and an owner. It stays with its item from night to night, until the item is mended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Remark {
    pub owner: String,
    /// Who chose the owner, and when.
    pub owner_by: String,
    pub owner_at: Timestamp,
    pub note: String,
    /// Who wrote the note, and when.
    pub by: String,
    pub at: Timestamp,
}

/// Why a person has closed an error without mending it. Stored as JSON: a field may be added, with a default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dismissal {
    pub reason: String,
    pub by: String,
    pub at: Timestamp,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_key_at_the_start_of_a_ragged_row_is_sure() {
        assert!(leads_row("k1", "k1,a,b") && leads_row("DE|7", "\"DE\"; 7;x"));
        assert!(!leads_row("secret", "a,b,secret,k1") && !leads_row("DE|secret", "DE,x,secret,7"));
    }
}
