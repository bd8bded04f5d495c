//! Finds the records that the source last sent for some keys, in the backlog and in the retained parts.

use std::collections::HashMap;

use bydawn_core::format::{Parser, RawRecord, Reader, SourceText};
use bydawn_core::mapper::Mapped;
use bydawn_core::{Cell, Result, RowBuf};
use bydawn_ledger::{KeySelection, Origin, Queue, Run, RunKind, State};
use jiff::civil::Date;

use crate::job::{Feed, Intake};
use crate::overrides::{Applied, Overrides};
use crate::read::format_context;

/// Only so many of one key's records are looked at.
const MOST_RECORDS: usize = 1000;

pub(super) struct FoundRecord {
    pub raw: RawRecord,
    /// Under the corrections that there are already.
    pub mapped: Mapped,
    /// What a correction knows it by.
    pub key: RowBuf,
    pub locale: String,
    pub origin: Origin,
    /// Whether the next run reads it, whatever the source sends.
    pub is_waiting: bool,
}

pub(super) struct RecordSearch<'a> {
    intake: &'a Intake,
    overrides: &'a Overrides,
    selection: &'a KeySelection,
    night: Date,
    /// For each of the selection's names.
    found: Vec<Vec<FoundRecord>>,
    mapped: Mapped,
    applied: Applied,
    key: RowBuf,
}

impl<'a> RecordSearch<'a> {
    /// `selection` has so many `names`.
    pub fn new(intake: &'a Intake, overrides: &'a Overrides, selection: &'a KeySelection, names: usize) -> Self {
        Self {
            intake,
            overrides,
            selection,
            night: Date::default(),
            found: (0..names).map(|_| Vec::new()).collect(),
            mapped: Mapped::default(),
            applied: Applied::default(),
            key: RowBuf::default(),
        }
    }

    /// Gives each name's records. A full list is read back to the last one that was fetched whole. A feed of changes is
    /// read back until `is_enough` holds for each name's place and records.
    pub fn run(
        mut self,
        state: &State,
        latest: &Run,
        is_enough: impl Fn(usize, &[FoundRecord]) -> bool,
    ) -> Result<Vec<Vec<FoundRecord>>> {
        self.night = latest.night;
        let next = Run { id: latest.id + 1, ..latest.clone() };
        let is_full_list = self.intake.item.feed == Feed::Full;
        if !is_full_list {
            self.search_backlog(&Queue::new(&state.ledger, &next))?;
        }
        for run in state.ledger.runs_before(&next) {
            let run = run?;
            let is_done = |(place, records): (usize, &Vec<_>)| match is_full_list {
                true => !records.is_empty(),
                false => is_enough(place, records),
            };
            let done: Vec<_> = self.found.iter().enumerate().map(is_done).collect();
            if done.iter().all(|is_done| *is_done) {
                break;
            }
            self.search_parts(state, &run, &done)?;
            if is_full_list && run.kind == RunKind::Night && run.notes.fetched_all {
                break;
            }
        }
        Ok(self.found)
    }

    /// Gives each name's records from the backlog and from every retained part.
    pub fn run_through_all(mut self, state: &State, latest: &Run) -> Result<Vec<Vec<FoundRecord>>> {
        self.night = latest.night;
        let next = Run { id: latest.id + 1, ..latest.clone() };
        self.search_backlog(&Queue::new(&state.ledger, &next))?;
        for run in state.ledger.runs_before(&next) {
            self.search_parts(state, &run?, &[])?;
        }
        Ok(self.found)
    }

    fn search_backlog(&mut self, queue: &Queue) -> Result<()> {
        let mut parsers: HashMap<String, Box<dyn Parser>> = HashMap::new();
        let mut raw = RawRecord::default();
        queue.backlog(Feed::Changes.retried_kinds(), |page| {
            for (waiting, text) in page.iter().filter_map(|waiting| Some((waiting, waiting.text.as_ref()?))) {
                if !parsers.contains_key(&text.context) {
                    let parser = self.intake.format.parser(&format_context(queue, &text.context)?)?;
                    parsers.insert(text.context.clone(), parser);
                }
                let parse =
                    |parser: &mut Box<dyn Parser>| parser.parse(SourceText::new(&text.text, text.line), &mut raw);
                if let Some(Ok(())) = parsers.get_mut(&text.context).map(parse) {
                    self.take(&raw, waiting.origin, true, &[]);
                }
            }
            Ok(())
        })
    }

    fn search_parts(&mut self, state: &State, run: &Run, done: &[bool]) -> Result<()> {
        let mut raw = RawRecord::default();
        for part in &state.ledger.fetched_parts(run.id)? {
            if !state.parts.has(part)? {
                continue;
            }
            // A part that cannot be read has failed its run, and the source has yet to send it again.
            let Ok(mut reader) = Reader::open(&self.intake.format, &part.file_name, state.parts.open(part)?) else {
                continue;
            };
            let mut origin = Origin { run: run.id, part: part.number, ordinal: 0 };
            while reader.next(&mut raw).unwrap_or(false) {
                origin.ordinal += 1;
                self.take(&raw, origin, run.kind == RunKind::Night && !run.is_complete_night(), done);
            }
        }
        Ok(())
    }

    /// A record is found by its key both before and after a correction of that key.
    fn take(&mut self, raw: &RawRecord, origin: Origin, is_waiting: bool, done: &[bool]) {
        self.overrides.map_and_name(raw, self.night, &mut self.mapped, &mut self.applied);
        if self.applied.is_forgotten {
            return;
        }
        self.overrides.read_key(&self.mapped, &mut self.key);
        let by_old_key = if self.key == self.applied.key { &[] } else { self.selection.find(&self.applied.key.row()) };
        for &place in self.selection.find(&self.key.row()).iter().chain(by_old_key) {
            let records = &mut self.found[place];
            let is_new = records.iter().all(|record| record.origin != origin);
            if is_new && records.len() < MOST_RECORDS && done.get(place) != Some(&true) {
                let (key, locale) = (self.applied.key.clone(), self.applied.locale.clone());
                let (raw, mapped) = (raw.clone(), self.mapped.clone());
                records.push(FoundRecord { raw, mapped, key, locale, origin, is_waiting });
            }
        }
    }
}

impl FoundRecord {
    pub fn mapped_value(&self, field: usize) -> Option<&str> {
        self.mapped.row.row().nth(field).and_then(Cell::value)
    }
}
