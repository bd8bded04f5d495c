//! Plans are slow and call the source, so they are made in the background, one at a time for each job.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bydawn_core::settings::redact;
use bydawn_core::{Error, Result};
use bydawn_engine::{Options, PlannedAction, PlannedChange, Summary, Task};
use bydawn_job::{Environment, JobFile, JobInfo};
use bydawn_ledger::{FindingKind, FindingQuery, State};
use parking_lot::Mutex;

use crate::job::{Job, page_of};
use crate::text_diff::FieldDiff;

/// Rows of each action that are kept to be shown.
pub const MOST_SHOWN: u64 = 50;
/// Each preview takes as much memory as a run, inside `serve`.
const MOST_AT_ONCE: usize = 8;
const TIME_LIMIT: Duration = Duration::from_secs(3600);

/// A job's latest plan.
#[derive(Clone, Default)]
pub struct Preview {
    pub read: u64,
    /// Why the feed is not ready, while the plan waits for it.
    pub waiting: Option<String>,
    /// For each action that the plan has met, in that order.
    pub actions: Vec<PlannedRows>,
    pub outcome: Option<Result<Outcome, String>>,
    cancelled: Arc<AtomicBool>,
}

#[derive(Clone)]
pub struct PlannedRows {
    pub action: PlannedAction,
    pub count: u64,
    pub shown: Vec<PlannedRow>,
}

#[derive(Clone)]
pub struct PlannedRow {
    pub to: String,
    pub key: String,
    pub fields: Vec<FieldDiff>,
}

#[derive(Clone)]
pub struct Outcome {
    pub summary: Summary,
    pub write_calls: u64,
    /// How many rows would wait for an approval of their deactivation, and the first of their keys.
    pub blocked: u64,
    pub blocked_keys: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Planner(Arc<Mutex<HashMap<String, Preview>>>);

impl Planner {
    fn update(&self, job: &str, change: impl FnOnce(&mut Preview)) {
        self.0.lock().get_mut(job).map(change);
    }

    pub fn preview(&self, job: &str) -> Option<Preview> {
        self.0.lock().get(job).cloned()
    }

    /// Returns whether a plan was under way.
    pub fn cancel(&self, job: &str) -> bool {
        self.0
            .lock()
            .get(job)
            .is_some_and(|preview| preview.outcome.is_none() && !preview.cancelled.swap(true, Relaxed))
    }

    /// Does nothing if the job's plan is under way. Calls `accepted` once it is certain that the plan may start.
    pub fn start(&self, job: &Job, environment: &Environment, accepted: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut previews = self.0.lock();
        if previews.get(job.name()).is_some_and(|preview| preview.outcome.is_none()) {
            return Ok(());
        }
        if previews.values().filter(|preview| preview.outcome.is_none()).count() >= MOST_AT_ONCE {
            return Err(Error::usage(format!("{MOST_AT_ONCE} previews are being made. Try again when one has ended.")));
        }
        if job.is_busy() {
            return Err(Error::usage("This job is running. Make a preview when it has ended."));
        }
        accepted()?;
        let planner = self.clone();
        let info = job.info.clone();
        let state = job.state.clone();
        let environment = environment.clone();
        let preview = Preview::default();
        let deadline = Some(Instant::now() + TIME_LIMIT);
        let options =
            Options { night: job.open_night(), deadline, signal: preview.cancelled.clone(), ..Options::default() };
        std::thread::Builder::new().spawn(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| planner.make(&info, &state, &environment, options)))
                .unwrap_or_else(|_| Err(Error::lasting("an internal fault ended the preview")));
            planner.update(&info.name, |it| it.outcome = Some(outcome.map_err(|error| redact(&error.to_string()))));
        })?;
        previews.insert(job.name().to_owned(), preview);
        Ok(())
    }

    fn make(&self, info: &JobInfo, state: &State, environment: &Environment, options: Options) -> Result<Outcome> {
        let (_, (job, source)) = JobFile::load(&info.path, environment, |file| file.job().zip(file.source()))?;
        let planner = self.clone();
        let name = info.name.clone();
        let each = Box::new(move |change| {
            planner.update(&name, |preview| preview.take(change));
            Ok(())
        });
        let watch = &mut |progress: bydawn_engine::Progress| {
            self.update(&info.name, |it| {
                it.read = progress.read;
                it.waiting = progress.waiting;
            })
        };
        let plan = bydawn_engine::plan(&job, state, Task::Fetch(source), &options, each, watch)?;
        let ledger = &plan.state.ledger;
        let blocked = FindingQuery::open(plan.run.destination, &[FindingKind::Absent]);
        Ok(Outcome {
            summary: Summary::of(&info.name, &plan.run, ledger)?,
            write_calls: plan.write_calls,
            blocked: ledger.count_findings(&blocked)?,
            blocked_keys: page_of(ledger, &blocked, MOST_SHOWN, 1)?.into_iter().map(|finding| finding.key).collect(),
        })
    }
}

impl Preview {
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    fn take(&mut self, change: PlannedChange) {
        let place = self.actions.iter().position(|rows| rows.action == change.action).unwrap_or_else(|| {
            self.actions.push(PlannedRows { action: change.action, count: 0, shown: Vec::new() });
            self.actions.len() - 1
        });
        let rows = &mut self.actions[place];
        rows.count += 1;
        if rows.count <= MOST_SHOWN {
            let fields = change.fields.iter().map(FieldDiff::from).collect();
            rows.shown.push(PlannedRow { to: change.to, key: change.key, fields });
        }
    }
}
