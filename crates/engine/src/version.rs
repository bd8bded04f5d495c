//! `[item] version`: a record's place among the others of its key.

use bydawn_core::{Cell, Column, Kind, Problem, Result, Row, utc_time};
use bydawn_ledger::encoding::{Decoder, damaged};
use bydawn_ledger::{Id, Version};
use jiff::civil::{Date, DateTime};

/// The digits that a version may have before and after its point.
const WHOLE_DIGITS: usize = 19;
const FRACTION_DIGITS: usize = 9;
/// A version's first bytes stand for its field, and the others for its value.
const FIELD_BYTES: usize = 4;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RecordVersion {
    /// The default, which is below all others, if the job has no versions or this one cannot be read.
    pub value: Version,
    pub standing: Standing,
}

/// How a record's version compares with the one that has been delivered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Standing {
    /// The record may be delivered, and that leaves the delivered version as it is.
    #[default]
    Current,
    /// Once the record has been delivered, its version is the delivered one.
    New,
    /// The record is skipped.
    Outdated,
}

impl RecordVersion {
    pub fn is_known(&self) -> bool {
        self.value != Version::default()
    }

    /// The version to note once the record has been delivered.
    pub fn if_new(&self) -> Option<Version> {
        (self.standing == Standing::New).then_some(self.value)
    }

    /// Whether another version came from the same field, so that the two can be compared.
    pub fn is_comparable_with(&self, other: Version) -> bool {
        self.value.0[..FIELD_BYTES] == other.0[..FIELD_BYTES]
    }

    /// For a scratch file.
    pub fn encode(&self, out: &mut Vec<u8>) {
        if !self.is_known() {
            return out.push(0);
        }
        out.push(1 + self.standing as u8);
        out.extend_from_slice(&self.value.0);
    }

    pub fn decode(from: &mut Decoder<'_>) -> Result<Self> {
        let standing = match from.array()? {
            [0] => return Ok(Self::default()),
            [1] => Standing::Current,
            [2] => Standing::New,
            [3] => Standing::Outdated,
            _ => return Err(damaged()),
        };
        Ok(Self { value: Version(from.array()?), standing })
    }
}

/// Reads the version from a mapped record's `field`, which has broken no rule.
pub(crate) fn read_version(columns: &[Column], field: usize, mut values: Row<'_>) -> Result<RecordVersion, Problem> {
    let Column { name, kind, .. } = &columns[field];
    let problem = |code, message: String| Problem::new(code, message).in_field(name);
    let text = values.nth(field).and_then(Cell::value);
    let text = text.ok_or_else(|| problem("required", "is empty, but is the record's version".into()))?;
    let number = match kind {
        Kind::Date => text.parse::<Date>().ok().map(|date| nanoseconds(date.into())),
        Kind::Datetime => utc_time(text).map(nanoseconds),
        _ => billionths(text),
    };
    let number = number.ok_or_else(|| {
        let limit = format!("{WHOLE_DIGITS} digits before the point and {FRACTION_DIGITS} after it");
        problem("range", format!("cannot be ordered, since a version is a time, or a number of at most {limit}"))
    })?;
    // The offset makes every number positive, so that its bytes sort as it does.
    let mut bytes = (number + (1 << 95)).to_be_bytes();
    let is_time = matches!(kind, Kind::Date | Kind::Datetime);
    bytes[..FIELD_BYTES].copy_from_slice(&Id::of(name).within(is_time.into()).to_bytes()[..FIELD_BYTES]);
    Ok(RecordVersion { value: Version(bytes), standing: Standing::Current })
}

fn nanoseconds(time: DateTime) -> i128 {
    time.duration_since(DateTime::ZERO).as_nanos()
}

fn billionths(number: &str) -> Option<i128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let fraction = fraction.trim_end_matches('0');
    let fits = whole.trim_start_matches('-').len() <= WHOLE_DIGITS && fraction.len() <= FRACTION_DIGITS;
    format!("{whole}{fraction:0<FRACTION_DIGITS$}").parse().ok().filter(|_| fits)
}

#[cfg(test)]
mod tests {
    use bydawn_core::RowBuf;

    use super::*;

    fn version(kind: Kind, text: &str) -> Option<Version> {
        let row = RowBuf::from_iter([Cell::Value(text)]);
        read_version(&[Column::new("v", kind)], 0, row.row()).ok().map(|version| version.value)
    }

    #[test]
    fn versions_sort_by_their_meaning() {
        let numbers = ["-9999999999999999999", "-1.5", "-0.5", "0", "0.000000001", "9", "10", "9999999999999999999.9"];
        let times = ["0001-01-01T00:00:00Z", "2027-01-09T09:00:00Z", "2027-01-09T09:00:00.5Z", "9999-12-31T23:59:59Z"];
        for (kind, texts) in [(Kind::Decimal, &numbers[..]), (Kind::Datetime, &times)] {
            let versions: Vec<_> = texts.iter().map(|text| version(kind, text).unwrap()).collect();
            assert!(versions.is_sorted_by(|a, b| a < b), "{texts:?}");
        }
        assert_eq!(version(Kind::Decimal, "7.0000000000"), version(Kind::Integer, "7"));
        assert_eq!(version(Kind::Date, "2027-01-09"), version(Kind::Datetime, "2027-01-09T00:00:00Z"));
        assert_eq!(["0.0000000001", "10000000000000000000"].map(|text| version(Kind::Decimal, text)), [None, None]);
    }
}
