//! The error queue as a run sees it: what was open when it began, and how new entries are made.

use std::collections::BTreeMap;

use bydawn_core::{Column, Problem, Result, Row, shorten};

use super::Pipeline;
use super::record::Place;
use super::shape::LONGEST_EXCERPT;
use crate::id::Id;
use crate::job::{Feed, Job};
use crate::ledger::finding::{Finding, FindingKind, QueueChanges};
use crate::ledger::run::{Run, RunKind};
use crate::ledger::{FindingQuery, Ledger};
use crate::scratch::{Scratch, SpillMap};
use crate::wire::Day;

const LONGEST_KEY: usize = 500;
const LONGEST_MESSAGE: usize = 2000;
/// Keeps the ids of half-written items apart from those of records.
const HALF_WRITTEN: u64 = 1;
/// Likewise for the findings that this run's earlier attempts stored, and for keys with an invalid default row.
const TONIGHTS: u64 = 2;
const SPOILT: u64 = 3;
/// The bits by which a repeat's id is told from others.
const REPEAT_MARK: u64 = 0xffff << 32;

/// The id of the finding about a record that repeats `first`. Its first half leads back to that record.
pub(super) fn repeat_id(first: Id, content: u64) -> Id {
    Id(first.0, first.within(content).1 & !REPEAT_MARK | first.0 & REPEAT_MARK)
}

/// Where the `n`th of a record's repeats is listed. Place 0 holds their number.
fn repeat_place(first: Id, n: u64) -> Id {
    Id(first.0, n).within(0)
}

fn bounded(text: &str, most: usize) -> String {
    // PostgreSQL, terminals and spreadsheets all stumble on a NUL.
    shorten(text, most).replace('\0', "␀")
}

/// An entry that was open when the run began.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Earlier {
    pub kind: FindingKind,
    run: u64,
    nights: u32,
    first_seen: Day,
    last_seen: Day,
}

pub(crate) struct OpenQueue {
    entries: SpillMap<3>,
    pub has_half_written: bool,
    has_tonights: bool,
    has_repeats: bool,
    /// By run and part, the ordinals of the records that are to be read again.
    pub waiting: BTreeMap<(u64, u32), Vec<u64>>,
}

impl OpenQueue {
    /// `again` names the kinds of findings whose records this run reads again.
    pub fn load(job: &Job, ledger: &Ledger, run: &Run, again: &[FindingKind], scratch: &Scratch) -> Result<Self> {
        let mut queue = Self {
            entries: SpillMap::new(scratch),
            has_half_written: false,
            has_tonights: false,
            has_repeats: false,
            waiting: BTreeMap::new(),
        };
        ledger.findings_before(run, |it| {
            let seen = u64::from(Day::from(it.first_seen).0) << 32 | u64::from(Day::from(it.last_seen).0);
            queue.entries.insert(it.record, [it.run, u64::from(it.nights) << 8 | it.kind as u64, seen])?;
            if let Some(item) = it.half_written_item {
                queue.has_half_written = true;
                queue.entries.insert(item.within(HALF_WRITTEN), [0; 3])?;
            }
            let is_repeat = (it.record.0 ^ it.record.1) & REPEAT_MARK == 0;
            // At the end of a full list, all that it did not report again is closed.
            if is_repeat && (job.item.feed == Feed::Changes || run.kind != RunKind::Night) {
                let count = queue.entries.get(repeat_place(it.record, 0))?.map_or(1, |[count, ..]| count + 1);
                queue.entries.insert(repeat_place(it.record, 0), [count, 0, 0])?;
                queue.entries.insert(repeat_place(it.record, count), [it.run, it.record.1, 0])?;
                queue.has_repeats = true;
            }
            if it.kind == FindingKind::Invalid
                && job.item.feed == Feed::Changes
                && !is_repeat
                && job.is_default_locale(&it.locale)
            {
                queue.entries.insert(Id::of(&it.key).within(SPOILT), [0; 3])?;
            }
            if again.contains(&it.kind) && it.origin.ordinal > 0 {
                queue.waiting.entry((it.origin.run, it.origin.part)).or_default().push(it.origin.ordinal);
            }
            Ok(())
        })?;
        let tonights = FindingQuery { run: Some(run.id), ..FindingQuery::open(run.destination, FindingKind::ALL) };
        if run.attempts > 1 {
            ledger.findings(&tonights, |it| {
                queue.has_tonights = true;
                queue.entries.insert(it.record.within(TONIGHTS), [0; 3])
            })?;
        }
        queue.entries.settle()?;
        queue.waiting.values_mut().for_each(|ordinals| ordinals.sort_unstable());
        Ok(queue)
    }

