//! What all requests share.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bydawn_core::Result;
use bydawn_engine::{Intake, ItemHistory};
use bydawn_job::{Environment, JobFile};
use bydawn_store::{Access, StateStore};
use parking_lot::Mutex;

use crate::access::{Authenticator, Login};
use crate::job::Job;
use crate::job_state::JobState;
use crate::messages::Messages;
use crate::planner::Planner;
use crate::scheduler::{Scheduler, ServedJob};
use crate::state_cache::StateCache;

const RECENT_RUNS: u64 = 60;
/// With more jobs than this, the front page shows their states as a background thread has last read them.
const MOST_READ_FOR_A_PAGE: usize = 10;

#[derive(Clone)]
pub struct Options {
    /// Port 0 takes any free port.
    pub listen: SocketAddr,
    pub login: Login,
    /// The names by which browsers reach the console, besides `localhost` and IP addresses.
    pub hosts: Vec<String>,
    pub state: StateStore,
    pub environment: Environment,
}

pub struct Console {
    pub options: Options,
    pub scheduler: Arc<dyn Scheduler>,
    pub authenticator: Authenticator,
    pub planner: Planner,
    pub messages: Messages,
    /// Held while a request decides whether to start something, so that a second tap sees what the first has done.
    pub starting: Mutex<()>,
    states: StateCache,
    /// Held while a key is explained or corrected. Either reads a whole feed, and memory must stay bounded.
    pub reading_feed: Mutex<()>,
}

impl Console {
    pub fn new(options: Options, scheduler: Arc<dyn Scheduler>, authenticator: Authenticator) -> Self {
        Self {
            options,
            scheduler,
            authenticator,
            planner: Planner::default(),
            starting: Mutex::default(),
            states: StateCache::default(),
            reading_feed: Mutex::default(),
            messages: Messages::default(),
        }
    }

    pub fn open(&self, served: ServedJob) -> Result<Job> {
        let info = served.info.clone();
        let state = self.options.state.open(&info.folder, &info.name, Access::Read)?;
        let state = state.for_job(&info.path, info.address.as_ref(), &info.tables);
        info.check_owner(state.owner()?.as_deref())?;
        Ok(Job { runs: state.history(RECENT_RUNS)?, info, served, state })
    }

    fn read_state(&self, served: &ServedJob) -> Result<Arc<JobState>> {
        Ok(Arc::new(JobState::read(&self.open(served.clone())?)?))
    }

    /// The state of each of these jobs, for the front page. `None` for one that is still being read.
    pub fn states(&self, jobs: &[ServedJob]) -> Vec<Option<Result<Arc<JobState>>>> {
        let are_few = jobs.len() <= MOST_READ_FOR_A_PAGE;
        jobs.iter().map(|job| if are_few { Some(self.read_state(job)) } else { self.states.get(job) }).collect()
    }

    pub fn keep_states_current(console: Arc<Self>) -> Result<()> {
        let work = move || {
            loop {
                let jobs = console.scheduler.jobs();
                let is_needed = jobs.len() > MOST_READ_FOR_A_PAGE;
                if !(is_needed && console.states.refresh_some(&jobs, |job| console.read_state(job))) {
                    std::thread::sleep(Duration::from_millis(250));
                }
            }
        };
        std::thread::Builder::new().name("job states".into()).spawn(work)?;
        Ok(())
    }

    pub fn intake(&self, job: &Job) -> Result<Intake> {
        Ok(JobFile::load(&job.info.path, &self.options.environment, JobFile::intake)?.1)
    }

    /// Spaces around the key may be part of it, or may have been pasted along with it.
    pub fn explain(&self, job: &Job, key: &str) -> Result<ItemHistory> {
        let _alone = self.reading_feed.lock();
        let intake = self.intake(job)?;
        let history = bydawn_engine::explain(&intake, &job.state, key)?;
        if history.is_empty() && key.trim() != key {
            return bydawn_engine::explain(&intake, &job.state, key.trim());
        }
        Ok(history)
    }
}
