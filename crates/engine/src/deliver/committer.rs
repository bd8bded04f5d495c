//! Commits the chunks in order, and retries at the end the changes that met a fault of their own.
//!
//! A record that always gets a 500 must not hold up the sound ones behind it. So its chunk, and every later one, waits
//! in memory while the lanes go on. All such records then share the pauses between their tries.
//! A change that wants a unique value which another row still has, or a row that is yet to come, waits in the same way, but needs no pause.

use std::sync::atomic::Ordering::Relaxed;

use bydawn_core::Result;
use crossbeam_channel::Receiver;
use parking_lot::Mutex;

use super::chunk::Chunk;
use super::lane::{Lane, PendingBatch, Sent};
use crate::attempt::neighbour_stopped;

/// The retries come early once the chunks that wait take about so much memory.
const MOST_WAITING_BYTES: usize = 16 << 20;
/// How often conflicts are sent again, as long as each round settles some of them.
const MOST_CONFLICT_ROUNDS: usize = 20;
/// How often one batch is sent again for its references. Each time takes at least one more level of a tree.
const MOST_LEVELS: usize = 1000;

/// A chunk whose batches have been handed to the lanes, and where each one's answer will come.
pub(super) type ChunkUnderWay = (Chunk, Vec<Receiver<Sent>>);

/// A chunk of which each batch has been tried.
struct Answered {
    /// Its tally includes the batches that are done.
    chunk: Chunk,
    done: Vec<u64>,
    to_retry: Vec<PendingBatch>,
    in_conflict: Vec<PendingBatch>,
}

impl Answered {
    fn add(&mut self, sent: Sent) {
        match sent {
            Sent::Done(number, tally) => {
                self.chunk.tally.add(*tally);
                self.done.push(number);
            }
            Sent::ToRetry(batch) => self.to_retry.push(*batch),
            Sent::InConflict(batch) => self.in_conflict.push(*batch),
        }
    }

    /// Roughly the memory that it takes.
    fn bytes(&self) -> usize {
        let queue = &self.chunk.tally.queue;
        let ids = queue.seen.len() + queue.closed.len() + self.chunk.deferred.len();
        let entries = queue.opened.len() + queue.moved.len() + self.chunk.parts.len();
        let batches: usize = self.to_retry.iter().chain(&self.in_conflict).map(PendingBatch::bytes).sum();
        (entries + 1) * 1000 + ids * 8 + batches
    }
}

/// Returns once the sender has gone and all is committed.
pub(super) fn commit_in_order(lane: &Lane, chunks: &Receiver<ChunkUnderWay>) -> Result<()> {
    let mut waiting = Vec::new();
    let outcome = take_all(lane, chunks, &mut waiting);
    waiting.iter().flat_map(|answered| &answered.to_retry).for_each(|batch| lane.abandon(batch));
    outcome
}

fn take_all(lane: &Lane, chunks: &Receiver<ChunkUnderWay>, waiting: &mut Vec<Answered>) -> Result<()> {
    // Several lanes hold batches and replies of their own meanwhile.
    let most_bytes = if lane.target.pace.concurrency > 1 { MOST_WAITING_BYTES / 4 } else { MOST_WAITING_BYTES };
    let mut bytes = 0;
    for (chunk, answers) in chunks {
        let mut answered = Answered { chunk, done: Vec::new(), to_retry: Vec::new(), in_conflict: Vec::new() };
        for answer in answers {
            answered.add(answer.recv().map_err(neighbour_stopped)?);
        }
        bytes += answered.bytes();
        waiting.push(answered);
        let is_settled = waiting[0].to_retry.is_empty() && waiting[0].in_conflict.is_empty();
        if is_settled || bytes >= most_bytes {
            retry_and_commit(lane, waiting)?;
            bytes = 0;
        }
    }
    retry_and_commit(lane, waiting)
}

fn retry_and_commit(lane: &Lane, waiting: &mut Vec<Answered>) -> Result<()> {
    let cx = &lane.attempt.target_cx;
    let mut tries = 0;
    while waiting.iter().any(|answered| !answered.to_retry.is_empty()) {
        tries += 1;
        cx.stop.sleep(lane.target.pool.retry.wait(tries))?;
        retry_once(lane, waiting)?;
    }
    retry_conflicts(lane, waiting)?;
    waiting.drain(..).try_for_each(|Answered { chunk, done, .. }| {
        chunk.commit(&lane.attempt)?;
        lane.note_committed(&done);
        Ok(())
    })
}

/// The latest batch goes first, since it is a later row that an earlier one waits for.
fn retry_conflicts(lane: &Lane, waiting: &mut [Answered]) -> Result<()> {
    // A tree is deleted a level at a time.
    let deletes = waiting.iter().flat_map(|answered| &answered.in_conflict).any(PendingBatch::waits_to_delete);
    for _ in 0..if deletes { MOST_LEVELS } else { MOST_CONFLICT_ROUNDS } {
        // Items come after those that they refer to, so here the earliest batch goes first.
        let mut has_progressed = false;
        for batch in waiting.iter_mut().flat_map(|answered| &mut answered.in_conflict) {
            for _ in 0..MOST_LEVELS {
                if !lane.send_unresolved(batch)? {
                    break;
                }
                has_progressed = true;
            }
        }
        for batch in waiting.iter_mut().flat_map(|answered| &mut answered.in_conflict).rev() {
            has_progressed |= lane.send_conflicts(batch)?;
        }
        if !has_progressed {
            break;
        }
    }
    for answered in waiting {
        for batch in std::mem::take(&mut answered.in_conflict) {
            answered.add(lane.finish(batch)?);
        }
    }
    Ok(())
}

/// Gives each waiting batch another try, as many at once as the target allows.
fn retry_once(lane: &Lane, waiting: &mut [Answered]) -> Result<()> {
    let mut batches = Vec::new();
    for (place, answered) in waiting.iter_mut().enumerate() {
        batches.extend(answered.to_retry.drain(..).map(|batch| (place, batch)));
    }
    let threads = lane.target.pace.concurrency.clamp(1, batches.len().max(1));
    let batches = Mutex::new(batches.into_iter());
    let waiting = Mutex::new(waiting);
    let next = || batches.lock().next();
    let work = || {
        while let Some((place, batch)) = next() {
            lane.attempt.target_cx.meter.retries.fetch_add(1, Relaxed);
            let sent = lane.send(batch)?;
            waiting.lock()[place].add(sent);
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| lane.attempt.stop_all_on_failure(work()));
        }
    });
    batches.into_inner().for_each(|(_, batch)| lane.abandon(&batch));
    lane.attempt.failure().map_or(Ok(()), Err)
}
