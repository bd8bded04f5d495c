//! The sink of a real run: lanes deliver batches side by side, and one thread commits the chunks in order.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::JoinHandle;

use bydawn_core::target::Verdict;
use bydawn_core::{Error, Problem, Result};
use bydawn_ledger::{Log, PackedDelivery};
use crossbeam_channel::{Receiver, Sender, bounded};

use super::chunk::{Chunk, Sizes};
use super::connected::Connected;
use super::protocol::Protocol;
use super::queue::OpenQueue;
use super::sink::Sink;
use super::tally::{Tally, half_written, problem_of, tally};
use crate::attempt::{Attempt, neighbour_stopped};
use crate::decide::Changes;
use crate::job::Locales;
use crate::writes::layout;

pub(crate) struct Lanes {
    lane: Arc<Lane>,
    /// Started by the first chunk after each flush.
    running: Option<Running>,
}

struct Running {
    tasks: Sender<LaneTask>,
    chunks: Sender<(Chunk, Vec<Receiver<Tally>>)>,
    threads: Vec<JoinHandle<()>>,
}

struct LaneTask {
    changes: Changes,
    packed: Option<PackedDelivery>,
    is_sweep: bool,
    reply: Sender<Tally>,
}

/// What every lane works with.
struct Lane {
    attempt: Arc<Attempt>,
    target: Connected,
    queue: Arc<OpenQueue>,
    protocol: Protocol,
}

impl Lanes {
    pub fn new(attempt: &Arc<Attempt>, target: &Connected, queue: &Arc<OpenQueue>, log: &Log) -> Result<Self> {
        let run = attempt.journal.run().id;
        let protocol = Protocol::new(&target.pool, log, &layout(&target.writes.routes), run)?;
        let lane = Lane { attempt: attempt.clone(), target: target.clone(), queue: queue.clone(), protocol };
        Ok(Self { lane: Arc::new(lane), running: None })
    }
}

impl Running {
    fn start(lane: &Arc<Lane>) -> Self {
        let count = lane.target.pace.concurrency.max(1);
        let (tasks, waiting_tasks) = bounded::<LaneTask>(0);
        let (chunks, waiting_chunks) = bounded::<(Chunk, Vec<Receiver<Tally>>)>(count + 1);
        let start_lane = |tasks: Receiver<LaneTask>| {
            let lane = lane.clone();
            std::thread::spawn(move || {
                lane.attempt.stop_all_on_failure(tasks.iter().try_for_each(|task| lane.take(task)))
            })
        };
        let mut threads: Vec<_> = std::iter::repeat_n(waiting_tasks, count).map(start_lane).collect();
        let attempt = lane.attempt.clone();
        threads.push(std::thread::spawn(move || {
            attempt.stop_all_on_failure(waiting_chunks.iter().try_for_each(|(chunk, tallies)| {
                let tallies: Result<Vec<_>> =
                    tallies.iter().map(|tally| tally.recv().map_err(neighbour_stopped)).collect();
                chunk.commit(&attempt, tallies?)
            }));
        }));
        Self { tasks, chunks, threads }
    }
}

impl Sink for Lanes {
    fn sizes(&self) -> Sizes {
        Sizes::new(self.lane.target.pace)
    }

    fn prepare(&mut self) -> Result<()> {
        self.lane.target.pool.prepare(&self.lane.attempt.target_cx)
    }

    fn send_after(&mut self, mut chunk: Chunk, before_handover: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let mut tasks = Vec::new();
        let mut tallies = Vec::new();
        for changes in std::mem::take(&mut chunk.batches) {
            // It is compressed here, while the lanes wait for the target.
            let packed = self.lane.sends_items_whole().then(|| changes.delivery.pack(changes.may_keep));
            let (reply, tally) = bounded(1);
            tasks.push(LaneTask { changes, packed, is_sweep: chunk.is_sweep, reply });
            tallies.push(tally);
        }
        before_handover()?;
        if self.running.is_none() {
            self.lane.protocol.catch_up()?;
        }
        let running = self.running.get_or_insert_with(|| Running::start(&self.lane));
        tasks.into_iter().try_for_each(|task| running.tasks.send(task).map_err(neighbour_stopped))?;
        running.chunks.send((chunk, tallies)).map_err(neighbour_stopped)
    }

