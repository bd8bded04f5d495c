//! What all requests share.

use std::net::SocketAddr;
use std::sync::Arc;

use bydawn_core::Result;
use bydawn_engine::ItemHistory;
use bydawn_job::{Environment, JobFile};
use bydawn_store::{Access, StateStore};
use parking_lot::Mutex;

use crate::access::{Authenticator, Login};
use crate::job::Job;
use crate::planner::Planner;
use crate::scheduler::{Scheduler, ServedJob};

const RECENT_RUNS: u64 = 60;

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
    /// Explaining a key reads a whole feed. Only one is explained at a time, so that memory stays bounded.
    explaining: Mutex<()>,
}

/// A job whose file or state cannot be read.
pub struct BrokenJob {
    pub name: String,
    pub why: String,
}

impl Console {
    pub fn new(options: Options, scheduler: Arc<dyn Scheduler>, authenticator: Authenticator) -> Self {
        Self { options, scheduler, authenticator, planner: Planner::default(), explaining: Mutex::default() }
    }

    pub fn open(&self, served: ServedJob) -> Result<Job, BrokenJob> {
        let info = served.info.clone().map_err(|why| BrokenJob { name: served.path.display().to_string(), why })?;
        let read = self
            .options
            .state
            .open(&info.folder, &info.name, Access::Read)
            .map(|state| state.for_job(&info.path, info.address.as_ref(), &info.tables))
            .and_then(|state| info.check_owner(state.owner()?.as_deref()).map(|()| state))
            .and_then(|state| Ok((state.history(RECENT_RUNS)?, state)));
        let (runs, state) = read.map_err(|error| BrokenJob { name: info.name.clone(), why: error.to_string() })?;
        Ok(Job { info, served, state, runs })
    }

    pub fn explain(&self, job: &Job, key: &str) -> Result<ItemHistory> {
        let _alone = self.explaining.lock();
        let (_, intake) = JobFile::load(&job.info.path, &self.options.environment, JobFile::intake)?;
        bydawn_engine::explain(&intake, &job.state, key)
    }
}
