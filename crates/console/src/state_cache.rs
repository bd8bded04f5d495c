//! The states of many jobs, read ahead of time, since opening hundreds of ledgers takes too long for a page.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bydawn_core::Result;
use parking_lot::Mutex;

use crate::job_state::JobState;
use crate::scheduler::ServedJob;

/// How often a state is read again, so that runs which were started elsewhere show.
const WHEN_IDLE: Duration = Duration::from_secs(30);
const WHEN_RUNNING: Duration = Duration::from_secs(1);
/// How many states are read before the jobs are looked at again.
const BATCH: usize = 16;

struct Entry {
    read_at: Instant,
    /// The job's name and its count of ended children. If either has changed since, the entry is wrong.
    read_for: (String, u64),
    state: Result<Arc<JobState>>,
}

impl Entry {
    fn is_for(&self, job: &ServedJob) -> bool {
        self.read_for.0 == job.info.name && self.read_for.1 == job.children_ended
    }

    fn is_due(&self, job: &ServedJob) -> bool {
        let is_running = job.child.is_some() || self.state.as_ref().is_ok_and(|state| state.live_run().is_some());
        self.read_at.elapsed() > if is_running { WHEN_RUNNING } else { WHEN_IDLE }
    }
}

/// By the path of the job file.
#[derive(Default)]
pub struct StateCache(Mutex<HashMap<PathBuf, Entry>>);

impl StateCache {
    /// `None` until the state has been read since the job's latest child process ended.
    pub fn get(&self, job: &ServedJob) -> Option<Result<Arc<JobState>>> {
        self.0.lock().get(&job.info.path).filter(|entry| entry.is_for(job)).map(|entry| entry.state.clone())
    }

    /// Reads a few of the states that are missing or old, the missing ones first. Returns whether there were any.
    pub fn refresh_some(&self, jobs: &[ServedJob], read: impl Fn(&ServedJob) -> Result<Arc<JobState>>) -> bool {
        let mut entries = self.0.lock();
        let paths: HashSet<_> = jobs.iter().map(|job| &job.info.path).collect();
        entries.retain(|path, _| paths.contains(path));
        let mut wanted = Vec::new();
        for job in jobs {
            let entry = entries.get(&job.info.path).filter(|entry| entry.is_for(job));
            if entry.is_none_or(|entry| entry.is_due(job)) {
                wanted.push((entry.map(|entry| entry.read_at), job));
            }
        }
        drop(entries);
        wanted.sort_by_key(|(read_at, _)| *read_at);
        for (_, job) in wanted.iter().take(BATCH) {
            let state = read(job);
            let entry = Entry { read_at: Instant::now(), read_for: (job.info.name.clone(), job.children_ended), state };
            self.0.lock().insert(job.info.path.clone(), entry);
        }
        !wanted.is_empty()
    }
}
