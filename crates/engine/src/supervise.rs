//! Watches over a run from the calling thread: its clock, its progress and its end.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use bydawn_core::settings::redact;
use bydawn_core::{Error, ErrorKind, Result, StopReason};
use crossbeam_channel::RecvTimeoutError;
use jiff::Timestamp;

use crate::attempt::{Attempt, GRACE};
use crate::job::Job;
use crate::ledger::run::{Counts, Run, SlowCall, Status};
use crate::options::{Options, Task};
use crate::stages::to_seconds;
use crate::state::State;
use crate::work::{SharedTask, work};
use crate::{alerts, prune};

/// How long after a stop a call that hangs is left behind.
const LAST_MOMENT: Duration = GRACE.saturating_add(Duration::from_secs(1));

/// How far a live run has come.
#[derive(Clone, Copy, Debug)]
pub struct Glimpse {
    pub run: u64,
    pub parts_fetched: u64,
    /// Records read, which is ahead of those committed.
    pub read: u64,
    pub committed: Counts,
    pub total: Option<u64>,
}

/// Runs the task to its end, whatever that is, and prunes the state. `state` must be locked.
///
/// A run that failed is `Ok`, with that status. `Err` means that no run began.
pub fn run(job: &Job, state: &State, task: Task, options: &Options, watch: &mut dyn FnMut(Glimpse)) -> Result<Run> {
    let run = run_between((state, state), job, task, options, true, watch)?;
    if run.status == Status::Complete
        && let Err(error) = prune::prune(job, state, &run)
    {
        log::warn!("old state could not be pruned: {error}");
    }
    Ok(run)
}

pub(crate) fn run_between(
    states: (&State, &State),
    job: &Job,
    task: Task,
    options: &Options,
    mut may_resume: bool,
    watch: &mut dyn FnMut(Glimpse),
) -> Result<Run> {
    let task: SharedTask = Arc::new(Mutex::new(task));
    // One may go on a feed that changed since the last attempt, and one on a cursor that expires.
    let mut fresh_starts = if may_resume { 2 } else { 0 };
    loop {
        let began = Instant::now();
        let attempt =
            Attempt::begin(job, states, &task.lock().unwrap_or_else(PoisonError::into_inner), options, may_resume)?;
        let attempt = Arc::new(attempt);
        let (outcome, overrun) = oversee(&attempt, &task, watch);
        // What an earlier attempt fetched may have been damaged since, or mended at the source.
        let fetch_again = attempt.spoilt.load(Relaxed) && attempt.journal.run().attempts > 1;
        let start_over = fresh_starts > 0
            && outcome.as_ref().is_err_and(|error| fetch_again || error.kind() == ErrorKind::StartOver);
        let run = finish(&attempt, outcome, overrun, start_over, began);
        if !start_over {
            return Ok(run);
        }
        log::info!("run {} cannot go on, so a new run starts: {}", run.id, run.error.unwrap_or_default());
        (may_resume, fresh_starts) = (false, fresh_starts - 1);
    }
}

