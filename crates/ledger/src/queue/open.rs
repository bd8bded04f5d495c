//! The queue as a run sees it.

use bydawn_core::Result;

use super::entry::{Origin, Streak};
use super::finding::FindingKind;
use crate::database::{Value, values};
use crate::encoding::damaged;
use crate::id::Id;
use crate::ledger::Ledger;
use crate::run::Run;

/// Chooses the entries that were open when the run `?2` of the destination `?1` began. That stays the same over the
/// run's attempts, whatever they close.
pub(super) const OPEN_BEFORE_RUN: [&str; 2] =
    ["destination = ?1 AND closed_by IS NULL AND run < ?2", "destination = ?1 AND closed_by = ?2 AND run < ?2"];

/// One run's view of its destination's queue.
#[derive(Clone)]
pub struct Queue {
    pub(super) ledger: Ledger,
    pub(super) run: Run,
}

/// What a run needs of an entry to tell whether its record fails as before.
#[derive(Clone, Copy, Debug)]
pub struct OpenEntry<'a> {
    pub id: u64,
    pub subject: Id,
    pub record: Id,
    /// The [`Entry::digest`](super::entry::Entry::digest), or zero if an earlier release wrote the entry.
    pub digest: u64,
    pub kind: FindingKind,
    pub code: &'a str,
    pub key: &'a str,
    pub locale: &'a str,
    pub position: &'a str,
    pub streak: Streak,
    pub origin: Origin,
    pub half_written_item: Option<Id>,
    /// Whether the backlog has its record's text.
    pub has_text: bool,
}

const COLUMNS: &str = "id, subject, record, digest, kind, key, locale, position, first_seen, nights, night_number,
    part_run, part, ordinal, half_written_item, (SELECT entry FROM backlog WHERE entry = id), code";

fn read<'a>(row: &[Value<'a>]) -> Result<OpenEntry<'a>> {
    Ok(OpenEntry {
        id: row[0].number()?,
        subject: row[1].id().ok_or_else(damaged)?,
        record: row[2].id().ok_or_else(damaged)?,
        digest: row[3].bytes().and_then(|bytes| bytes.try_into().ok()).map_or(0, u64::from_le_bytes),
        kind: FindingKind::read(row[4])?,
        code: row[16].text()?,
        key: row[5].text()?,
        locale: row[6].text()?,
        position: row[7].text()?,
        streak: read_streak(&row[8..])?,
        origin: read_origin(&row[11..])?,
        half_written_item: row[14].id(),
        has_text: row[15].number()? != 0,
    })
}

pub(super) fn read_streak(row: &[Value<'_>]) -> Result<Streak> {
    Ok(Streak { first_seen: row[0].day()?, nights: row[1].number()? as u32, night_number: row[2].number()? })
}

pub(super) fn read_origin(row: &[Value<'_>]) -> Result<Origin> {
    Ok(Origin { run: row[0].number()?, part: row[1].number()? as u32, ordinal: row[2].number()? })
}

impl Queue {
    pub fn new(ledger: &Ledger, run: &Run) -> Self {
        Self { ledger: ledger.clone(), run: run.clone() }
    }

    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Gives the entries that were open when the run began. `each` must not use the ledger.
    pub fn open_before_run(&self, mut each: impl FnMut(OpenEntry<'_>) -> Result<()>) -> Result<()> {
        OPEN_BEFORE_RUN.iter().try_for_each(|condition| {
            let sql = format!("SELECT {COLUMNS} FROM findings WHERE {condition}");
            self.ledger.database().query(&sql, values![self.run.destination, self.run.id], &mut |row| each(read(row)?))
        })
    }

    /// Gives the entries that the run's earlier attempts opened. `each` must not use the ledger.
    pub fn opened_by_run(&self, mut each: impl FnMut(OpenEntry<'_>) -> Result<()>) -> Result<()> {
        let sql = format!("SELECT {COLUMNS} FROM findings WHERE run = ?1");
        self.ledger.database().query(&sql, values![self.run.id], &mut |row| each(read(row)?))
    }
}
