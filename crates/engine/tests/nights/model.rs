//! What a run should do, worked out from the documented rules with plain maps.

use std::collections::{BTreeMap, BTreeSet};

use bydawn_engine::job::{Feed, Scope};
use bydawn_ledger::{Counts, FindingKind};

use crate::fates::{Cells, Fate, Identity, fates, identity};
use crate::feed::{DEFAULT_LOCALE, KEEP, Record, When};
use crate::merges::{Offer, Past, merge};
use crate::site::Setup;
use crate::store::{RowKey, Sent, Stored, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Night { force: bool },
    Key(u8),
    OnlyFailed,
    Approve,
    Repair,
}

/// What the job has been told about a row that it sent.
#[derive(Clone, Copy, Debug, Default)]
struct Belief {
    /// What the last record that landed said.
    delivered: Option<Version>,
    /// Each column's last delivered value, and whether a change in doubt may have altered it.
    values: Cells,
    doubtful: [bool; 2],
    in_doubt: bool,
    off: bool,
    off_in_doubt: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Version {
    cells: Cells,
    suffix: &'static str,
    from: When,
}

/// What a record's values are, under some edition of the mapping.
type Content = (u8, u8, &'static str);

/// Whose streak of failures an entry belongs to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Record(Identity),
    Repeat(Identity, Content),
    Row(RowKey),
}

impl Owner {
    fn key(&self) -> Option<u8> {
        match self {
            Self::Record(of) | Self::Repeat(of, _) => of.0,
            Self::Row(row) => Some(row.1),
        }
    }
}

/// In a feed of changes, each waiting record has an entry of its own, so its text is part of the subject.
pub type Subject = (Owner, Option<Content>);

#[derive(Clone, Debug)]
pub struct Entry {
    pub kind: FindingKind,
    pub first_night: i32,
    pub offer: Option<Offer>,
    pub is_refused_deactivation: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Write {
    Values { cells: Cells, version: Version, activates: bool },
    Deactivate,
}

#[derive(Clone, Default)]
pub struct Model {
    pub rows: Table,
    pub queue: BTreeMap<Subject, Entry>,
    /// The last complete night that stands.
    pub last_complete: u64,
    /// Whether the latest night that stands is that one.
    pub is_night_complete: bool,
    /// The rows that someone else has overwritten or deleted.
    pub damaged: BTreeSet<RowKey>,
    pub tonight: Tonight,
    beliefs: BTreeMap<RowKey, Belief>,
}

/// What `at_most` is measured by: the runs of the latest night, since its last approval.
#[derive(Clone, Default)]
pub struct Tonight {
    pub night: Option<i32>,
    /// The rows that those runs have deactivated, and for which nothing has been sent since.
    pub deactivated: BTreeSet<RowKey>,
    /// By write, the active rows that the first complete read found.
    pub active_at_start: Option<[usize; 2]>,
}

/// One run, as it should go if nothing stops it.
pub struct Forecast<'a> {
    before: &'a Model,
    setup: Setup,
    refusing: &'a BTreeSet<RowKey>,
    night: i32,
    pub counts: Counts,
    pub writes: BTreeMap<RowKey, Write>,
    pub refused: BTreeSet<RowKey>,
    /// The values that each row of a record that succeeds must have, whether it was sent or not.
    pub promised: BTreeMap<RowKey, Cells>,
    pub queue: BTreeMap<Subject, Entry>,
    pub blocked: bool,
    /// By write, the active rows before any is deactivated.
    pub active: [usize; 2],
}

/// The rows that take values from a record, each with its own of the record's `cells`.
fn rows_of(setup: &Setup, record: &Record, [spec, copy]: Cells) -> Vec<(RowKey, Cells)> {
    let Some(key) = record.key else { return Vec::new() };
    let (locale, copy) = (if setup.locales { record.locale } else { "" }, copy.map(|copy| copy + setup.edition));
    let rows =
        [((0, key, String::new()), [spec, copy.filter(|_| setup.keeps)]), ((1, key, locale.into()), [copy, None])];
    rows.into_iter().take(setup.writes).skip(usize::from(record.locale != DEFAULT_LOCALE)).collect()
}

fn keys_of(setup: &Setup, record: &Record) -> Vec<RowKey> {
    rows_of(setup, record, [None; 2]).into_iter().map(|row| row.0).collect()
}

impl Model {
    pub fn forecast<'a>(&'a self, setup: Setup, refusing: &'a BTreeSet<RowKey>, night: i32) -> Forecast<'a> {
        let (counts, writes, refused, promised) = Default::default();
        let queue = self.queue.clone();
        Forecast {
            before: self,
            setup,
            refusing,
            night,
            counts,
            writes,
            refused,
            promised,
            queue,
            blocked: false,
            active: [0; 2],
        }
    }