/// Returns how the work ended, and the stage whose budget ended it.
fn oversee(
    attempt: &Arc<Attempt>,
    task: &SharedTask,
    watch: &mut dyn FnMut(Glimpse),
) -> (Result<()>, Option<&'static str>) {
    let (report, outcome) = crossbeam_channel::bounded(1);
    let (worker, task) = (attempt.clone(), task.clone());
    std::thread::spawn(move || {
        let outcome = work(&worker, &task);
        drop(worker);
        report.send(outcome)
    });
    let (stop, mut stopping_since, mut overrun) = (&attempt.source_cx.stop, None, None);
    let outcome = loop {
        match outcome.recv_timeout(Duration::from_millis(50)) {
            Ok(outcome) => break outcome,
            Err(RecvTimeoutError::Disconnected) => break Err(Error::lasting("an internal fault ended the run")),
            Err(RecvTimeoutError::Timeout) => {}
        }
        attempt.stop_all_on_failure(attempt.present.check_lease());
        if stop.reason().is_none() {
            overrun = attempt.stages.overrun(&attempt.options.budgets).inspect(|_| stop.request(StopReason::Deadline));
        } else {
            let stopping = stopping_since.get_or_insert_with(Instant::now).elapsed();
            if stopping > GRACE {
                attempt.delivery_cx.stop.request(StopReason::Failure);
            }
            if stopping > LAST_MOMENT {
                break Err(attempt.failure().unwrap_or_else(|| Error::new(ErrorKind::Stopped, "a call did not end")));
            }
        }
        let (run, stages) = (attempt.journal.run().clone(), &attempt.stages);
        if attempt.present.was_asked_to_stop(&run) {
            attempt.options.signal.store(true, Relaxed);
        }
        let (parts_fetched, read) = (stages.fetch.counted(), stages.read.counted());
        watch(Glimpse { run: run.id, parts_fetched, read, committed: run.counts, total: run.total });
    };
    stop.request(StopReason::Failure);
    attempt.delivery_cx.stop.request(StopReason::Failure);
    (outcome, overrun)
}

fn finish(attempt: &Attempt, outcome: Result<()>, overrun: Option<&str>, start_over: bool, began: Instant) -> Run {
    let mut ended = attempt.journal.run().clone();
    let outcome = outcome.and_then(|()| alerts::judge(attempt, &mut ended));
    let reason = attempt.source_cx.stop.reason();
    match outcome {
        Ok(()) => ended.status = Status::Complete,
        Err(error) if start_over => (ended.status, ended.error) = (Status::Incomplete, Some(redact(error.message()))),
        Err(error) if error.kind() == ErrorKind::Stopped && reason != Some(StopReason::Failure) => {
            ended.status = Status::Incomplete;
            if reason == Some(StopReason::Deadline) {
                let what =
                    overrun.map_or("the time was up".into(), |stage| format!("the budget of `{stage}` was spent"));
                ended.alert(
                    "deadline",
                    format!("{what} after {} records; the next run goes on from there", ended.counts.read),
                );
            }
        }
        Err(error) => fail(&mut ended, &error),
    }
    alerts::half_written(attempt, &mut ended);
    ended.progress.rejected = attempt.rejected.load(Relaxed);
    if start_over || attempt.spoilt.load(Relaxed) {
        ended.progress.fingerprint.clear();
    }
    ended.ended = Some(Timestamp::now());
    add_effort(attempt, &mut ended, began);
    // A stage that was left behind may have committed since, and its counts are the checkpoint.
    let stored = attempt.journal.update(|run| *run = Run { counts: run.counts, ..ended.clone() });
    match stored {
        Ok(()) => attempt.journal.run().clone(),
        Err(error) => {
            if ended.status != Status::Failed {
                fail(&mut ended, &error);
            }
            ended
        }
    }
}

fn fail(run: &mut Run, error: &Error) {
    run.alert("failed", redact(error.message()));
    (run.status, run.error) = (Status::Failed, Some(redact(&error.to_string())));
}

fn add_effort(attempt: &Attempt, run: &mut Run, began: Instant) {
    let (effort, source, target) = (&mut run.effort, &attempt.source_cx.meter, &attempt.target_cx.meter);
    effort.seconds = to_seconds(Duration::from_secs_f64(effort.seconds) + began.elapsed());
    attempt.stages.add_to(&mut effort.stages);
    effort.source_calls += source.calls.load(Relaxed);
    effort.target_calls += target.calls.load(Relaxed);
    effort.retries += source.retries.load(Relaxed) + target.retries.load(Relaxed);
    effort.throttled += source.throttled.load(Relaxed) + target.throttled.load(Relaxed);
    effort.peak_memory_mb = effort.peak_memory_mb.max(peak_memory_mb());
    effort
        .slowest
        .extend(target.slowest().into_iter().map(|(what, took)| SlowCall { what, seconds: to_seconds(took) }));
    effort.slowest.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    effort.slowest.truncate(5);
}

fn peak_memory_mb() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes: u64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kilobytes.div_ceil(1024))
}
