//! The rules that decide which of an item's records are delivered.

use bydawn_core::mapper::same_locale;
use bydawn_core::{Cell, Error, Problem, RowBuf};
use bydawn_ledger::{Day, FindingKind, Id, RowState};

use super::answers::Answers;
use super::child_versions::{ChildVersions, filled_in};
use super::decisions::{Decisions, Fate, Reason, Subject};
use super::diff::Buffers;
use super::mended::is_mended;
use super::rules::{Known, Rules};
use super::versions::{Versions, remaining_problems};
use crate::excerpt::describe;
use crate::record::{Details, FeedNumber, Head, Item, Record, Repeat};
use crate::source_values::mapped_values;
use crate::version::Standing;

/// The code for a waiting record that later ones may have overtaken in fields that nobody noted.
pub(crate) const OVERTAKEN: &str = "overtaken";

/// Gives each of the item's records a fate, or a share in the changes.
///
/// `known` is what the ledger has for the item, and `answers` what the target said about the records of its batch.
/// `progress` need only be the same for the slices of one item.
pub(crate) fn decide(
    rules: &Rules,
    item: &Item<'_>,
    known: Known<'_>,
    answers: &Answers,
    progress: &mut ItemProgress,
    out: &mut Decisions,
) {
    if item.is_first_slice() {
        progress.begin_item();
        out.changes.begin_item();
    }
    let mut judge = Judge { rules, known, answers, progress, out };
    let mut records = item.records().peekable();
    while let Some((index, record)) = records.next() {
        let mut subject = Subject::of(&record);
        while let Some((_, row)) = records.next_if(|(_, row)| row.is_further_row) {
            subject.further_rows.push(Subject::of(&row));
        }
        let own_values = judge.without_overtaken_children(&record, &mut subject);
        match own_values {
            Some(values) => {
                let head = Head { is_partial: true, ..*record.head };
                judge.take(item, index, &Record { head: &head, values: values.row(), ..record }, subject);
            }
            None => judge.take(item, index, &record, subject),
        }
    }
    if item.is_last_slice() {
        judge.send_merged();
        judge.send_postponed();
    }
}

/// What an item's records so far have settled.
#[derive(Default)]
pub(crate) struct ItemProgress {
    versions: Versions,
    child_versions: ChildVersions,
    /// Whether a record has removed the item, so that its translations have nothing to add to.
    is_removed: bool,
    default: LocaleProgress,
    translation: LocaleProgress,
    translation_locale: String,
    merged: Option<Merged>,
    /// The due records that must set their row's active flag, unless a later locale of the item does.
    postponed: Vec<Merged>,
    /// The date of the last record that was sent.
    sent_date: Day,
    due_rows: u32,
    due_bytes: u64,
    buffers: Buffers,
}

impl ItemProgress {
    fn begin_item(&mut self) {
        self.versions = Versions::default();
        self.child_versions.clear();
        self.is_removed = false;
        self.default = LocaleProgress::default();
        self.translation = LocaleProgress::default();
        self.due_rows = 0;
        self.due_bytes = 0;
        self.buffers.begin_item();
    }
}

#[derive(Clone, Copy, Default)]
struct LocaleProgress {
    /// Whether a valid record that is due has been met. Older ones cannot win.
    is_won: bool,
    /// Whether that record is sent.
    is_sent: bool,
    /// The invalid records that would have won.
    invalid_winner: InvalidRecords,
    /// The invalid records whose date could not be read, so that one of them may be the one that should win.
    invalid_undated: InvalidRecords,
}

/// Enough about some invalid records to tell what they hold up. Those with one id must be added in a row.
#[derive(Clone, Copy, Default)]
struct InvalidRecords {
    /// The feed and the id of the latest.
    latest: Option<(FeedNumber, Id)>,
    /// The latest feed of those with another id.
    other_feed: Option<FeedNumber>,
}

impl InvalidRecords {
    fn add(&mut self, record: &Record<'_>) {
        let added = (record.place.feed(), record.id);
        if let Some((feed, _)) = self.latest.filter(|(_, id)| *id != record.id) {
            self.other_feed = self.other_feed.max(Some(feed.min(added.0)));
        }
        self.latest = self.latest.max(Some(added));
    }