    /// Follows a write to the target, whose answer may never have come.
    pub fn follow(&mut self, sent: &Sent, write: Write) {
        let (Sent { row, landed, answered }, old) = (sent, self.rows.get(&sent.row).copied());
        if *answered && !landed {
            return;
        }
        if *answered && matches!(write, Write::Deactivate) && self.tonight.night.is_some() {
            self.tonight.deactivated.insert(row.clone());
        } else {
            self.tonight.deactivated.remove(row);
        }
        let belief = self.beliefs.entry(row.clone()).or_default();
        let stored = match write {
            Write::Deactivate => {
                belief.off = true;
                belief.off_in_doubt = !answered;
                old.map(|old| Stored { active: Some(false), ..old })
            }
            Write::Values { cells, version, activates } => {
                belief.in_doubt = !answered;
                belief.delivered = answered.then_some(version).or(belief.delivered);
                for column in (0..2).filter(|&column| cells[column].is_some()) {
                    belief.doubtful[column] =
                        !answered && (belief.doubtful[column] || cells[column] != belief.values[column]);
                    belief.values[column] = if *answered { cells[column] } else { belief.values[column] };
                }
                if activates {
                    belief.off &= !answered;
                    belief.off_in_doubt = belief.off;
                }
                Some(Stored {
                    value: cells[0].or(old.map(|old| old.value)).unwrap_or(Stored::UNSET),
                    note: cells[1].or(old.map(|old| old.note)).unwrap_or(Stored::UNSET),
                    active: activates.then_some(true).or(old.and_then(|old| old.active)),
                })
            }
        };
        self.rows.extend(stored.filter(|_| *landed).map(|stored| (row.clone(), stored)));
    }

    fn belief(&self, row: &RowKey) -> Belief {
        self.beliefs.get(row).copied().unwrap_or_default()
    }

    pub fn is_off(&self, row: &RowKey) -> bool {
        self.belief(row).off
    }

    /// The delivered rows that are gone, or that have another value than one that is certain.
    pub fn drifted(&self) -> BTreeSet<RowKey> {
        let has_drifted = |(row, belief): &(&RowKey, &Belief)| match self.rows.get(row) {
            None => !belief.off,
            Some(stored) => [stored.value, stored.note].into_iter().enumerate().any(|(column, now)| {
                !belief.doubtful[column] && belief.values[column].is_some_and(|value| value != now)
            }),
        };
        let delivered = self.beliefs.iter().filter(|(_, belief)| belief.delivered.is_some());
        delivered.filter(has_drifted).map(|(row, _)| row.clone()).collect()
    }

    fn waiting(&self, wanted: impl Fn(FindingKind) -> bool) -> impl Iterator<Item = Offer> {
        let offers = self.queue.values().filter(move |entry| wanted(entry.kind)).filter_map(|entry| entry.offer);
        offers.map(|offer| Offer { is_waiting: true, ..offer })
    }
}

impl Forecast<'_> {
    /// `carried` is what unfinished and undone runs of a feed of changes have fetched.
    pub fn of(mut self, command: Command, feed: &[Record], carried: &[Record]) -> Self {
        let (before, is_full) = (self.before, self.setup.feed == Feed::Full);
        let mut offers: Vec<_> = feed.iter().copied().map(Offer::new).collect();
        match command {
            Command::Night { force } if is_full => {
                self.queue.clear();
                self.sync(&offers, force, false);
                self.sweep(feed);
            }
            Command::Night { force } => {
                offers.extend(carried.iter().copied().map(Offer::new));
                let is_carried = |offer: &Offer| carried.iter().any(|it| it.line == offer.record.line);
                offers.extend(before.waiting(|_| true).filter(|offer| !is_carried(offer)));
                self.sync(&offers, force, true);
            }
            Command::Key(key) => {
                offers.extend(before.waiting(|_| !is_full));
                offers.retain(|offer| offer.record.key == Some(key));
                let is_listed = |row: &RowKey| offers.iter().any(|it| ["", it.record.locale].contains(&&*row.2));
                self.queue.retain(|(owner, _), entry| match owner {
                    _ if !is_full || offers.is_empty() => true,
                    Owner::Record(of) | Owner::Repeat(of, _) => of.0 != Some(key),
                    Owner::Row(row) if entry.kind == FindingKind::Absent => {
                        row.1 != key || !is_listed(row) || !self.setup.sweeps
                    }
                    Owner::Row(row) => row.1 != key,
                });
                self.sync(&offers, true, !is_full);
            }
            Command::OnlyFailed => {
                self.sync(&before.waiting(|kind| kind == FindingKind::Failed).collect::<Vec<_>>(), false, true);
                let was_refused = |row: &RowKey| {
                    before.queue.get(&(Owner::Row(row.clone()), None)).is_some_and(|it| it.is_refused_deactivation)
                };
                self.deactivate(self.going(&|row| before.is_night_complete && was_refused(row)));
            }
            Command::Approve => {
                self.queue.retain(|_, entry| entry.kind != FindingKind::Absent);
                self.deactivate(self.going(&|row| before.queue.contains_key(&blocked(row))));
            }
            Command::Repair => self.repair(),
        }
        self
    }