    pub fn earlier(&self, record: Id) -> Result<Option<Earlier>> {
        Ok(self.entries.get(record)?.map(|[run, nights, seen]| Earlier {
            kind: FindingKind::ALL[nights as u8 as usize],
            run,
            nights: (nights >> 8) as u32,
            first_seen: Day((seen >> 32) as u32),
            last_seen: Day(seen as u32),
        }))
    }

    pub fn is_half_written(&self, item: Id) -> Result<bool> {
        Ok(self.has_half_written && self.entries.get(item.within(HALF_WRITTEN))?.is_some())
    }

    /// Whether a feed of changes has left an error open for the default-locale row of this key.
    pub fn has_invalid_default(&self, key: &Row<'_>) -> Result<bool> {
        Ok(self.entries.get(Id::of(bounded(&key.to_string(), LONGEST_KEY)).within(SPOILT))?.is_some())
    }

    /// Closes the entries of the records that repeated this one in earlier feeds.
    pub fn close_repeats(&self, first: Id, changes: &mut QueueChanges) -> Result<()> {
        if self.has_repeats
            && let Some([count, ..]) = self.entries.get(repeat_place(first, 0))?
        {
            for n in 1..=count {
                let repeat = self.entries.get(repeat_place(first, n))?;
                changes.closed.extend(repeat.map(|[run, rest, _]| (run, Id(first.0, rest))));
            }
        }
        Ok(())
    }

    /// Closes the record's entry, and takes back what an earlier attempt of this run said about it.
    pub fn mend(&self, record: Id, changes: &mut QueueChanges) -> Result<Option<Earlier>> {
        if self.has_tonights && self.entries.get(record.within(TONIGHTS))?.is_some() {
            changes.withdrawn.push(record);
        }
        self.close(record, changes)
    }

    /// Closes the entry that an earlier run made for the record, if there is one.
    pub fn close(&self, record: Id, changes: &mut QueueChanges) -> Result<Option<Earlier>> {
        let earlier = self.earlier(record)?;
        changes.closed.extend(earlier.map(|earlier| (earlier.run, record)));
        Ok(earlier)
    }
}

/// Who a finding is about.
pub(crate) struct Subject<'a> {
    pub id: Id,
    pub key: Row<'a>,
    pub locale: &'a str,
    pub place: Place,
    pub excerpt: String,
    pub half_written_item: Option<Id>,
}

impl Pipeline<'_> {
    /// Opens an entry in place of the record's earlier one, whose count of nights it carries on.
    pub(super) fn report(
        &self,
        kind: FindingKind,
        subject: Subject<'_>,
        problems: &[Problem],
        changes: &mut QueueChanges,
    ) -> Result<()> {
        let night = self.attempt.options.night;
        let same_trouble = |earlier: &Earlier| earlier.kind == kind || (earlier.kind.is_error() && kind.is_error());
        let (first_seen, nights) = match self.queue.mend(subject.id, changes)?.filter(same_trouble) {
            Some(it) => (it.first_seen.date().min(night), it.nights + u32::from(Day::from(night) > it.last_seen)),
            None => (night, 1),
        };
        let mut fields: Vec<_> = problems.iter().filter_map(|problem| problem.field.as_deref()).collect();
        fields.dedup();
        let told = |problem: &Problem| match &problem.field {
            Some(field) if problems.len() > 1 => format!("{field}: {}", problem.message),
            _ => problem.message.clone(),
        };
        changes.opened.push(Finding {
            kind,
            key: bounded(&subject.key.to_string(), LONGEST_KEY),
            locale: bounded(subject.locale, LONGEST_KEY),
            position: self.shelf.position(subject.place, self.run),
            field: fields.join(", "),
            code: problems.first().map(|problem| problem.code.to_string()).unwrap_or_default(),
            message: bounded(&problems.iter().map(told).collect::<Vec<_>>().join("; "), LONGEST_MESSAGE),
            excerpt: bounded(&subject.excerpt, LONGEST_EXCERPT + 1),
            run: self.run,
            first_seen,
            last_seen: night,
            nights,
            remark: None,
            record: subject.id,
            origin: self.shelf.origin(subject.place),
            half_written_item: subject.half_written_item,
        });
        Ok(())
    }
}

/// An excerpt made of mapped values: `name=value; …`.
pub(super) fn describe(columns: &[Column], values: Row<'_>) -> String {
    let mut text = String::new();
    for (column, cell) in columns.iter().zip(values) {
        if text.len() > LONGEST_EXCERPT {
            text.push_str("; …");
            break;
        }
        if let Some(value) = cell.value() {
            text.extend([if text.is_empty() { "" } else { "; " }, &column.name, "=", &shorten(value, 100)]);
        }
    }
    text
}