    fn since(self, first: FeedNumber) -> Self {
        let latest = self.latest.filter(|(feed, _)| *feed >= first);
        Self { latest, other_feed: self.other_feed.filter(|feed| *feed >= first) }
    }
}

/// An invalid record holds up the records that came with it or before it, but not its own earlier versions.
fn holds_up(invalid: InvalidRecords, record: &Record<'_>) -> bool {
    let feed = invalid.latest.and_then(|(feed, id)| if id == record.id { invalid.other_feed } else { Some(feed) });
    feed >= Some(record.place.feed())
}

/// A copy of a locale's winning record, as while older partial ones fill in the fields that it keeps.
struct Merged {
    head: Head,
    key: RowBuf,
    locale: String,
    values: RowBuf,
    answers: Answers,
    subjects: Vec<Subject>,
}

/// Where a record goes.
enum Verdict {
    Wins,
    /// An older record that may have values for fields that the winner keeps.
    FillsIn,
    Skipped,
    Waits(FindingKind, Vec<Problem>),
}

fn held(code: &'static str, message: String) -> Verdict {
    Verdict::Waits(FindingKind::Held, vec![Problem::new(code, message)])
}

fn held_by_sibling(locale: &str) -> Verdict {
    let row = if locale.is_empty() { "row".to_owned() } else { format!("{locale} row") };
    held("invalid_sibling", format!("the item has an invalid {row} that may be the current one"))
}

struct Judge<'a> {
    rules: &'a Rules,
    known: Known<'a>,
    answers: &'a Answers,
    progress: &'a mut ItemProgress,
    out: &'a mut Decisions,
}

