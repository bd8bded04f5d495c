//! The sink of a real run: lanes deliver batches side by side, and one thread commits the chunks in order.

use std::sync::Arc;
use std::thread::JoinHandle;

use bydawn_core::{Error, Result};
use bydawn_ledger::Log;
use crossbeam_channel::{Receiver, Sender, bounded};

use super::chunk::{Chunk, Sizes};
use super::committer::{ChunkUnderWay, commit_in_order};
use super::connected::Connected;
use super::lane::{Lane, PendingBatch, Sent};
use super::queue::OpenQueue;
use super::sink::Sink;
use crate::attempt::{Attempt, neighbour_stopped};

pub(crate) struct Lanes {
    lane: Arc<Lane>,
    /// Started by the first chunk after each flush.
    running: Option<Running>,
    batches: u64,
}

struct Running {
    tasks: Sender<LaneTask>,
    chunks: Sender<ChunkUnderWay>,
    threads: Vec<JoinHandle<()>>,
}

struct LaneTask {
    batch: PendingBatch,
    reply: Sender<Sent>,
}

impl Lanes {
    pub fn new(attempt: &Arc<Attempt>, target: &Connected, queue: &Arc<OpenQueue>, log: &Log) -> Result<Self> {
        Ok(Self { lane: Arc::new(Lane::new(attempt, target, queue, log)?), running: None, batches: 0 })
    }
}

impl Running {
    fn start(lane: &Arc<Lane>) -> Self {
        let count = lane.target.pace.concurrency.max(1);
        let (tasks, waiting_tasks) = bounded::<LaneTask>(0);
        let (chunks, waiting_chunks) = bounded(count + 1);
        let start_lane = |tasks: Receiver<LaneTask>| {
            let lane = lane.clone();
            std::thread::spawn(move || {
                let take = |task: LaneTask| task.reply.send(lane.send(task.batch)?).map_err(neighbour_stopped);
                lane.attempt.stop_all_on_failure(tasks.iter().try_for_each(take))
            })
        };
        let mut threads: Vec<_> = std::iter::repeat_n(waiting_tasks, count).map(start_lane).collect();
        let lane = lane.clone();
        threads.push(std::thread::spawn(move || {
            lane.attempt.stop_all_on_failure(commit_in_order(&lane, &waiting_chunks))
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
        let mut answers = Vec::new();
        for changes in std::mem::take(&mut chunk.batches) {
            self.batches += 1;
            // It is compressed here, while the lanes wait for the target.
            let batch = self.lane.pack(self.batches, changes, chunk.is_sweep);
            let (reply, answer) = bounded(1);
            tasks.push(LaneTask { batch, reply });
            answers.push(answer);
        }
        before_handover()?;
        if self.running.is_none() {
            self.lane.begin()?;
        }
        let running = self.running.get_or_insert_with(|| Running::start(&self.lane));
        tasks.into_iter().try_for_each(|task| running.tasks.send(task).map_err(neighbour_stopped))?;
        running.chunks.send((chunk, answers)).map_err(neighbour_stopped)
    }

    fn flush(&mut self) -> Result<()> {
        let attempt = &self.lane.attempt;
        if let Some(Running { tasks, chunks, threads }) = self.running.take() {
            drop((tasks, chunks));
            for thread in threads {
                attempt.stop_all_on_failure(
                    thread.join().map_err(|_| Error::lasting("an internal fault ended a delivery")),
                );
            }
            attempt.stop_all_on_failure(self.lane.count_uncommitted());
        }
        attempt.failure().map_or(Ok(()), Err)
    }
}
