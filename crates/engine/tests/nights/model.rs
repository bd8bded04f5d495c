//! What a run should do, worked out from the documented rules with plain maps.

use std::collections::{BTreeMap, BTreeSet};

use bydawn_engine::job::{Feed, Scope};
use bydawn_engine::{Counts, FindingKind};

use crate::fates::{Fate, Identity, Past, fates, identity};
use crate::feed::{DEFAULT_LOCALE, Record, When};
use crate::site::Setup;
use crate::store::{RowKey, Sent, Stored, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Night { force: bool },
    Key(u8),
    OnlyFailed,
    Approve,
}

/// What the job has been told about a row that it sent.
#[derive(Clone, Copy, Debug, Default)]
struct Belief {
    delivered: Option<(u8, When)>,
    in_doubt: bool,
    off: bool,
    off_in_doubt: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Record(Identity),
    Repeat(Identity, u8, u8),
    Row(RowKey),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub kind: FindingKind,
    pub run: u64,
    pub nights: u32,
    last_night: i32,
    pub record: Option<Record>,
}

#[derive(Clone, Copy, Debug)]
pub enum Write {
    Values { value: u8, from: When, activates: bool },
    Deactivate,
}

#[derive(Clone, Default)]
pub struct Model {
    pub rows: Table,
    pub queue: BTreeMap<Subject, Entry>,
    /// What runs of a feed of changes have fetched since the last complete night.
    pub unfinished: Vec<Record>,
    beliefs: BTreeMap<RowKey, Belief>,
}

/// One run, as it should go if nothing stops it.
pub struct Forecast<'a> {
    before: &'a Model,
    setup: Setup,
    refusing: &'a BTreeSet<RowKey>,
    night: i32,
    run: u64,
    pub counts: Counts,
    pub writes: BTreeMap<RowKey, Write>,
    pub refused: BTreeSet<RowKey>,
    /// The value that each row of a record that succeeds must have, whether it was sent or not.
    pub promised: BTreeMap<RowKey, u8>,
    pub queue: BTreeMap<Subject, Entry>,
    pub blocked: bool,
}

fn rows_of(setup: &Setup, record: &Record) -> Vec<(RowKey, u8)> {
    let Some(key) = record.key else { return Vec::new() };
    let locale = if setup.locales { record.locale } else { "" };
    let rows = [((0, key, String::new()), record.spec), ((1, key, locale.into()), record.copy + setup.edition)];
    rows.into_iter().take(setup.writes).skip(usize::from(record.locale != DEFAULT_LOCALE)).collect()
}

impl Model {
    pub fn forecast<'a>(&'a self, setup: Setup, refusing: &'a BTreeSet<RowKey>, night: i32, run: u64) -> Forecast<'a> {
        let (counts, writes, refused, promised) = Default::default();
        let queue = self.queue.clone();
        Forecast { before: self, setup, refusing, night, run, counts, writes, refused, promised, queue, blocked: false }
    }

    /// Follows a write to the target, whose answer may never have come.
    pub fn follow(&mut self, sent: &Sent, write: Write) {
        let (Sent { row, landed, answered }, old) = (sent, self.rows.get(&sent.row).copied());
        if *answered && !landed {
            return;
        }
        let belief = self.beliefs.entry(row.clone()).or_default();
        let stored = match write {
            Write::Deactivate => {
                (belief.off, belief.off_in_doubt) = (true, !answered);
                old.map(|old| Stored { active: Some(false), ..old })
            }
            Write::Values { value, from, activates } => {
                belief.in_doubt = !answered;
                belief.delivered = answered.then_some((value, from)).or(belief.delivered);
                if activates {
                    belief.off &= !answered;
                    belief.off_in_doubt = belief.off;
                }
                Some(Stored { value, active: activates.then_some(true).or(old.and_then(|old| old.active)) })
            }
        };
        self.rows.extend(stored.filter(|_| *landed).map(|stored| (row.clone(), stored)));
    }

    fn belief(&self, row: &RowKey) -> Belief {
        self.beliefs.get(row).copied().unwrap_or_default()
    }

    fn waiting(&self, wanted: impl Fn(FindingKind) -> bool) -> Vec<Record> {
        self.queue.values().filter(|entry| wanted(entry.kind)).filter_map(|entry| entry.record).collect()
    }

    fn waits_for_default(&self, record: &Record) -> bool {
        let entry = self.queue.get(&Subject::Record(identity(record)));
        let is_its_default = |(subject, entry): (&Subject, &Entry)| {
            entry.kind == FindingKind::Invalid
                && matches!(subject, Subject::Record((key, DEFAULT_LOCALE, ..)) if *key == record.key)
        };
        entry.is_some_and(|entry| entry.kind == FindingKind::Held) && self.queue.iter().any(is_its_default)
    }
}