impl Judge<'_> {
    fn without_overtaken_children(&mut self, record: &Record<'_>, subject: &mut Subject) -> Option<RowBuf> {
        let writes = &self.rules.writes;
        if writes.item.lists.is_empty() || !writes.item.merges_partial_records() {
            return None;
        }
        self.progress.child_versions.own_values(writes, record, &mut subject.overtaken_children)
    }

    fn take(&mut self, item: &Item<'_>, index: usize, record: &Record<'_>, mut subject: Subject) {
        let rules = self.rules;
        if !rules.writes.is_default_locale(record.locale)
            && !same_locale(&self.progress.translation_locale, record.locale)
        {
            self.progress.translation = LocaleProgress::default();
            record.locale.clone_into(&mut self.progress.translation_locale);
        }
        if self.progress.merged.as_ref().is_some_and(|merged| !same_locale(&merged.locale, record.locale)) {
            self.send_merged();
        }
        let is_replaced = is_mended(rules, item, record, &subject.overtaken)
            || self.skips_lower_version(record, &mut subject)
            || self.progress.versions.replace(rules, record, &mut subject.overtaken);
        subject.label =
            rules.writes.item.label.and_then(|field| record.values.clone().nth(field)?.value()).map(Box::from);
        if is_replaced || record.is_filtered || (record.is_valid && matches!(record.repeat, Repeat::Exact)) {
            let has_own_entry = rules.is_feed_of_changes() || record.is_waiting;
            return self.out.settled.push((subject, if has_own_entry { Fate::Skipped } else { Fate::Shadowed }));
        }
        let counts =
            || matches!(record.repeat, Repeat::No) && remaining_problems(rules, record, &subject.overtaken).is_none();
        if record.is_partial
            && rules.writes.item.merges_partial_records()
            && !rules.writes.item.lists.is_empty()
            && !record.is_withheld
            && counts()
        {
            self.progress.child_versions.note(&rules.writes, record);
        }
        let verdict = if self.may_be_overtaken_unseen(record, &subject) {
            self.judge_overtaken_unseen()
        } else {
            self.judge(index, record, &subject.overtaken)
        };
        match verdict {
            Verdict::Wins => {
                self.locale(record).is_sent = true;
                self.progress.is_removed |= record.is_removed && rules.writes.is_default_locale(record.locale);
                self.send(index, record, subject);
            }
            Verdict::FillsIn => self.fill_in(record, subject),
            Verdict::Skipped => self.out.settled.push((subject, Fate::Skipped)),
            Verdict::Waits(kind, problems) => {
                self.note_later_date(record, &mut subject.overtaken);
                let Details { excerpt, mut values, .. } = record.details();
                if excerpt.is_empty() && kind.is_error() {
                    values = mapped_values(rules.writes.numbering().own.iter(), record.values.clone(), &problems);
                }
                let excerpt = Some(excerpt).filter(|excerpt| !excerpt.is_empty());
                let reason = Reason {
                    kind,
                    clashes_with: if let Repeat::Clash(place) = record.repeat { Some(place) } else { None },
                    problems,
                    key: record.key.to_buf(),
                    locale: record.locale.to_owned(),
                    excerpt: excerpt.unwrap_or_else(|| describe(rules.writes.numbering().own, record.values.clone())),
                    values,
                };
                self.out.settled.push((subject, Fate::Waits(Box::new(reason))));
            }
        }
    }

    /// Whether a higher version of the record has been delivered.
    fn skips_lower_version(&mut self, record: &Record<'_>, subject: &mut Subject) -> bool {
        let is_outdated = record.version.standing == Standing::Outdated;
        if !is_outdated || self.rules.is_feed_of_changes() {
            return is_outdated;
        }
        // Only a full list can fill a table that was lost, with whichever version it has.
        if !self.known.rows.iter().any(|row| row.state.is_delivered()) {
            subject.version = Some(record.version.value);
            return false;
        }
        // The delivered version stands, so no row of an earlier date takes its place.
        self.locale(record).is_won |= record.effective <= self.rules.night;
        true
    }

    /// Whether a waiting record turns out to belong to a row that has been written since it arrived.
    fn may_be_overtaken_unseen(&self, record: &Record<'_>, subject: &Subject) -> bool {
        let is_later = |state: RowState| {
            state.was_written_after(record.place.origin.run) && state.mark().effective >= record.effective
        };
        subject.entry.as_ref().is_some_and(|entry| entry.has_new_identity)
            && !(record.key_in_doubt || record.locale_in_doubt)
            && matches!(record.repeat, Repeat::No)
            && self.known.rows_in(self.rules, record, record.locale).any(is_later)
    }

    fn judge_overtaken_unseen(&self) -> Verdict {
        let message = "its row has been written since it arrived; send it again if its values still hold";
        let waits = Verdict::Waits(FindingKind::Invalid, vec![Problem::new(OVERTAKEN, message)]);
        if self.rules.may_keep { waits } else { Verdict::Skipped }
    }

    /// Notes the fields in which a row of a later date, which is sent tonight, overtakes a record that waits on.
    fn note_later_date(&mut self, record: &Record<'_>, overtaken: &mut Vec<usize>) {
        let rules = self.rules;
        let Some(date) = rules.writes.item.effective_from.filter(|_| rules.may_keep) else { return };
        let is_older = self.progress.sent_date > record.effective && record.effective > Day::UNDATED;
        if !rules.is_feed_of_changes()
            || !self.locale(record).is_sent
            || !is_older
            || self.is_superseded_by_date(record, overtaken)
        {
            return;
        }
        let later = self.progress.merged.as_ref().map(|merged| merged.values.row().collect::<Vec<_>>());
        let is_set = |field: usize| later.as_ref().is_none_or(|cells| cells[field] != Cell::Keep);
        let fields = 0..rules.writes.numbering().width();
        overtaken.extend(fields.filter(|&field| field == date || (is_set(field) && !rules.writes.identifies(field))));
        overtaken.sort_unstable();
        overtaken.dedup();
    }

    /// Whether a row of a later date has been delivered, and it is not known which fields that row has set.
    fn is_superseded_by_date(&self, record: &Record<'_>, overtaken: &[usize]) -> bool {
        let has_noted_later_date = self.rules.writes.item.effective_from.is_some_and(|date| overtaken.contains(&date));
        !has_noted_later_date && self.is_outdated(record)
    }

    fn locale(&mut self, record: &Record<'_>) -> &mut LocaleProgress {
        let is_default = self.rules.writes.is_default_locale(record.locale);
        if is_default { &mut self.progress.default } else { &mut self.progress.translation }
    }

    fn judge(&mut self, index: usize, record: &Record<'_>, overtaken: &[usize]) -> Verdict {
        let (rules, routes) = (self.rules, &self.rules.writes.routes);
        if self.answers.skips(index, routes) {
            return Verdict::Skipped;
        }
        let problems = remaining_problems(rules, record, overtaken);
        if !matches!(record.repeat, Repeat::No) {
            return Verdict::Waits(FindingKind::Invalid, problems.unwrap_or_default());
        }
        let is_due = record.effective <= rules.night;
        if let Some(problems) = problems.or_else(|| self.answers.problem(index, routes).map(|it| vec![it])) {
            if is_due && !record.is_withheld && !self.locale(record).is_won && !self.is_outdated(record) {
                let locale = self.locale(record);
                let is_undated = record.effective == Day::default();
                let invalid = if is_undated { &mut locale.invalid_undated } else { &mut locale.invalid_winner };
                invalid.add(record);
            }
            return Verdict::Waits(FindingKind::Invalid, problems);
        }
        if !is_due {
            let problem = Problem::new("pending", format!("goes live on {}", record.effective.date()));
            return Verdict::Waits(FindingKind::Pending, vec![problem]);
        }
        if record.is_withheld {
            let run = record.place.origin.run;
            return held("withheld", format!("run {run} had too many invalid records, so nothing of it is written"));
        }
        self.judge_due(record, overtaken)
    }

    /// For a valid record whose date has come.
    fn judge_due(&mut self, record: &Record<'_>, overtaken: &[usize]) -> Verdict {
        let (rules, default_locale) = (self.rules, self.rules.writes.default_locale());
        let (default, own) = (self.progress.default, *self.locale(record));
        if self.progress.is_removed {
            return Verdict::Skipped;
        }
        if own.is_won {
            let may_fill_in = self.progress.merged.is_some() && (record.is_waiting || !self.is_outdated(record));
            return if may_fill_in { Verdict::FillsIn } else { Verdict::Skipped };
        }
        if holds_up(default.invalid_winner, record) || holds_up(default.invalid_undated, record) {
            return held_by_sibling(default_locale);
        }
        if !default.is_won && !rules.writes.is_default_locale(record.locale) && !self.stands_alone(record) {
            return held("no_default_locale", format!("the item has no {default_locale} row that is due"));
        }
        if holds_up(own.invalid_undated, record) {
            return held_by_sibling(record.locale);
        }
        if holds_up(own.invalid_winner, record) {
            // An older row never stands in for an invalid one, since that would turn the target back. But the invalid
            // one may be partial, and then this one's values are still wanted once it is mended.
            return if rules.is_feed_of_changes() { held_by_sibling(record.locale) } else { Verdict::Skipped };
        }
        // What is invalid and came before the winner no longer holds up the item's translations.
        *self.locale(record) = LocaleProgress {
            is_won: true,
            is_sent: false,
            invalid_winner: own.invalid_winner.since(record.place.feed()),
            invalid_undated: own.invalid_undated.since(record.place.feed()),
        };
        let sets = |(field, cell)| cell != Cell::Keep && !overtaken.contains(&field) && !rules.writes.identifies(field);
        let has_nothing_left = || self.is_outdated(record) && !record.values.clone().enumerate().any(sets);
        if self.is_superseded_by_date(record, overtaken) || has_nothing_left() {
            Verdict::Skipped
        } else {
            self.admit(record)
        }
    }

    /// Whether a translation may be sent without its default locale, since the item had that on an earlier night.
    fn stands_alone(&self, record: &Record<'_>) -> bool {
        let (rules, writes) = (self.rules, &self.rules.writes);
        if !rules.builds_on_earlier_nights {
            return false;
        }
        if (0..writes.routes.len()).any(|write| writes.takes(write, writes.default_locale())) {
            return self.known.rows_in(rules, record, writes.default_locale()).any(|it| it.is_delivered());
        }
        // The default locale leaves no row here, but no translation would have been delivered without it. Nor would
        // one of a full list have been refused, or held by the brake.
        let has_won = record.is_waiting && !rules.is_feed_of_changes();
        has_won || self.known.rows.iter().any(|row| row.state.is_delivered())
    }

    /// Whether an earlier night delivered a row of a later date, which tonight's feed need not list.
    fn is_outdated(&self, record: &Record<'_>) -> bool {
        let rules = self.rules;
        // A refused row of a full list won on its night, maybe because the newer one had been withdrawn.
        let has_won = record.is_waiting && !rules.is_feed_of_changes();
        if !rules.builds_on_earlier_nights || has_won || rules.force || record.effective <= Day::UNDATED {
            return false;
        }
        let is_later = |date: Day| date > record.effective && date <= rules.night;
        // What an earlier attempt of this run has sent does not count, so that each attempt decides the same.
        self.known.rows_in(rules, record, record.locale).any(|state| is_later(state.date_before(rules.run)))
    }

    /// Lets a due row join its item, if there is room. The first always has room: a record has its own limit.
    fn admit(&mut self, record: &Record<'_>) -> Verdict {
        let (limits, progress) = (self.rules.writes.item.limits, &mut *self.progress);
        let size = record.key.packed().len() + record.locale.len() + record.values.packed().len();
        let (excess, setting) = if progress.due_rows >= limits.locales {
            (format!("{} locales", limits.locales), "max_locales")
        } else if progress.due_rows > 0 && progress.due_bytes + size as u64 > limits.size.0 {
            (format!("{} in all its locales", limits.size), "max_size")
        } else {
            progress.due_rows += 1;
            progress.due_bytes += size as u64;
            return Verdict::Wins;
        };
        let error = Error::past_limit(format!("the item has more than {excess}"), "item", setting);
        Verdict::Waits(FindingKind::Invalid, vec![Problem::new("item_too_large", error.to_string())])
    }

    fn send(&mut self, index: usize, record: &Record<'_>, subject: Subject) {
        self.progress.sent_date = record.effective;
        self.progress.buffers.note_due(self.rules, record.locale);
        let is_merged = record.is_partial && self.rules.writes.item.merges_partial_records();
        let is_whole = subject.overtaken.is_empty() && !is_merged;
        if is_whole && (record.is_removed || !self.progress.buffers.lacks_flag(self.rules, record.locale)) {
            return self.progress.buffers.diff(
                self.rules,
                record,
                self.known,
                (self.answers, index),
                [subject],
                self.out,
            );
        }
        let mut copy = Merged {
            head: *record.head,
            key: record.key.to_buf(),
            locale: record.locale.to_owned(),
            values: own_cells(record, &subject).collect(),
            answers: self.answers.only(index),
            subjects: vec![subject],
        };
        if is_whole {
            self.progress.postponed.push(copy);
        } else {
            copy.head = Head { is_partial: true, effective: self.latest_date(record), ..copy.head };
            self.progress.merged = Some(copy);
        }
    }

    /// The date that the row has once the record is sent. An older record only fills in what later ones have kept.
    fn latest_date(&self, record: &Record<'_>) -> Day {
        if !self.is_outdated(record) {
            return record.effective;
        }
        let rows = self.known.rows_in(self.rules, record, record.locale);
        rows.map(|state| state.mark().effective).fold(record.effective, Day::max)
    }

    fn fill_in(&mut self, record: &Record<'_>, subject: Subject) {
        let Some(merged) = &mut self.progress.merged else { return };
        let filled = filled_in(&self.rules.writes, &merged.key.row(), merged.values.row(), own_cells(record, &subject));
        if filled == merged.values {
            self.out.settled.push((subject, Fate::Skipped));
        } else {
            merged.values = filled;
            merged.subjects.push(subject);
        }
    }

    fn send_merged(&mut self) {
        match self.progress.merged.take() {
            Some(merged) if self.progress.buffers.lacks_flag(self.rules, &merged.locale) => {
                self.progress.postponed.push(merged);
            }
            Some(merged) => self.send_copy(merged),
            None => {}
        }
    }

    fn send_postponed(&mut self) {
        for copy in std::mem::take(&mut self.progress.postponed) {
            self.send_copy(copy);
        }
    }

    fn send_copy(&mut self, Merged { head, key, locale, values, answers, subjects }: Merged) {
        let record = Record { head: &head, key: key.row(), locale: &locale, values: values.row(), details: "" };
        self.progress.buffers.diff(self.rules, &record, self.known, (&answers, 0), subjects, self.out);
    }
}

/// The record's cells, with a keep in each field in which it was overtaken.
fn own_cells<'a>(record: &Record<'a>, subject: &'a Subject) -> impl Iterator<Item = Cell<'a>> {
    let cell = |(field, cell)| if subject.overtaken.contains(&field) { Cell::Keep } else { cell };
    record.values.clone().enumerate().map(cell)
}
