//! The model's rules for a feed of changes, where records of several nights meet.

use std::cmp::Reverse;

use bydawn_engine::job::Duplicates;

use crate::fates::{Cells, Fate, cells, identity, says_the_same};
use crate::feed::{DEFAULT_LOCALE, Record, When};
use crate::site::Setup;

/// A record, with what the queue remembers of it if it has been waiting.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Offer {
    pub record: Record,
    pub is_waiting: bool,
    pub is_repeat: bool,
    /// Whether a later record has set `spec`, and `copy`.
    pub overtaken: [bool; 2],
    /// Whether `overtaken` also covers the records of later dates that have been sent.
    pub covers_later_dates: bool,
}

impl Offer {
    pub fn new(record: Record) -> Self {
        Self { record, is_waiting: false, is_repeat: false, overtaken: [false; 2], covers_later_dates: false }
    }

    fn cells(&self) -> Cells {
        [0, 1].map(|field| cells(&self.record)[field].filter(|_| !self.overtaken[field]))
    }

    fn is_whole(&self) -> bool {
        self.cells().iter().all(Option::is_some) && !self.covers_later_dates
    }

    fn is_valid(&self) -> bool {
        Record { spec: if self.overtaken[0] { 0 } else { self.record.spec }, ..self.record }.is_valid()
    }
}

/// What earlier nights add to the rules.
pub struct Past<'a> {
    /// Whether a translation may go with no default-locale row among the records.
    pub stands_alone: &'a dyn Fn(&Record) -> bool,
    pub is_outdated: &'a dyn Fn(&Record) -> bool,
}

fn feed(setup: &Setup, record: &Record) -> (u64, usize) {
    (record.feed(), if setup.has_files() { record.page() } else { 0 })
}

/// Gives each offer as it is after tonight, with its fate. They come out newest first.
pub fn merge(setup: &Setup, night: i32, offers: &[Offer], past: &Past<'_>) -> Vec<(Offer, Fate)> {
    let first_wins = setup.duplicates == Duplicates::First && !setup.keeps;
    let mut offers = offers.to_vec();
    offers.sort_by_key(|Offer { record, .. }| {
        let line = if first_wins { record.line } else { !record.line };
        (record.locale != DEFAULT_LOCALE, Reverse(record.from), Reverse(feed(setup, record)), line)
    });
    let is_due = |record: &Record| !matches!(record.from, When::Night(from) if from > night);
    let mut unmended = offers.clone();
    unmended.retain(|offer| !is_mended(setup, &is_due, offer, &offers));
    let mut judged: Vec<(Offer, Fate)> = Vec::new();
    let mut passed_by = Vec::new();
    for mut offer in offers.iter().copied() {
        let record = offer.record;
        let mended = is_mended(setup, &is_due, &offer, &offers).then_some(Fate::Superseded);
        let fate =
            match mended.or_else(|| replacement(setup, is_due(&record), &mut offer, (&offers, &unmended), &judged)) {
                Some(fate) => fate,
                None if !offer.is_valid() => Fate::Invalid,
                None if !is_due(&record) => Fate::Pending,
                None => fate_when_due(setup, &is_due, &offer, &mut judged, past),
            };
        if setup.keeps && matches!(fate, Fate::Invalid | Fate::Clash | Fate::Held) {
            passed_by.extend(sent_for_later_date(&offer, &judged, past).map(|cells| (judged.len(), cells)));
        }
        judged.push((offer, fate));
    }
    for (place, cells) in passed_by {
        let offer = &mut judged[place].0;
        offer.overtaken = [0, 1].map(|field| offer.overtaken[field] || cells[field].is_some());
        offer.covers_later_dates = true;
    }
    judged
}

/// What a record of a later date sends tonight, unless an earlier night has sent one that the offer knows nothing of.
fn sent_for_later_date(offer: &Offer, newer: &[(Offer, Fate)], past: &Past<'_>) -> Option<Cells> {
    let record = &offer.record;
    let is_dated = matches!(record.from, When::Night(_));
    let is_later = |it: &Record| (it.key, it.locale) == (record.key, record.locale) && it.from > record.from;
    let sent = newer.iter().find_map(|(it, fate)| match fate {
        Fate::Due(cells) if is_later(&it.record) => Some(*cells),
        _ => None,
    });
    sent.filter(|_| is_dated && (offer.covers_later_dates || !(past.is_outdated)(record)))
}

/// The earlier record of its feed to which an offer loses, under `duplicates = "first"`.
fn beaten_by<'a>(setup: &Setup, offer: &Offer, all: &'a [Offer]) -> Option<&'a Offer> {
    let record = &offer.record;
    let competes = |it: &&Offer| {
        let is_rival = identity(&it.record) == identity(record) && feed(setup, &it.record) == feed(setup, record);
        is_rival && !it.record.filtered && !it.is_waiting && it.is_whole()
    };
    let first = all.iter().filter(competes).min_by_key(|it| it.record.line).filter(|_| competes(&offer));
    let first = first.filter(|first| setup.duplicates == Duplicates::First && first.record != *record);
    first.filter(|first| !(setup.keeps && says_the_same(&first.record, record)))
}

