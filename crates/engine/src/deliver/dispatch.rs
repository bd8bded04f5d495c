//! Takes the reader's batches through look-ups and `decide`, and hands the outcome to the sink in chunks.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bydawn_core::Result;
use bydawn_ledger::scratch::Sorter;
use bydawn_ledger::{Checkpoint, Pass};
use crossbeam_channel::Receiver;

use super::chunk::Chunk;
use super::lookup::{DeferredEarlier, Handling, Lookups, Prepared};
use super::queue::OpenQueue;
use super::sink::Sink;
use crate::attempt::{Attempt, start_over};
use crate::decide::{Decisions, ItemProgress, Rules, decide};
use crate::read::{AtRisk, Batch, Flow};
use crate::record::{Head, Item, Place, Record, Records};

/// How many batches are looked up ahead. That is most of those that make a chunk, and each costs some megabytes.
const MOST_READY: usize = 3;

enum Step {
    Decide(Prepared),
    Other(Flow),
}

/// The reader's messages, of which the next few may have been looked up already.
struct Inbox<'a> {
    flow: Option<Receiver<Flow>>,
    ready: VecDeque<Step>,
    lookups: Lookups<'a>,
    asks_target: bool,
}

impl Inbox<'_> {
    /// Waits until so many steps are ready, or the reader has ended.
    fn fill(&mut self, steps: usize) -> Result<()> {
        while self.ready.len() < steps
            && let Some(flow) = self.flow.as_ref().and_then(|flow| flow.recv().ok())
        {
            let step = match flow {
                Flow::Batch(batch) => Step::Decide(self.lookups.prepare(batch)?),
                other => Step::Other(other),
            };
            self.asks_target |= matches!(&step, Step::Decide(prepared) if !prepared.answers.is_empty());
            self.ready.push_back(step);
        }
        Ok(())
    }
}

pub(crate) struct Dispatcher<'a> {
    attempt: &'a Attempt,
    rules: &'a Rules,
    queue: &'a OpenQueue,
    sink: &'a mut dyn Sink,
    inbox: Inbox<'a>,
    /// Whether the target answers no look-up while it takes a chunk, as a database does not.
    target_is_serial: bool,
    /// Where the run's earlier attempts came to, and where this one is.
    resumed_at: Checkpoint,
    reached: Checkpoint,
    last_place: Option<Place>,
    is_withheld: bool,
    is_within_item: bool,
    progress: ItemProgress,
    decisions: Decisions,
    chunk: Chunk,
    /// The records of the deferred items, in order.
    deferred: Sorter,
    waited: Duration,
}

impl<'a> Dispatcher<'a> {
    pub fn new(
        attempt: &'a Attempt,
        rules: &'a Rules,
        queue: &'a OpenQueue,
        lookups: Lookups<'a>,
        sink: &'a mut dyn Sink,
        target_is_serial: bool,
    ) -> Self {
        Self {
            attempt,
            rules,
            queue,
            sink,
            inbox: Inbox { flow: None, ready: VecDeque::new(), lookups, asks_target: false },
            target_is_serial,
            resumed_at: attempt.journal.run().notes.checkpoint,
            reached: Checkpoint::default(),
            last_place: None,
            is_withheld: false,
            is_within_item: false,
            progress: ItemProgress::default(),
            decisions: Decisions::default(),
            chunk: Chunk::default(),
            deferred: Sorter::new(&attempt.journal.state().scratch()),
            waited: Duration::ZERO,
        }
    }

    /// Goes through all that the reader hands on, also if the reader ends early, and waits until that is committed.
    pub fn main_pass(&mut self, flow: Receiver<Flow>) -> Result<()> {
        let mut deferred_earlier = DeferredEarlier::default();
        let ledger = &self.attempt.journal.state().ledger;
        ledger.deferred_items(self.rules.run, |position| deferred_earlier.insert(position))?;
        let done = if self.resumed_at.pass == Pass::Main { self.resumed_at.position } else { u64::MAX };
        self.inbox.lookups.begin_pass(done, deferred_earlier);
        self.inbox.flow = Some(flow);
        let outcome = self.take_all();
        // This lets the reader go, should it be waiting to hand on more.
        self.inbox.flow = None;
        self.sink.flush().and(outcome)
    }

    fn take_all(&mut self) -> Result<()> {
        loop {
            self.inbox.fill(1)?;
            let Some(step) = self.inbox.ready.pop_front() else { break };
            self.attempt.check_stop()?;
            match step {
                Step::Decide(prepared) => self.take_batch(&prepared)?,
                Step::Other(Flow::Sorted { records, is_withheld }) => self.begin_sorted(records, is_withheld)?,
                Step::Other(Flow::PartsEnd { mut parts, commit_now }) => {
                    self.chunk.parts.append(&mut parts);
                    if commit_now {
                        self.send_chunk()?;
                    }
                }
                Step::Other(Flow::Batch(_)) => {}
            }
        }
        if self.is_within_item { Ok(()) } else { self.send_chunk() }
    }

