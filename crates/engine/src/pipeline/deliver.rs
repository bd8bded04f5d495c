//! The last stages: lanes deliver parcels side by side, and chunks are committed in order.

use std::time::{Duration, Instant};

use bydawn_core::{Error, ErrorKind, Result};
use crossbeam_channel::{Receiver, Sender, bounded};

use super::Pipeline;
use super::chunk::{Chunk, Parcel, Tally};
use crate::ledger::delivery::Packed;
use crate::stages::Stage;

/// Takes chunks, and blocks while the target is behind.
pub(crate) struct Dispatch<'a> {
    pipeline: &'a Pipeline<'a>,
    parcels: Sender<(Parcel, Option<Packed>, Sender<Tally>)>,
    chunks: Sender<(Chunk, Vec<Receiver<Tally>>)>,
    pub waited: Duration,
}

fn stopped<E>(_: E) -> Error {
    Error::new(ErrorKind::Stopped, "delivery has stopped")
}

impl Dispatch<'_> {
    pub fn send(&mut self, chunk: Chunk) -> Result<()> {
        self.send_after(chunk, || Ok(()))
    }

    /// Does `first` when the chunk is all ready to go.
    pub fn send_after(&mut self, mut chunk: Chunk, first: impl FnOnce() -> Result<()>) -> Result<()> {
        let parcels = std::mem::take(&mut chunk.parcels).into_iter().filter(|parcel| parcel.len() > 0);
        // Compressed here, while the lanes wait for the target.
        let pack = |parcel: Parcel| (self.pipeline.is_one_batch().then(|| parcel.delivery.pack()), parcel);
        let (parcels, mut tallies): (Vec<_>, _) = (parcels.map(pack).collect(), Vec::new());
        self.wait_for(|_| first())?;
        for (packed, parcel) in parcels {
            let (reply, tally) = bounded(1);
            tallies.push(tally);
            self.wait_for(|it| it.parcels.send((parcel, packed, reply)).map_err(stopped))?;
        }
        self.wait_for(|it| it.chunks.send((chunk, tallies)).map_err(stopped))
    }

    fn wait_for(&mut self, send: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let began = Instant::now();
        send(self)?;
        self.waited += began.elapsed();
        Ok(())
    }
}

impl<'a> Pipeline<'a> {
    /// Delivers and commits every chunk that `produce` sends, also those that it sent before it failed.
    pub fn deliver<T>(&'a self, stage: &Stage, produce: impl FnOnce(&mut Dispatch<'a>) -> Result<T>) -> Result<T> {
        let attempt = self.attempt;
        let lanes = self.courier.pace.concurrency.max(1);
        let (parcels, parcels_out) = bounded::<(Parcel, Option<Packed>, Sender<Tally>)>(0);
        let (chunks, chunks_out) = bounded(lanes + 1);
        let outcome = std::thread::scope(|scope| {
            for parcels in std::iter::repeat_n(parcels_out, lanes) {
                scope.spawn(move || {
                    attempt.stop_all_on_failure(parcels.iter().try_for_each(|(parcel, packed, reply)| {
                        attempt.target_cx.stop.check()?;
                        let tally = stage.time(|| self.deliver_parcel(&parcel, packed))?;
                        stage.count(parcel.len());
                        reply.send(tally).map_err(stopped)
                    }));
                });
            }
            scope.spawn(move || {
                attempt.stop_all_on_failure(
                    chunks_out.iter().try_for_each(|(chunk, tallies)| self.commit(chunk, tallies)),
                );
            });
            produce(&mut Dispatch { pipeline: self, parcels, chunks, waited: Duration::ZERO })
        });
        stage.end();
        attempt.failure().map_or(outcome, Err)
    }

    fn commit(&self, mut chunk: Chunk, tallies: Vec<Receiver<Tally>>) -> Result<()> {
        for tally in tallies {
            chunk.tally.add(tally.recv().map_err(stopped)?);
        }
        let (tally, stage) = (&chunk.tally, &self.attempt.stages.commit);
        stage.time(|| {
            self.attempt.journal.commit(&chunk.parts, &tally.queue, |run| {
                run.counts += tally.counts;
                run.progress.newly_sent += tally.newly_sent;
                run.progress.newly_refused += tally.newly_refused;
                run.progress.half_written += tally.half_written;
                run.checkpoint = chunk.checkpoint.or(run.checkpoint.take());
            })
        })?;
        stage.count(tally.counts.read as usize);
        crate::fail::point("committed");
        Ok(())
    }
}
