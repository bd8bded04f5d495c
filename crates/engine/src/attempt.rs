//! One process's go at a run: how it begins or resumes, and what its threads share.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bydawn_core::{Context, Error, ErrorKind, Result, Stop, StopReason};
use jiff::Timestamp;

use crate::job::Job;
use crate::journal::Journal;
use crate::ledger::finding::FindingKind;
use crate::ledger::run::{Progress, Run, RunKind, Status};
use crate::ledger::{Destination, FindingQuery};
use crate::options::{Options, Task};
use crate::stages::Stages;
use crate::state::State;

/// How long a batch that is under way may go on after a stop.
pub(crate) const GRACE: Duration = Duration::from_millis(2500);

pub(crate) struct Attempt {
    pub job: Job,
    pub options: Options,
    /// The state that is read, and the state that is written. They differ only for a plan.
    pub past: State,
    pub present: State,
    pub destination: Destination,
    pub journal: Journal,
    pub stages: Stages,
    pub source_cx: Context,
    pub target_cx: Context,
    /// As `target_cx`, but it stops only after the [`GRACE`].
    pub delivery_cx: Context,
    /// Items whose writes a stop or a failure came between.
    pub cut_in_half: AtomicU64,
    /// Set when the parts that were fetched are of no use to another attempt.
    pub spoilt: AtomicBool,
    /// Set when they could be read, but must never be synced.
    pub rejected: AtomicBool,
    kind: RunKind,
    failure: Mutex<Option<Error>>,
}

impl Attempt {
    /// Takes up the night's unfinished run if `may_resume` and there is one, and else begins a new run.
    pub fn begin(
        job: &Job,
        (past, present): (&State, &State),
        task: &Task,
        options: &Options,
        may_resume: bool,
    ) -> Result<Self> {
        let destination = past.ledger.destination(&job.target.identity())?;
        let kind = check(past, &destination, task, options)?;
        let fingerprint = match task {
            Task::Fetch(source) if kind == RunKind::Night => fingerprint(job, &source.describe()),
            Task::Replay(run) if kind == RunKind::Night => fingerprint(job, &format!("run {run}")),
            _ => String::new(),
        };
        let newest = past.ledger.runs(destination.id, u64::MAX, 1)?.pop();
        let unfinished = newest.filter(|run| {
            let same_work =
                run.night == options.night && run.progress.fingerprint == fingerprint && !fingerprint.is_empty();
            may_resume
                && same_work
                && run.status != Status::Complete
                && run.undo.is_none()
                && (run.progress.force || !options.force)
        });
        let latest = past.ledger.latest_run()?.map_or(0, |run| run.id);
        let mut run = unfinished.filter(|run| run.id == latest).unwrap_or_else(|| Run {
            id: latest + 1,
            destination: destination.id,
            night: options.night,
            kind,
            started: Timestamp::now(),
            progress: Progress { fingerprint, force: options.force || !options.keys.is_empty(), ..Progress::default() },
            ..Run::default()
        });
        (run.status, run.ended, run.error, run.alerts) = (Status::Running, None, None, Vec::new());
        run.attempts += 1;
        run.scheduled |= options.scheduled;
        present.ledger.save_destination(&destination)?;

        let stop = Stop::new(options.deadline, options.signal.clone());
        let target_cx = Context { stop: stop.clone(), lease: present.lease(), ..Context::new(options.night) };
        let after_grace = Stop::new(options.deadline.map(|deadline| deadline + GRACE), Arc::default());
        Ok(Self {
            job: job.clone(),
            options: options.clone(),
            past: past.clone(),
            present: present.clone(),
            destination,
            journal: Journal::open(&present.ledger, run)?,
            stages: Stages::default(),
            source_cx: Context { stop, ..Context::new(options.night) },
            delivery_cx: Context { stop: after_grace, ..target_cx.clone() },
            target_cx,
            cut_in_half: AtomicU64::new(0),
            spoilt: AtomicBool::new(false),
            rejected: AtomicBool::new(false),
            kind,
            failure: Mutex::default(),
        })
    }

    pub fn reads_whole_feed(&self) -> bool {
        self.kind == RunKind::Night
    }

    pub fn read_failed(&self, error: &Error) {
        self.spoilt.fetch_or(error.kind() != ErrorKind::Stopped, Relaxed);
    }

    pub fn reject_feed(&self) {
        self.spoilt.store(true, Relaxed);
        self.rejected.store(true, Relaxed);
    }

    /// Keeps the first failure, which is the cause of those that follow, and stops the other stages.
    pub fn stop_all_on_failure(&self, outcome: Result<()>) {
        let Err(error) = outcome else { return };
        let mut failure = self.failure.lock().unwrap_or_else(PoisonError::into_inner);
        if failure.as_ref().is_none_or(|first| first.kind() == ErrorKind::Stopped && error.kind() != ErrorKind::Stopped)
        {
            *failure = Some(error);
        }
        if self.source_cx.stop.reason().is_none() {
            self.source_cx.stop.request(StopReason::Failure);
        }
    }

    pub fn failure(&self) -> Option<Error> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// Another release may read or order records otherwise, so it does not resume this one's runs.
fn fingerprint(job: &Job, source: &str) -> String {
    crate::id::Id::of(format!("{} {} {source}", env!("CARGO_PKG_VERSION"), job.fingerprint)).to_string()
}

/// Refuses what cannot be done, before anything is touched.
fn check(past: &State, destination: &Destination, task: &Task, options: &Options) -> Result<RunKind> {
    let ledger = &past.ledger;
    if let Some(latest) = ledger.find_run(destination.id, Run::is_complete_night)?
        && latest.night > options.night
        && !options.rewind
        && !matches!(task, Task::Approve | Task::Repair)
    {
        let message = format!("{} is before {}, the latest complete night", options.night, latest.night);
        return Err(Error::usage(message).with_hint("To take the target back to that night, add --rewind"));
    }
    let whole_unless_keys = if options.keys.is_empty() { RunKind::Night } else { RunKind::Partial };
    match task {
        Task::Fetch(_) => Ok(whole_unless_keys),
        Task::OnlyFailed => Ok(RunKind::Partial),
        Task::Repair => Ok(RunKind::Repair),
        Task::Approve if ledger.count_findings(&FindingQuery::open(destination.id, &[FindingKind::Absent]))? == 0 => {
            Err(Error::usage("no deactivation is waiting for approval"))
        }
        Task::Approve => Ok(RunKind::Approval),
        Task::Replay(id) => {
            let run = ledger.run(*id)?.ok_or_else(|| Error::usage(format!("there is no run {id}")))?;
            let parts: Vec<_> = ledger.parts(*id)?.into_iter().filter(|part| part.stored_as.is_some()).collect();
            if parts.is_empty() || !past.parts.has_all(&parts)? {
                return Err(Error::usage(format!(
                    "run {id} has no retained parts: it fetched none, or they were pruned"
                )));
            }
            Ok(if run.progress.fetched_all { whole_unless_keys } else { RunKind::Partial })
        }
    }
}