/// Whether an offer is invalid, and a sound record of a later feed and another date sets all that it would.
fn is_mended(setup: &Setup, is_due: &dyn Fn(&Record) -> bool, offer: &Offer, all: &[Offer]) -> bool {
    let record = &offer.record;
    let mends = |later: &Offer| {
        let new = &later.record;
        let is_sound = new.is_valid() && !new.filtered && !later.is_repeat && beaten_by(setup, later, all).is_none();
        let is_current = record.from == When::Unreadable || (new.from > record.from && is_due(new));
        let sets_all = (0..2).all(|field| offer.cells()[field].is_none() || cells(new)[field].is_some());
        let is_later = (new.key, new.locale) == (record.key, record.locale) && feed(setup, new) > feed(setup, record);
        is_later && is_sound && is_current && sets_all
    };
    (!record.is_valid() || offer.is_repeat) && !record.filtered && all.iter().any(mends)
}

/// The fate of a record that others with its key, locale and date have replaced or beaten.
fn replacement(
    setup: &Setup,
    is_due: bool,
    offer: &mut Offer,
    (all, unmended): (&[Offer], &[Offer]),
    newer: &[(Offer, Fate)],
) -> Option<Fate> {
    let (record, own_feed) = (offer.record, feed(setup, &offer.record));
    let namesakes = || all.iter().filter(|it| identity(&it.record) == identity(&record));
    let is_taken_back = |it: &Offer, is_due: bool| {
        let takes_back =
            |by: &Offer| by.record.filtered && by.is_whole() && feed(setup, &by.record) > feed(setup, &it.record);
        (it.is_waiting || !it.record.is_valid() || !is_due) && namesakes().any(takes_back)
    };
    if record.filtered || is_taken_back(offer, is_due) {
        return Some(Fate::Superseded);
    }
    let beaten_by = beaten_by(setup, offer, all);
    if offer.is_repeat || beaten_by.is_some() {
        offer.is_repeat = true;
        let is_exact = record.is_valid() && beaten_by.is_some_and(|first| says_the_same(&first.record, &record));
        let came_again = namesakes()
            .filter(|it| unmended.contains(it))
            .any(|it| !it.record.filtered && !is_taken_back(it, is_due) && feed(setup, &it.record) > own_feed);
        return Some(if is_exact || came_again { Fate::Superseded } else { Fate::Clash });
    }

    let still_speaks = |(it, fate): &&(Offer, Fate)| {
        identity(&it.record) == identity(&record) && !matches!(fate, Fate::Superseded | Fate::Clash)
    };
    let newer: Vec<Offer> = newer.iter().filter(still_speaks).map(|it| it.0).collect();
    let wins_feed =
        |it: &Offer| setup.duplicates == Duplicates::Last && it.is_whole() && feed(setup, &it.record) == own_feed;
    // What made an offer whole is judged before tonight's records overtook it.
    let was_whole = |it: &Offer| all.iter().any(|before| before.record == it.record && wins_feed(before));
    for field in 0..2 {
        let is_set_since = newer.iter().any(|it| it.is_valid() && it.cells()[field].is_some());
        offer.overtaken[field] |= is_set_since && cells(&record)[field].is_some();
    }
    let rivals: Vec<_> = newer.iter().filter(|it| it.is_valid() || !offer.is_valid()).collect();
    let is_hidden =
        |field: usize| offer.cells()[field].is_none() || rivals.iter().any(|it| it.cells()[field].is_some());
    let is_sent_again = newer.iter().any(|it| !it.is_valid() && says_the_same(&it.record, &record));
    (newer.iter().any(was_whole) || is_sent_again || (!rivals.is_empty() && (0..2).all(is_hidden)))
        .then_some(Fate::Superseded)
}

/// For a valid record whose date has come. `newer` has the item's default locale, and this locale's newer records.
fn fate_when_due(
    setup: &Setup,
    is_due: &dyn Fn(&Record) -> bool,
    offer: &Offer,
    newer: &mut [(Offer, Fate)],
    past: &Past<'_>,
) -> Fate {
    let record = &offer.record;
    let in_locale = |it: &Offer, locale| (it.record.key, it.record.locale) == (record.key, locale);
    let winner = |newer: &[(Offer, Fate)], locale| {
        newer.iter().position(|(it, fate)| in_locale(it, locale) && matches!(fate, Fate::Due(_) | Fate::Skipped))
    };
    if let Some(place) = winner(newer, record.locale) {
        let Fate::Due(merged) = &mut newer[place].1 else { return Fate::Skipped };
        let filled = [0, 1].map(|field| merged[field].or(offer.cells()[field]));
        if filled == *merged || (!offer.is_waiting && (past.is_outdated)(record)) {
            return Fate::Skipped;
        }
        *merged = filled;
        return Fate::Merged;
    }
    // An invalid record counts if it would have won, and came no earlier than this record and than the one that has.
    let holds_up = |locale| {
        let won = winner(newer, locale);
        let since = won.iter().map(|&place| &newer[place].0.record).chain([record]).map(|it| feed(setup, it)).max();
        newer[..won.unwrap_or(newer.len())].iter().any(|(it, fate)| {
            let would_have_won = *fate == Fate::Invalid && is_due(&it.record) && !(past.is_outdated)(&it.record);
            let is_other = identity(&it.record) != identity(record);
            in_locale(it, locale) && would_have_won && is_other && Some(feed(setup, &it.record)) >= since
        })
    };
    let has_default =
        record.locale == DEFAULT_LOCALE || winner(newer, DEFAULT_LOCALE).is_some() || (past.stands_alone)(record);
    if holds_up(DEFAULT_LOCALE) || holds_up(record.locale) || !has_default {
        Fate::Held
    } else if (past.is_outdated)(record) && (!offer.covers_later_dates || offer.cells() == [None; 2]) {
        Fate::Skipped
    } else {
        Fate::Due(offer.cells())
    }
}