    fn report(&mut self, subject: Subject, kind: FindingKind, offer: Option<Offer>) {
        let same_trouble = |((owner, _), it): &(&Subject, &Entry)| {
            *owner == subject.0 && (it.kind == kind || (it.kind.is_error() && kind.is_error()))
        };
        let is_items_error = |((owner, _), it): &(&Subject, &Entry)| {
            owner.key().is_some() && owner.key() == subject.0.key() && it.kind.is_error() && kind.is_error()
        };
        let of_item = self.before.queue.iter().filter(is_items_error).min_by_key(|it| it.1.first_night);
        let first_night =
            self.before.queue.iter().find(same_trouble).or(of_item).map_or(self.night, |it| it.1.first_night);
        let is_refused_deactivation = kind == FindingKind::Failed
            && matches!(&subject.0, Owner::Row(row) if matches!(self.writes.get(row), Some(Write::Deactivate)));
        self.queue.insert(subject, Entry { kind, first_night, offer, is_refused_deactivation });
    }

    fn subject(&self, offer: &Offer) -> Subject {
        let (record, edition) = (&offer.record, self.setup.edition);
        let mapped = (record.spec, if record.copy == KEEP { KEEP } else { record.copy + edition }, record.suffix);
        let owner =
            if offer.is_repeat { Owner::Repeat(identity(record), mapped) } else { Owner::Record(identity(record)) };
        (owner, (self.setup.feed == Feed::Changes).then_some((record.spec, record.copy, record.suffix)))
    }

    fn judge(&self, offers: &[Offer], force: bool, builds_on_past: bool) -> Vec<(Offer, Fate)> {
        let (before, setup, tonight) = (self.before, &self.setup, When::Night(self.night));
        let dates = |record: &Record| -> Vec<When> {
            keys_of(setup, record).iter().filter_map(|row| Some(before.belief(row).delivered?.from)).collect()
        };
        let stands_alone =
            |record: &Record| builds_on_past && !dates(&Record { locale: DEFAULT_LOCALE, ..*record }).is_empty();
        if setup.feed == Feed::Full {
            let records: Vec<_> = offers.iter().map(|offer| offer.record).collect();
            let judged = offers.iter().zip(fates(setup, self.night, &records, &stands_alone));
            return judged.map(|(offer, fate)| (Offer { is_repeat: fate == Fate::Clash, ..*offer }, fate)).collect();
        }
        let is_outdated = |record: &Record| {
            !force
                && record.from != When::Undated
                && dates(record).into_iter().any(|from| from > record.from && from <= tonight)
        };
        merge(setup, self.night, offers, &Past { stands_alone: &stands_alone, is_outdated: &is_outdated })
    }