    fn flush(&mut self) -> Result<()> {
        if let Some(Running { tasks, chunks, threads }) = self.running.take() {
            drop((tasks, chunks));
            for thread in threads {
                let outcome = thread.join().map_err(|_| Error::lasting("an internal fault ended a delivery"));
                self.lane.attempt.stop_all_on_failure(outcome);
            }
        }
        self.lane.attempt.failure().map_or(Ok(()), Err)
    }
}

impl Lane {
    /// Whether a batch of whole items can go to the target as it is.
    fn sends_items_whole(&self) -> bool {
        let writes = &self.target.writes;
        self.target.abilities.transactional || (writes.routes.len() == 1 && writes.item.locale.is_none())
    }

    fn take(&self, task: LaneTask) -> Result<()> {
        let LaneTask { changes, packed, is_sweep, reply } = task;
        let stages = &self.attempt.stages;
        let stage = if is_sweep { &stages.deactivate } else { &stages.deliver };
        self.attempt.check_stop()?;
        let tally =
            stage.time(|| tally(&self.target.writes, &self.queue, &changes, &self.deliver(&changes, packed)?))?;
        stage.count(changes.len());
        reply.send(tally).map_err(neighbour_stopped)
    }

    fn deliver(&self, changes: &Changes, packed: Option<PackedDelivery>) -> Result<Vec<Verdict>> {
        if self.sends_items_whole() {
            return self.protocol.send(&self.attempt.delivery_cx, &changes.delivery, packed);
        }
        let mut verdicts = vec![Verdict::Open; changes.len()];
        if let Err(error) = self.deliver_write_by_write(changes, &mut verdicts) {
            let interrupted = half_written(changes, &verdicts).len() as u64;
            // The count is only for an alert, so the error that ended the delivery is the one to report.
            let _ = self.attempt.journal.update(|run| run.notes.interrupted_items += interrupted);
            return Err(error);
        }
        Ok(verdicts)
    }

    /// Without a transaction, default-locale writes go first, and a refusal stops its item's later writes.
    fn deliver_write_by_write(&self, changes: &Changes, verdicts: &mut [Verdict]) -> Result<()> {
        let (writes, batch) = (&self.target.writes, &changes.delivery.batch);
        let mut order: Vec<_> = (0..writes.routes.len()).collect();
        order.sort_by_key(|&write| match &writes.routes[write].locales {
            Locales::Default => 0,
            Locales::Only(locale) if writes.is_default_locale(locale) => 0,
            _ => 1,
        });
        let mut stopped: HashMap<u32, Problem> = HashMap::new();
        for write in order {
            let mut due = Vec::new();
            for (index, change) in batch.iter().enumerate().filter(|(_, change)| change.write == write) {
                match stopped.get(&change.item) {
                    Some(problem) => verdicts[index] = Verdict::Refused(problem.clone()),
                    None => due.push(index),
                }
            }
            for due in due.chunks(self.target.pace.batch_rows.max(1)) {
                let delivery = changes.delivery.subset(due.iter().copied());
                let packed = Some(delivery.pack(changes.may_keep));
                for (&index, verdict) in
                    due.iter().zip(self.protocol.send(&self.attempt.delivery_cx, &delivery, packed)?)
                {
                    if let Some(Problem { code, message, .. }) = problem_of(&verdict) {
                        let to = &writes.routes[write].write.to;
                        let message = format!("not sent, since the item's write to `{to}` failed: {message}");
                        stopped.insert(batch.item(index), Problem::new(code.clone(), message));
                    }
                    verdicts[index] = verdict;
                }
            }
        }
        Ok(())
    }
}