impl Forecast<'_> {
    pub fn of(mut self, command: Command, feed: &[Record]) -> Self {
        let (before, is_full) = (self.before, self.setup.feed == Feed::Full);
        let own = feed.first().map_or(0, Record::feed);
        match command {
            Command::Night { force } if is_full => {
                self.queue.clear();
                self.sync(feed, own, force, false);
                self.sweep(feed);
            }
            Command::Night { force } => {
                let mut all = [feed, &before.unfinished, &before.waiting(|kind| kind != FindingKind::Invalid)].concat();
                all.sort_by_key(|record| record.line);
                all.dedup();
                self.sync(&all, own, force, true);
            }
            Command::Key(key) => {
                let records: Vec<_> = feed.iter().copied().filter(|record| record.key == Some(key)).collect();
                self.sync(&records, own, true, !is_full);
            }
            Command::OnlyFailed => self.sync(&before.waiting(|kind| kind == FindingKind::Failed), 0, false, true),
            Command::Approve => {
                let waits = |row: &RowKey| {
                    before.queue.get(&Subject::Row(row.clone())).is_some_and(|it| it.kind == FindingKind::Absent)
                };
                self.queue.retain(|_, entry| entry.kind != FindingKind::Absent);
                self.deactivate(self.going(&waits));
            }
        }
        self
    }

    fn report(&mut self, subject: Subject, kind: FindingKind, record: Option<Record>) {
        let earlier =
            self.before.queue.get(&subject).filter(|it| it.kind == kind || (it.kind.is_error() && kind.is_error()));
        let nights = earlier.map_or(1, |it| it.nights + u32::from(self.night > it.last_night));
        self.queue.insert(subject, Entry { kind, run: self.run, nights, last_night: self.night, record });
    }

    fn judge(&self, records: &[Record], own: u64, force: bool, builds_on_past: bool) -> Vec<Fate> {
        let (before, setup, tonight) = (self.before, &self.setup, When::Night(self.night));
        let dates = |record: &Record| -> Vec<When> {
            rows_of(setup, record).iter().filter_map(|row| Some(before.belief(&row.0).delivered?.1)).collect()
        };
        let stands_alone =
            |record: &Record| builds_on_past && !dates(&Record { locale: DEFAULT_LOCALE, ..*record }).is_empty();
        let waits = |it: &Record| setup.feed == Feed::Changes && it.feed() != own && before.waits_for_default(it);
        let is_outdated = |record: &Record| {
            let may_be = setup.feed == Feed::Changes && !force && record.from != When::Undated;
            may_be && dates(record).into_iter().any(|from| from > record.from && from <= tonight)
        };
        fates(
            setup,
            self.night,
            records,
            own,
            &Past { stands_alone: &stands_alone, waits: &waits, is_outdated: &is_outdated },
        )
    }

    fn sync(&mut self, records: &[Record], own: u64, force: bool, builds_on_past: bool) {
        let judged: Vec<_> = records.iter().zip(self.judge(records, own, force, builds_on_past)).collect();
        for (record, fate) in judged.iter().filter(|it| !matches!(it.1, Fate::Superseded | Fate::Clash)) {
            self.queue.retain(|subject, _| match subject {
                Subject::Record(of) => *of != identity(record),
                Subject::Repeat(of, ..) => *of != identity(record) || record.feed() != own,
                Subject::Row(row) => {
                    *fate != Fate::Due || !force || rows_of(&self.setup, record).iter().all(|it| it.0 != *row)
                }
            });
            if *fate == Fate::Due {
                self.send(record, force);
            }
        }
        self.refuse();
        for (record, fate) in judged {
            let (counts, mut subject) = (&mut self.counts, Subject::Record(identity(record)));
            counts.read += 1;
            let rows = rows_of(&self.setup, record);
            let sent: Vec<_> = rows.iter().map(|row| &row.0).filter(|row| self.writes.contains_key(row)).collect();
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
            if fate == Fate::Clash {
                subject = Subject::Repeat(identity(record), record.spec, record.copy + self.setup.edition);
            }
            match kind {
                Some(kind) => self.report(subject, kind, Some(*record)),
                None if fate == Fate::Due => self.promised.extend(rows),
                None => {}
            }
        }
    }

    fn send(&mut self, record: &Record, force: bool) {
        for (row, value) in rows_of(&self.setup, record) {
            let belief = self.before.belief(&row);
            let is_new =
                if self.setup.readable { !self.before.rows.contains_key(&row) } else { belief.delivered.is_none() };
            let activates = self.setup.sweeps && (belief.off || is_new);
            if force || activates || belief.in_doubt || belief.delivered.map(|it| it.0) != Some(value) {
                self.writes.insert(row, Write::Values { value, from: record.from, activates });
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
        let too_many = (0..2).any(|write| {
            let (going, active) = (going.iter().filter(|it| it.0 == write), active.iter().filter(|it| it.0 == write));
            going.count() * 100 > active.count() * self.setup.at_most
        });
        let kept: Vec<_> = feed.iter().filter(|record| !record.filtered).collect();
        let shifted =
            |a: &Record| self.setup.paged && kept.iter().any(|b| identity(a) == identity(b) && a.page() != b.page());
        self.blocked = !going.is_empty() && (too_many || kept.iter().any(|it| it.key.is_none() || shifted(it)));
        if self.blocked {
            going.into_iter().for_each(|row| self.report(Subject::Row(row), FindingKind::Absent, None));
        } else {
            self.deactivate(going);
        }
    }

    fn deactivate(&mut self, going: BTreeSet<RowKey>) {
        self.writes.extend(going.iter().map(|row| (row.clone(), Write::Deactivate)));
        self.refuse();
        for row in going {
            if self.refused.contains(&row) {
                self.report(Subject::Row(row), FindingKind::Failed, None);
            } else {
                self.counts.deactivated += 1;
            }
        }
    }
}