    fn sync(&mut self, offers: &[Offer], force: bool, builds_on_past: bool) {
        let judged = self.judge(offers, force, builds_on_past);
        for (offer, fate) in &judged {
            let subject = self.subject(offer);
            // A repeat that is read again from an unfinished night's part is still one, even if it has been superseded.
            let as_repeat = self.subject(&Offer { is_repeat: true, ..*offer });
            let is_its_own = |other: &Subject, entry: &Entry| {
                (offer.is_waiting || *other == as_repeat) && entry.offer.is_some_and(|it| it.record == offer.record)
            };
            let speaks = *fate != Fate::Superseded || self.setup.feed == Feed::Changes;
            self.queue.retain(|other, entry| !(is_its_own(other, entry) || (speaks && *other == subject)));
            if let Fate::Due(cells) = fate {
                self.send(offer, *cells, force);
            }
        }
        self.refuse();
        // Of two records with one subject, the queue has the first.
        for (offer, fate) in judged.into_iter().rev() {
            let counts = &mut self.counts;
            counts.read += 1;
            let rows = keys_of(&self.setup, &offer.record);
            let sent: Vec<_> = rows.iter().filter(|row| self.writes.contains_key(row)).collect();
            let is_new = |row: &&RowKey| match self.before.belief(row) {
                _ if self.setup.readable => !self.before.rows.contains_key(row),
                belief => belief.delivered.is_none() && !belief.off,
            };
            let (count, kind) = match fate {
                Fate::Skipped | Fate::Superseded => (&mut counts.skipped, None),
                Fate::Invalid | Fate::Clash => (&mut counts.invalid, Some(FindingKind::Invalid)),
                Fate::Pending => (&mut counts.pending, Some(FindingKind::Pending)),
                Fate::Held => (&mut counts.held, Some(FindingKind::Held)),
                _ if sent.iter().any(|row| self.refused.contains(row)) => {
                    (&mut counts.failed, Some(FindingKind::Failed))
                }
                _ if sent.is_empty() => (&mut counts.unchanged, None),
                _ if sent.iter().any(is_new) => (&mut counts.created, None),
                _ => (&mut counts.updated, None),
            };
            *count += 1;
            match (kind, fate) {
                (Some(kind), _) => self.report(self.subject(&offer), kind, Some(offer)),
                (None, Fate::Due(cells)) => self.promised.extend(rows_of(&self.setup, &offer.record, cells)),
                (None, _) => {}
            }
        }
    }

    fn send(&mut self, offer: &Offer, cells: Cells, force: bool) {
        let (record, setup) = (&offer.record, &self.setup);
        // Such a record's row is looked up whether or not it has changed, so it is noticed if that row is gone.
        let is_partial = record.spec == KEEP || record.copy == KEEP || !record.is_valid();
        let may_be_merged = offer.is_waiting || (setup.feed == Feed::Changes && is_partial);
        // A record that only fills in what those of later dates have kept leaves its rows with their date.
        let rows = keys_of(setup, record);
        let dates = rows.iter().filter_map(|row| Some(self.before.belief(row).delivered?.from));
        let fills_in = !force && dates.clone().any(|from| from > record.from && from <= When::Night(self.night));
        let from = dates.filter(|_| fills_in && offer.covers_later_dates).fold(record.from, When::max);
        for (row, cells) in rows_of(setup, record, cells) {
            let belief = self.before.belief(&row);
            let is_new = if setup.readable { !self.before.rows.contains_key(&row) } else { belief.delivered.is_none() };
            let is_missed = is_new && may_be_merged && setup.readable && !setup.transactional;
            let is_same = belief.delivered.is_some_and(|it| (it.cells, it.suffix) == (cells, record.suffix));
            if force || (setup.sweeps && belief.off) || belief.in_doubt || !is_same || is_missed {
                let version = Version { cells, suffix: record.suffix, from };
                self.writes
                    .insert(row, Write::Values { cells, version, activates: setup.sweeps && (belief.off || is_new) });
            }
        }
    }

    fn repair(&mut self) {
        let (before, drifted) = (self.before, self.before.drifted());
        for (row, belief) in &before.beliefs {
            let Some(version) = belief.delivered else { continue };
            self.queue.remove(&(Owner::Row(row.clone()), None));
            if drifted.contains(row) {
                let activates = self.setup.sweeps && !before.rows.contains_key(row);
                self.writes.insert(row.clone(), Write::Values { cells: belief.values, version, activates });
            }
        }
        self.refuse();
        for row in drifted {
            self.counts.read += 1;
            if self.refused.contains(&row) {
                self.counts.failed += 1;
                self.report((Owner::Row(row), None), FindingKind::Failed, None);
            } else if before.rows.contains_key(&row) {
                self.counts.updated += 1;
            } else {
                self.counts.created += 1;
            }
        }
    }

