//! The model's rules for a feed's records, each stated over the whole feed and not as a stream.

use bydawn_engine::job::Duplicates;

use crate::feed::{DEFAULT_LOCALE, Record, When};
use crate::site::Setup;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Due,
    Skipped,
    Invalid,
    Pending,
    Held,
    /// Another record speaks for its key, locale and date.
    Superseded,
    /// An invalid repeat of another record.
    Clash,
}

/// Who a record is: its key, locale and date or, with no key, all that it says.
pub type Identity = (Option<u8>, &'static str, When, Option<(u8, u8)>);

pub fn identity(record: &Record) -> Identity {
    (record.key, record.locale, record.from, record.key.is_none().then_some((record.spec, record.copy)))
}

/// What earlier nights add to the rules.
pub struct Past<'a> {
    /// Whether a translation may go with no default-locale row in the feed.
    pub stands_alone: &'a dyn Fn(&Record) -> bool,
    /// Whether such a translation was held before, for an invalid row that has not been mended.
    pub waits: &'a dyn Fn(&Record) -> bool,
    pub is_outdated: &'a dyn Fn(&Record) -> bool,
}

/// `own` is the feed that the run fetched. The other records are carried over from earlier feeds.
pub fn fates(setup: &Setup, night: i32, records: &[Record], own: u64, past: &Past<'_>) -> Vec<Fate> {
    let last_wins = setup.duplicates == Duplicates::Last;
    let namesakes = |record: Record| records.iter().filter(move |it| identity(it) == identity(&record));
    let dropped = |record: &Record| namesakes(*record).any(|it| it.filtered && it.feed() > record.feed());
    let winner = |record: &Record| {
        let rivals = namesakes(*record).filter(|it| !it.filtered && !dropped(it));
        rivals.max_by_key(|it| (it.feed(), if last_wins { it.line } else { !it.line }))
    };
    let is_due = |record: &Record| !matches!(record.from, When::Night(from) if from > night);
    let newest = |key, locale| {
        let rows = records.iter().filter(|it| (it.key, it.locale) == (key, locale) && is_due(it));
        rows.filter(|it| winner(it) == Some(it) && (it.is_valid() || !(past.is_outdated)(it))).max_by_key(|it| it.from)
    };
    let fate = |record: &Record| {
        if dropped(record) {
            return Fate::Superseded;
        }
        let Some(first) = winner(record).filter(|_| !record.filtered) else { return Fate::Skipped };
        if first != record {
            let is_exact = record.is_valid() && (record.spec, record.copy) == (first.spec, first.copy);
            return if last_wins || record.feed() != own || is_exact { Fate::Superseded } else { Fate::Clash };
        }
        if !record.is_valid() {
            return Fate::Invalid;
        }
        let Some(current) = newest(record.key, record.locale).filter(|_| is_due(record)) else { return Fate::Pending };
        let has_default =
            newest(record.key, DEFAULT_LOCALE).map_or_else(|| (past.stands_alone)(record), Record::is_valid);
        if !has_default || current.from == When::Unreadable {
            Fate::Held
        } else if current != record || (past.is_outdated)(record) {
            Fate::Skipped
        } else if newest(record.key, DEFAULT_LOCALE).is_none() && (past.waits)(record) {
            Fate::Held
        } else {
            Fate::Due
        }
    };
    records.iter().map(fate).collect()
}
