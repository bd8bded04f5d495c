//! Plans are slow and call the source, so they are made in the background, one at a time.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bydawn_core::settings::redact;
use bydawn_core::{Error, Result, shorten};
use bydawn_engine::{Options, PlannedChange, Summary, Task};
use bydawn_job::{Environment, JobFile, JobInfo};
use bydawn_ledger::State;
use parking_lot::Mutex;

use crate::job::Job;

/// Rows of each action that are kept to be shown.
pub const MOST_SHOWN: u64 = 50;
const LONGEST_VALUE: usize = 300;
const TIME_LIMIT: Duration = Duration::from_secs(3600);

/// A job's latest plan.
#[derive(Clone, Default)]
pub struct Preview {
    pub read: u64,
    pub shown: Vec<PlannedChange>,
    /// How many rows each action has, indexed by the action.
    pub rows: [u64; 3],
    /// The summary and the estimate of calls, once the plan has ended.
    pub outcome: Option<Result<(Summary, u64), String>>,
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

    /// Calls `accepted` once it is certain that the plan may start.
    pub fn start(&self, job: &Job, environment: &Environment, accepted: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut previews = self.0.lock();
        if let Some((other, _)) = previews.iter().find(|(_, preview)| preview.outcome.is_none()) {
            return Err(Error::usage(format!("A preview of {other} is being made. Try again when it has ended.")));
        }
        if job.is_busy() {
            return Err(Error::usage("This job is running. Make a preview when it has ended."));
        }
        accepted()?;
        let planner = self.clone();
        let info = job.info.clone();
        let state = job.state.clone();
        let environment = environment.clone();
        std::thread::Builder::new().spawn(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| planner.make(&info, &state, &environment)))
                .unwrap_or_else(|_| Err(Error::lasting("an internal fault ended the preview")));
            planner.update(&info.name, |it| it.outcome = Some(outcome.map_err(|error| redact(&error.to_string()))));
        })?;
        previews.insert(job.name().to_owned(), Preview::default());
        Ok(())
    }

    fn make(&self, info: &JobInfo, state: &State, environment: &Environment) -> Result<(Summary, u64)> {
        let (_, (job, source)) = JobFile::load(&info.path, environment, |file| file.job().zip(file.source()))?;
        let options =
            Options { night: info.today(), deadline: Some(Instant::now() + TIME_LIMIT), ..Options::default() };
        let planner = self.clone();
        let name = info.name.clone();
        let each = Box::new(move |change| {
            planner.update(&name, |preview| preview.take(change));
            Ok(())
        });
        let watch = &mut |progress: bydawn_engine::Progress| self.update(&info.name, |it| it.read = progress.read);
        let plan = bydawn_engine::plan(&job, state, Task::Fetch(source), &options, each, watch)?;
        Ok((Summary::of(&info.name, &plan.run, &plan.state.ledger)?, plan.write_calls))
    }
}

impl Preview {
    fn take(&mut self, mut change: PlannedChange) {
        self.rows[change.action as usize] += 1;
        if self.rows[change.action as usize] <= MOST_SHOWN {
            for value in change.fields.iter_mut().flat_map(|field| [&mut field.old, &mut field.new]).flatten() {
                *value = shorten(value, LONGEST_VALUE).into_owned();
            }
            self.shown.push(change);
        }
    }
}
