//! The second stage: reads retained parts into mapped records.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use bydawn_core::format::{RawRecord, Reader};
use bydawn_core::{Error, ErrorKind, Result};
use crossbeam_channel::Sender;

use super::Pipeline;
use super::census::Census;
use super::group::{Grouper, is_worth_sorting};
use super::record::{Place, Records};
use super::shape::Shaper;
use super::shelf::Shelved;
use crate::ledger::run::{PartRecord, PartStatus};
use crate::stages::Stage;

/// What the reader hands on.
pub(super) enum Flow {
    Records(Records),
    /// Every record of one of the run's own parts has been handed on.
    PartEnd(Box<PartRecord>),
    /// Too much of the feed is invalid: report its errors and write nothing.
    Withhold,
}

/// What is known only once the whole feed has been read.
#[derive(Default)]
pub(crate) struct Reading {
    pub usual_fields: Option<Vec<String>>,
    pub warnings: BTreeMap<String, u64>,
    pub doubtful_keys: u64,
    pub total_moved: bool,
    pub stale: bool,
    /// Why nothing was written.
    pub withheld: Option<String>,
}

pub(super) struct FeedReader<'a> {
    pipeline: &'a Pipeline<'a>,
    shaper: Shaper<'a>,
    census: Census<'a>,
    /// The fields that the first records must have. Taken when they have been checked.
    expected: Option<&'a [String]>,
    grouper: Option<Grouper<'a>>,
    outlet: Outlet<'a>,
    reading: Reading,
    records: u64,
    invalid: u64,
}

impl<'a> FeedReader<'a> {
    pub fn new(pipeline: &'a Pipeline<'a>, expected: &'a [String], out: Sender<Flow>) -> Self {
        let (job, attempt) = (pipeline.job, pipeline.attempt);
        Self {
            pipeline,
            shaper: Shaper::new(job, attempt.options.night, pipeline.key_rule.clone(), &pipeline.facts),
            census: Census::new(job),
            expected: Some(expected),
            grouper: pipeline.is_grouped().then(|| Grouper::new(pipeline)),
            outlet: Outlet { out, batch: Records::default(), stage: &attempt.stages.read, busy_since: Instant::now() },
            reading: Reading::default(),
            records: 0,
            invalid: 0,
        }
    }

    pub fn read_all(mut self, parts: impl Iterator<Item = Result<Shelved>>) -> Result<Reading> {
        let attempt = self.pipeline.attempt;
        let mut ended = Vec::new();
        for shelved in parts {
            let mut shelved = shelved?;
            self.outlet.busy_since = Instant::now();
            let records = self.read_part(&shelved).inspect_err(|error| attempt.read_failed(error))?;
            if shelved.only.is_none() {
                self.reading.total_moved |= shelved.part.part.shifted;
                self.reading.stale |= shelved.part.part.stale;
                (shelved.part.records, shelved.part.status) = (Some(records), PartStatus::Committed);
                ended.push(shelved.part);
            }
            // A page is committed before the next arrives. Small files are better delivered many at a time.
            if self.grouper.is_none() && ended.last().is_some_and(|ended| ended.part.is_page) {
                self.hand_on(&mut ended)?;
            }
            self.outlet.pause();
        }
        self.check_fields()?;
        if let Some(grouper) = self.grouper.take() {
            self.judge_invalid_rate()?;
            self.outlet.stage = &attempt.stages.group;
            grouper.drain(|packed| {
                self.outlet.batch.one_more().extend_from_slice(packed);
                if self.outlet.batch.is_full() { self.outlet.flush() } else { Ok(()) }
            })?;
            attempt.stages.group.count(self.records as usize);
        }
        self.hand_on(&mut ended)?;
        Ok(Reading { usual_fields: self.census.usual_fields(), warnings: self.census.warnings(), ..self.reading })
    }

    fn hand_on(&mut self, ended: &mut Vec<PartRecord>) -> Result<()> {
        self.check_fields()?;
        self.outlet.flush()?;
        ended.drain(..).try_for_each(|part| self.outlet.send(Flow::PartEnd(Box::new(part))))
    }