    fn begin_sorted(&mut self, records: u64, is_withheld: bool) -> Result<()> {
        if self.resumed_at != Checkpoint::default() && self.resumed_at.records != Some(records) {
            return Err(start_over("the records that wait from earlier nights have changed"));
        }
        self.reached.records = Some(records);
        self.is_withheld = is_withheld;
        if is_withheld { self.attempt.journal.update(|run| run.notes.withheld = true) } else { Ok(()) }
    }

    /// The fields that the deferred items would clear, unless an earlier attempt has already let them pass.
    pub fn at_risk(&mut self) -> AtRisk {
        let at_risk = std::mem::take(&mut self.inbox.lookups.clearing.at_risk);
        if self.resumed_at.pass == Pass::Main { at_risk } else { AtRisk::new() }
    }

    /// Goes through the items that the main pass deferred, and waits until they are committed.
    pub fn deferred_pass(&mut self) -> Result<()> {
        let done = if self.resumed_at.pass == Pass::Deferred { self.resumed_at.position } else { 0 };
        self.inbox.lookups.begin_pass(done, DeferredEarlier::default());
        self.reached = Checkpoint { pass: Pass::Deferred, position: 0, ..self.reached };
        let outcome = self.take_deferred();
        self.sink.flush().and(outcome)
    }

    fn take_deferred(&mut self) -> Result<()> {
        let deferred = std::mem::replace(&mut self.deferred, Sorter::new(&self.attempt.journal.state().scratch()));
        let (mut batch, mut head) = (Records::default(), Head::default());
        let mut take = |records| {
            let prepared = self.inbox.lookups.prepare(Batch { records, gaps: Arc::default() })?;
            self.take_batch(&prepared)
        };
        deferred.drain(|encoded| {
            batch.push_or_cut(&Record::decode(encoded, &mut head, |_| {})?).map_or(Ok(()), &mut take)
        })?;
        if batch.is_empty() {
            return Ok(());
        }
        take(batch)?;
        self.send_chunk()
    }

    fn take_batch(&mut self, prepared: &Prepared) -> Result<()> {
        let (began, waited_before) = (Instant::now(), self.waited);
        let sizes = self.sink.sizes();
        let mut decided = 0;
        for (item, handling, known) in prepared.items() {
            if item.is_first_slice() && self.chunk.is_full_with(&mut self.decisions.changes, sizes) {
                self.send_chunk()?;
            }
            match handling {
                Handling::Done => {}
                Handling::DeferredEarlier => self.defer(&item)?,
                Handling::Defer => {
                    self.chunk.deferred.extend(item.is_first_slice().then_some(self.reached.position));
                    self.defer(&item)?;
                }
                Handling::Decide => {
                    decide(self.rules, &item, known, &prepared.answers, &mut self.progress, &mut self.decisions);
                    decided += item.len();
                    self.count(&item)?;
                }
            }
            if matches!(handling, Handling::Defer | Handling::Decide) {
                self.last_place = Some(item.last_place());
            }
            self.reached.position += item.len() as u64;
        }
        self.is_within_item = prepared.records.ends_within_item;
        let stage = &self.attempt.stages.select;
        stage.add_time(began.elapsed().saturating_sub(self.waited - waited_before));
        stage.count(decided);
        Ok(())
    }

    fn defer(&mut self, item: &Item<'_>) -> Result<()> {
        let mut encoded = Vec::new();
        item.records().zip(self.reached.position..).try_for_each(|((_, record), position)| {
            encoded.clear();
            record.encode(&mut encoded);
            self.deferred.push(&position.to_be_bytes(), &encoded)
        })
    }

    fn count(&mut self, item: &Item<'_>) -> Result<()> {
        self.chunk.tally.counts.read += item.len() as u64;
        for (subject, fate) in self.decisions.settled.drain(..) {
            self.chunk.tally.settle(self.queue, &subject, &fate, self.is_withheld)?;
        }
        self.chunk.take_overflow().map_or(Ok(()), |overflow| self.sink.send(overflow))
    }

    fn send_chunk(&mut self) -> Result<()> {
        let mut chunk = std::mem::take(&mut self.chunk);
        chunk.add_batch(&mut self.decisions.changes);
        let is_sorted = self.reached.records.is_some();
        chunk.checkpoint = self.last_place.take().map(|place| {
            let position = self.queue.positions.name(place);
            (self.reached, if is_sorted { format!("the item at {position}") } else { position })
        });
        // The look-ups for the next chunk are made before this one takes the target. Only a sorted feed is sure to be
        // there without a wait.
        let looks_ahead = self.target_is_serial && self.inbox.asks_target && is_sorted;
        let began = Instant::now();
        self.sink.send_after(chunk, &mut || if looks_ahead { self.inbox.fill(MOST_READY) } else { Ok(()) })?;
        self.waited += began.elapsed();
        Ok(())
    }
}
