//! One item's story, from the ledger and the retained parts.

use std::collections::BTreeMap;

use bydawn_core::format::{RawRecord, Reader};
use bydawn_core::mapper::Mapped;
use bydawn_core::target::{Action, Write};
use bydawn_core::{Cell, Result, Row, RowBuf, shorten};
use jiff::civil::Date;
use serde::Serialize;

use crate::job::Intake;
use crate::ledger::delivery::Outcome;
use crate::ledger::finding::{Finding, FindingKind};
use crate::ledger::run::{Run, Status};
use crate::ledger::{FindingQuery, Logged};
use crate::pipeline::record::Place;
use crate::pipeline::shelf::position;
use crate::state::State;
use crate::verify::{FieldChange, differences, recast};

const MOST_RECORDS: usize = 50;
const LONGEST_RECORD: usize = 20_000;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Story {
    pub key: String,
    /// The item's rows as they were last delivered.
    pub rows: Vec<DeliveredRow>,
    /// Its records in the latest feed, and in the one that its values came from if they differ.
    pub records: Vec<SourceRecord>,
    /// Newest first.
    pub runs: Vec<Chapter>,
}

#[derive(Clone, Debug, Serialize)]
pub struct DeliveredRow {
    pub to: String,
    pub key: String,
    pub run: String,
    pub deactivated: bool,
    pub values: serde_json::Map<String, serde_json::Value>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SourceRecord {
    pub run: String,
    pub as_of: Date,
    pub part: String,
    pub position: String,
    pub text: String,
}

/// What one run did with the item. With no writes and no findings, it sent nothing.
#[derive(Clone, Debug, Serialize)]
pub struct Chapter {
    pub run: String,
    pub as_of: Date,
    pub status: Status,
    pub undone: bool,
    pub writes: Vec<Written>,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Written {
    pub to: String,
    pub key: String,
    /// `created`, `updated`, `reactivated`, `deactivated` or `in_doubt`.
    pub outcome: &'static str,
    pub fields: Vec<FieldChange>,
}

/// A row's last values, under the write that they were sent with.
struct Standing {
    write: Write,
    values: RowBuf,
    run: u64,
    off: bool,
}

#[derive(Default)]
struct Replay {
    rows: BTreeMap<(String, String), Standing>,
    writes: BTreeMap<u64, Vec<Written>>,
}

impl Replay {
    fn learn(&mut self, state: &State, logged: &Logged, is_ours: impl Fn(Row<'_>) -> bool) -> Result<()> {
        let ours = |&index: &usize| {
            logged.outcomes[index] != Outcome::NotLanded && is_ours(logged.delivery.batch.get(index).key)
        };
        let indexes: Vec<_> = (0..logged.outcomes.len()).filter(ours).collect();
        if indexes.is_empty() {
            return Ok(());
        }
        let delivery = state.ledger.with_values(logged)?;
        for index in indexes {
            let (change, outcome) = (delivery.batch.get(index), logged.outcomes[index]);
            let (write, key) = (&logged.layout.writes[change.write], change.key.to_string());
            let name = (logged.layout.names[change.write].clone(), key.clone());
            let before = self.rows.get(&name).filter(|_| outcome != Outcome::Created);
            let old = before.map(|it| recast(it.values.row(), &it.write, write)).unwrap_or_default();
            let word = match (outcome, change.action) {
                (Outcome::InDoubt, _) => "in_doubt",
                (_, Action::Deactivate) => "deactivated",
                (_, Action::WriteAndActivate) if before.is_some_and(|it| it.off) => "reactivated",
                (Outcome::Created | Outcome::Landed, _) if before.is_none() => "created",
                _ => "updated",
            };
            let fields = differences(&write.values, old.row(), change.values.clone());
            self.writes.entry(logged.run).or_default().push(Written {
                to: write.to.clone(),
                key,
                outcome: word,
                fields,
            });
            match self.rows.get_mut(&name) {
                _ if outcome == Outcome::InDoubt => {}
                Some(standing) if change.action == Action::Deactivate => standing.off = true,
                _ => {
                    let old = old.row().chain(std::iter::repeat(Cell::Keep));
                    let values =
                        change.values.zip(old).map(|(new, old)| if new == Cell::Keep { old } else { new }).collect();
                    let off = change.action == Action::Deactivate;
                    self.rows.insert(name, Standing { write: write.clone(), values, run: logged.run, off });
                }
            }
        }
        Ok(())
    }
}

/// `key` is written as the error queue shows it. Reads the latest run's destination.
pub fn explain(intake: &Intake, state: &State, key: &str) -> Result<Story> {
    let mut story = Story { key: key.to_owned(), ..Story::default() };
    let runs = state.history(u64::MAX)?;
    let Some(destination) = runs.first().map(|run| run.destination) else { return Ok(story) };

    let mut replay = Replay::default();
    let is_ours = |row: Row<'_>| spells(row.take(intake.item.key.len()), key);
    state.ledger.replay(destination, 0..=u64::MAX, |logged| replay.learn(state, &logged, is_ours))?;
    let mut findings: BTreeMap<u64, Vec<Finding>> = BTreeMap::new();
    let query = FindingQuery { with_closed: true, key: Some(key), ..FindingQuery::open(destination, FindingKind::ALL) };
    state.ledger.findings(&query, |finding| {
        let of_run = findings.entry(finding.run).or_default();
        of_run.extend((of_run.len() < MOST_RECORDS).then_some(finding));
        Ok(())
    })?;

    let latest_feed = runs.iter().find(|run| run.progress.fetched_all && run.undo.is_none());
    let last_written = replay.rows.values().map(|row| row.run).max();
    let last_written =
        runs.iter().find(|run| Some(run.id) == last_written && latest_feed.is_none_or(|it| it.id != run.id));
    for run in latest_feed.into_iter().chain(last_written) {
        find_records(intake, state, run, &mut story)?;
    }
    for ((_, key), row) in replay.rows {
        let cells = row.write.values.iter().zip(row.values.row()).filter(|(_, cell)| *cell != Cell::Keep);
        let values = cells.map(|(column, cell)| (column.name.clone(), cell.value().into())).collect();
        story.rows.push(DeliveredRow { to: row.write.to, key, run: row.run.to_string(), deactivated: row.off, values });
    }
    story.runs.extend(runs.iter().map(|run| Chapter {
        run: run.id.to_string(),
        as_of: run.night,
        status: run.status,
        undone: run.undo.is_some(),
        writes: replay.writes.remove(&run.id).unwrap_or_default(),
        findings: findings.remove(&run.id).unwrap_or_default(),
    }));
    Ok(story)
}

fn spells<'a>(cells: impl Iterator<Item = Cell<'a>>, key: &str) -> bool {
    let rest = cells.enumerate().try_fold(key, |rest, (n, cell)| {
        let rest = if n == 0 { rest } else { rest.strip_prefix('|')? };
        rest.strip_prefix(cell.value().unwrap_or_default())
    });
    rest == Some("")
}

fn find_records(intake: &Intake, state: &State, run: &Run, story: &mut Story) -> Result<()> {
    let (mut raw, mut mapped) = (RawRecord::default(), Mapped::default());
    let already = story.records.len();
    for part in &state.ledger.parts(run.id)? {
        if !state.parts.has(part)? {
            continue;
        }
        // The job may have changed since, or the part be the one that failed its run. The rest of the story stands.
        let Ok(mut reader) = Reader::open(&intake.format, &part.file_name, state.parts.open(part)?) else { continue };
        let mut ordinal = 0;
        while story.records.len() < MOST_RECORDS && reader.next(&mut raw).unwrap_or(false) {
            ordinal += 1;
            intake.mapper.map(&raw, run.night, &mut mapped);
            if spells(intake.item.key.iter().filter_map(|&field| mapped.row.row().nth(field)), &story.key) {
                let text = shorten(reader.original().trim(), LONGEST_RECORD).into_owned();
                if story.records[..already].iter().all(|record| record.text != text) {
                    let position = position(part, Place { part: 0, ordinal, line: raw.line.unwrap_or(0) });
                    let (part, as_of) = (part.part.name.clone(), run.night);
                    story.records.push(SourceRecord { run: run.id.to_string(), as_of, part, position, text });
                }
            }
        }
    }
    Ok(())
}
