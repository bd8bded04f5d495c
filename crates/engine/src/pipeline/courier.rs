//! Every call to the target goes through here: note, deliver, settle, and all retries.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bydawn_core::target::{Found, KeyPage, Pace, Verdict};
use bydawn_core::{Column, Context, Error, ErrorKind, Result, Rows};
use crossbeam_channel::{Receiver, Sender};

use crate::attempt::Attempt;
use crate::ledger::database::Durability;
use crate::ledger::delivery::{Delivery, Layout, Outcome, Packed};
use crate::ledger::{Destination, Logged};
use crate::pool::Pool;

pub(crate) struct Courier<'a> {
    attempt: &'a Attempt,
    pub pace: Pace,
    pub pool: Pool,
    destination: u64,
    layout: Layout,
    layout_id: String,
    last_delivery: AtomicU64,
    /// Holds a token for each call that is under way.
    gate: (Sender<()>, Receiver<()>),
}

impl<'a> Courier<'a> {
    pub fn new(attempt: &'a Attempt, destination: &Destination, pace: Pace) -> Result<Self> {
        let layout = attempt.job.layout();
        // Pruning may have removed the deliveries that `forgotten` points at. Their ids must not come again.
        let last = destination.forgotten.values().copied().fold(attempt.past.ledger.last_delivery()?, u64::max);
        Ok(Self {
            attempt,
            pace,
            pool: Pool::new(&attempt.job.target),
            destination: destination.id,
            layout_id: attempt.present.ledger.save_layout(&layout)?,
            layout,
            last_delivery: last.into(),
            gate: crossbeam_channel::bounded(pace.concurrency.max(1)),
        })
    }

    pub fn last_delivery(&self) -> u64 {
        self.last_delivery.load(Relaxed)
    }

    fn in_turn<T>(&self, calls: impl FnOnce() -> T) -> T {
        // Both ends live as long as the courier, so neither call can fail.
        let _ = self.gate.0.send(());
        let outcome = calls();
        let _ = self.gate.1.recv();
        outcome
    }