    fn read_part(&mut self, shelved: &Shelved) -> Result<u64> {
        let Pipeline { attempt, job, .. } = self.pipeline;
        let in_part = |error: Error| error.context(&shelved.part.part.name);
        let state = if shelved.only.is_some() { &attempt.past } else { &attempt.present };
        let body =
            state.parts.open(&shelved.part).or_else(|_| attempt.past.parts.open(&shelved.part)).map_err(in_part)?;
        let mut reader = Reader::open(&job.format, &shelved.part.file_name, body).map_err(in_part)?;
        let (part, carried) = (self.pipeline.shelf.add(shelved), shelved.only.is_some());
        let (mut raw, mut ordinal) = (RawRecord::default(), 0);
        while reader.next(&mut raw).map_err(in_part)? {
            ordinal += 1;
            if ordinal % 1024 == 0 {
                attempt.source_cx.stop.check()?;
            }
            if shelved.only.as_ref().is_some_and(|only| only.lacks(ordinal)) {
                continue;
            }
            let mut record =
                self.shaper.shape(&raw, &mut reader, Place { part, ordinal, line: raw.line.unwrap_or(0) })?;
            if !attempt.options.wants_key(&record.key, &self.pipeline.key_rule) {
                continue;
            }
            record.carried = carried;
            let filtered = record.filtered;
            self.records += 1;
            self.invalid += u64::from(!record.is_valid());
            match &mut self.grouper {
                Some(grouper) => grouper.push(&record)?,
                None => record.pack(self.outlet.batch.one_more()),
            }
            attempt.stages.read.count(1);
            if !carried {
                self.census.count(&raw, &self.shaper.mapped);
                self.reading.doubtful_keys += u64::from(self.shaper.key_in_doubt && !filtered);
            }
            if self.outlet.batch.is_full() {
                if self.expected.is_some() {
                    self.sort_if_scattered(&shelved.part)?;
                }
                self.check_fields()?;
                self.outlet.flush()?;
            }
        }
        Ok(ordinal)
    }

    /// Judges by the first batch. A resumed run reads the same batch, and so decides the same.
    fn sort_if_scattered(&mut self, part: &PartRecord) -> Result<()> {
        let records = self.outlet.batch.unpack()?;
        if is_worth_sorting(self.pipeline.courier.pace, part, &records) {
            let grouper = self.grouper.insert(Grouper::new(self.pipeline));
            records.iter().try_for_each(|record| grouper.push(record))?;
            self.outlet.batch = Records::default();
            self.pipeline.sorted_for_speed.store(true, SeqCst);
        }
        Ok(())
    }

    fn check_fields(&mut self) -> Result<()> {
        let outcome = self.expected.take().map_or(Ok(()), |expected| self.census.require(expected));
        outcome.inspect_err(|_| self.pipeline.attempt.reject_feed())
    }

    fn judge_invalid_rate(&mut self) -> Result<()> {
        let limit = self.pipeline.job.alerts.stop_at_invalid_rate.filter(|_| self.pipeline.attempt.reads_whole_feed());
        if let Some(limit) = limit.filter(|limit| limit.is_passed(self.invalid, self.records)) {
            self.reading.withheld =
                Some(format!("{} of {} records are invalid, which is over {}%", self.invalid, self.records, limit.0));
            self.outlet.send(Flow::Withhold)?;
        }
        Ok(())
    }
}

/// Hands records on, and keeps the time spent waiting for the next stage out of this one's.
struct Outlet<'a> {
    out: Sender<Flow>,
    batch: Records,
    stage: &'a Stage,
    busy_since: Instant,
}

impl Outlet<'_> {
    fn pause(&mut self) {
        self.stage.add_time(std::mem::replace(&mut self.busy_since, Instant::now()).elapsed());
    }

    fn send(&mut self, flow: Flow) -> Result<()> {
        self.pause();
        let sent = self.out.send(flow).map_err(|_| Error::new(ErrorKind::Stopped, "a later stage has stopped"));
        self.busy_since = Instant::now();
        sent
    }

    fn flush(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.batch);
        if batch.count == 0 { Ok(()) } else { self.send(Flow::Records(batch)) }
    }
}