    /// A refusal takes its whole item with it in a transaction, and else the item's later writes.
    fn refuse(&mut self) {
        let (off, whole) = (|row: &RowKey| matches!(self.writes[row], Write::Deactivate), self.setup.transactional);
        for cause in self.writes.keys().filter(|row| self.refusing.contains(row)) {
            let bound = |row: &&RowKey| row.1 == cause.1 && off(row) == off(cause) && (whole || row.0 > cause.0);
            self.refused.extend(self.writes.keys().filter(bound).chain([cause]).cloned());
        }
    }

    fn may_be_active(&self, row: &RowKey) -> bool {
        self.before.beliefs.get(row).is_some_and(|belief| !belief.off || belief.off_in_doubt)
    }

    fn going(&self, is_absent: &dyn Fn(&RowKey) -> bool) -> BTreeSet<RowKey> {
        let Model { rows, beliefs, .. } = self.before;
        let goes = |row: &&RowKey| match rows.get(row) {
            _ if !self.setup.readable => self.may_be_active(row),
            Some(it) if self.may_be_active(row) => it.active != Some(false) || beliefs[*row].off_in_doubt,
            Some(it) => it.active == Some(true) && self.setup.scope == Scope::All,
            None => false,
        };
        let known = rows.keys().chain(beliefs.keys());
        known.filter(|row| self.setup.sweeps && is_absent(row)).filter(goes).cloned().collect()
    }

    fn sweep(&mut self, feed: &[Record]) {
        let is_absent =
            |row: &RowKey| !feed.iter().any(|it| it.key == Some(row.1) && ["", it.locale].contains(&&*row.2));
        let going = self.going(&is_absent);
        let mut after = self.before.clone();
        for (row, write) in self.writes.iter().filter(|it| !self.refused.contains(it.0)) {
            after.follow(&Sent { row: row.clone(), landed: true, answered: true }, *write);
        }
        let counts_as_active = |row: &&RowKey| match self.setup.scope {
            Scope::Delivered => self.may_be_active(row) && !is_absent(row),
            Scope::All => after.rows.get(row).is_some_and(|it| it.active == Some(true)),
        };
        let active: BTreeSet<_> =
            after.rows.keys().chain(after.beliefs.keys()).filter(counts_as_active).chain(&going).collect();
        self.active = [0, 1].map(|write| active.iter().filter(|it| it.0 == write).count());
        let tonight = Some(&self.before.tonight).filter(|tonight| tonight.night == Some(self.night));
        let tonight = tonight.cloned().unwrap_or_default();
        let too_many = (0..2).any(|write| {
            let going = going.iter().filter(|it| it.0 == write).count();
            let gone = tonight.deactivated.iter().filter(|it| it.0 == write && is_absent(it)).count();
            let at_start = tonight.active_at_start.map(|it| it[write]).filter(|it| *it > 0).unwrap_or(usize::MAX);
            let active = (self.active[write] + gone).min(at_start).max(going + gone);
            going > 0 && (going + gone) * 100 > active * self.setup.at_most
        });
        let kept: Vec<_> = feed.iter().filter(|record| !record.filtered).collect();
        let shifted =
            |a: &Record| self.setup.paged && kept.iter().any(|b| identity(a) == identity(b) && a.page() != b.page());
        self.blocked = !going.is_empty() && (too_many || kept.iter().any(|it| it.key.is_none() || shifted(it)));
        if self.blocked {
            going.into_iter().for_each(|row| self.report(blocked(&row), FindingKind::Absent, None));
        } else {
            self.deactivate(going);
        }
    }

    fn deactivate(&mut self, going: BTreeSet<RowKey>) {
        self.writes.extend(going.iter().map(|row| (row.clone(), Write::Deactivate)));
        self.refuse();
        for row in going {
            if self.refused.contains(&row) {
                self.report((Owner::Row(row), None), FindingKind::Failed, None);
            } else {
                self.counts.deactivated += 1;
                self.queue.remove(&(Owner::Row(row), None));
            }
        }
    }
}

/// The subject of a row that waits for approval, which may have an error of its own besides.
fn blocked(row: &RowKey) -> Subject {
    (Owner::Row(row.clone()), Some((0, 0, "blocked")))
}