    pub fn read(&self, write: usize, keys: &Rows, columns: &[Column]) -> Result<Vec<Found>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let Attempt { job, target_cx: cx, stages, .. } = self.attempt;
        let read = || job.target_retry.run(cx, || self.pool.read(cx, write, keys, columns));
        let found = self.in_turn(|| stages.look_up.time(read))?;
        stages.look_up.count(keys.len());
        if found.len() != keys.len() {
            return Err(Error::lasting(format!("the target answered for {} of {} keys", found.len(), keys.len())));
        }
        Ok(found)
    }

    pub fn respell(&self, write: usize, column: &Column, values: &[String]) -> Result<Vec<String>> {
        let Attempt { job, target_cx: cx, .. } = self.attempt;
        self.in_turn(|| {
            job.target_retry.run(cx, || self.pool.look_up(cx, |it| it.respell(cx, write, column, values.to_vec())))
        })
    }

    pub fn active_keys(&self, write: usize, after: Option<&str>) -> Result<KeyPage> {
        let Attempt { job, target_cx: cx, .. } = self.attempt;
        self.in_turn(|| job.target_retry.run(cx, || self.pool.look_up(cx, |it| it.active_keys(cx, write, after))))
    }

    /// Sends the changes until each has landed or is refused. Only a spent [`Verdict::TryLater`] is left besides.
    pub fn send(&self, delivery: &Delivery, packed: Option<Packed>) -> Result<Vec<Verdict>> {
        let (retry, cx) = (self.attempt.job.target_retry, &self.attempt.delivery_cx);
        let mut verdicts = self.exchange(delivery, &packed.unwrap_or_else(|| delivery.pack()))?;
        for tries in 1.. {
            let is_settled = |verdict: &Verdict| matches!(verdict, Verdict::Landed { .. } | Verdict::Refused(_));
            let again: Vec<_> = (0..verdicts.len()).filter(|&index| !is_settled(&verdicts[index])).collect();
            if again.is_empty() || tries >= retry.attempts.get() {
                break;
            }
            cx.meter.retries.fetch_add(1, Relaxed);
            cx.stop.sleep(retry.wait(tries))?;
            let subset = if again.len() == verdicts.len() {
                Cow::Borrowed(delivery)
            } else {
                Cow::Owned(delivery.subset(again.iter().copied()))
            };
            for (index, verdict) in again.into_iter().zip(self.exchange(&subset, &subset.pack())?) {
                verdicts[index] = verdict;
            }
        }
        match verdicts.iter().filter(|verdict| matches!(verdict, Verdict::Open | Verdict::NotSent)).count() {
            0 => Ok(verdicts),
            silent => {
                Err(Error::lasting(format!("the target gave no answer for {silent} rows in {} tries", retry.attempts)))
            }
        }
    }

    fn exchange(&self, delivery: &Delivery, packed: &Packed) -> Result<Vec<Verdict>> {
        let mut verdicts = self.exchange_first(delivery, Some(packed))?;
        while verdicts.len() < delivery.batch.len() {
            verdicts.extend(self.exchange_first(&delivery.subset(verdicts.len()..delivery.batch.len()), None)?);
        }
        Ok(verdicts)
    }

    /// Delivers as many of the first changes as the target stages.
    fn exchange_first(&self, delivery: &Delivery, packed: Option<&Packed>) -> Result<Vec<Verdict>> {
        let Attempt { job, delivery_cx: cx, .. } = self.attempt;
        self.in_turn(|| {
            cx.stop.check()?;
            job.target_retry.run(cx, || {
                self.pool.with(cx, |connection| {
                    Ok(self.commit(delivery, packed, connection.stage(cx, &delivery.batch)?.as_mut()))
                })
            })?
        })
    }

    fn commit(
        &self,
        delivery: &Delivery,
        packed: Option<&Packed>,
        staged: &mut dyn bydawn_core::target::Staged,
    ) -> Result<Vec<Verdict>> {
        let Attempt { delivery_cx: cx, present, journal, .. } = self.attempt;
        crate::fail::point("submitted");
        cx.stop.check()?;
        let (run, id) = (journal.run().id, self.last_delivery.fetch_add(1, Relaxed) + 1);
        let note = |packed| present.ledger.note((self.destination, run), id, &self.layout_id, packed, staged.ticket());
        match packed.filter(|_| staged.changes() == delivery.batch.len()) {
            Some(packed) => note(packed)?,
            None => note(&delivery.subset(0..staged.changes()).pack())?,
        }
        crate::fail::point("doubt noted");
        let (verdicts, outcome) = self.collect(cx, staged.changes(), |verdicts| staged.commit(cx, verdicts));
        crate::fail::point("target written");
        // A job that the target knows by its own id is left for the next run to collect.
        if outcome.is_ok() || staged.ticket().reference.is_none() {
            self.settle(id, &verdicts)?;
        }
        outcome.map(|()| verdicts)
    }

    fn collect(
        &self,
        cx: &Context,
        changes: usize,
        mut call: impl FnMut(&mut [Verdict]) -> Result<()>,
    ) -> (Vec<Verdict>, Result<()>) {
        let job = &self.attempt.job;
        let mut verdicts = vec![Verdict::Open; changes];
        let open = |verdicts: &[Verdict]| verdicts.iter().filter(|verdict| **verdict == Verdict::Open).count();
        let mut open_before = verdicts.len();
        let outcome = job.target_retry.run_while_progressing(cx, || {
            call(&mut verdicts).map_err(|error| {
                let open_now = open(&verdicts);
                (error, open_now < std::mem::replace(&mut open_before, open_now))
            })
        });
        (verdicts, outcome)
    }

    fn settle(&self, id: u64, verdicts: &[Verdict]) -> Result<()> {
        let outcomes: Vec<_> = verdicts.iter().map(Outcome::of).collect();
        self.attempt.present.ledger.settle(id, &outcomes, Durability::Later)
    }

    /// Collects the jobs that a dead run left with the target, so that their rows are not sent twice.
    pub fn collect_leftovers(&self) -> Result<()> {
        let ledger = &self.attempt.present.ledger;
        ledger.uncollected(self.destination, |logged: Logged| {
            if *logged.layout != self.layout {
                return self.settle(logged.id, &[]);
            }
            let reference = logged.reference.clone().unwrap_or_default();
            log::info!("collecting {reference}, which an earlier run left with the target");
            let (cx, batch) = (&self.attempt.target_cx, ledger.with_values(&logged)?.batch);
            let (verdicts, outcome) = self.collect(cx, batch.len(), |verdicts| {
                self.pool.with(cx, |connection| connection.recover(cx, &batch, &reference, verdicts))
            });
            match outcome {
                Err(error) if error.kind() == ErrorKind::Stopped => return Err(error),
                Err(error) => log::warn!("{}; its rows will be sent again", error.message()),
                Ok(()) => {}
            }
            self.settle(logged.id, &verdicts)
        })
    }
}
