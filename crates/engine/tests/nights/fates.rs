//! The model's rules for the records of a full list, each stated over the whole feed and not as a stream.

use bydawn_engine::job::Duplicates;

use crate::feed::{DEFAULT_LOCALE, KEEP, Record, When};
use crate::site::Setup;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// Its values go to the target, with those that it keeps filled in from older records.
    Due(Cells),
    /// It gives values to a newer record that is due.
    Merged,
    Skipped,
    Invalid,
    Pending,
    Held,
    /// Another record speaks for its key, locale and date.
    Superseded,
    /// An invalid repeat of another record.
    Clash,
}

/// A record's `spec` and `copy`, or a row's `value` and `note`. `None` leaves the target's value as it is.
pub type Cells = [Option<u8>; 2];

/// Who a record is: its key, locale and date or, with no key, all that it says.
pub type Identity = (Option<u8>, &'static str, When, Option<(u8, u8)>);

pub fn identity(record: &Record) -> Identity {
    (record.key, record.locale, record.from, record.key.is_none().then_some((record.spec, record.copy)))
}

pub fn cells(record: &Record) -> Cells {
    [record.spec, record.copy].map(|value| (value != KEEP).then_some(value))
}

pub fn says_the_same(a: &Record, b: &Record) -> bool {
    (a.spec, a.copy, a.suffix) == (b.spec, b.copy, b.suffix)
}

/// `stands_alone` says whether a translation may go with no default-locale row among the records.
pub fn fates(setup: &Setup, night: i32, records: &[Record], stands_alone: &dyn Fn(&Record) -> bool) -> Vec<Fate> {
    let last_wins = setup.duplicates == Duplicates::Last;
    let winner = |record: &Record| {
        let rivals = records.iter().filter(|it| identity(it) == identity(record) && !it.filtered);
        rivals.max_by_key(|it| if last_wins { it.line } else { !it.line })
    };
    let is_due = |record: &Record| !matches!(record.from, When::Night(from) if from > night);
    let newest = |key, locale| {
        let rows = records.iter().filter(|it| (it.key, it.locale) == (key, locale) && is_due(it));
        rows.filter(|it| winner(it) == Some(it)).max_by_key(|it| it.from)
    };
    let fate = |record: &Record| {
        let Some(first) = winner(record).filter(|_| !record.filtered) else { return Fate::Superseded };
        if first != record {
            return if last_wins || (record.is_valid() && says_the_same(record, first)) {
                Fate::Superseded
            } else {
                Fate::Clash
            };
        }
        if !record.is_valid() {
            return Fate::Invalid;
        }
        let Some(current) = newest(record.key, record.locale).filter(|_| is_due(record)) else { return Fate::Pending };
        let has_default = newest(record.key, DEFAULT_LOCALE).map_or_else(|| stands_alone(record), Record::is_valid);
        if !has_default || current.from == When::Unreadable {
            Fate::Held
        } else if current != record {
            Fate::Skipped
        } else {
            Fate::Due(cells(record))
        }
    };
    records.iter().map(fate).collect()
}
