//! What the console sees of the scheduler.

use std::path::PathBuf;

use bydawn_core::Result;
use bydawn_job::JobInfo;
use jiff::Timestamp;

/// The jobs that are served, and the way to start them. Called on every request, so no method may wait for a run.
///
/// Stopping is not here: the console asks a run to stop through its state, whoever started it.
pub trait Scheduler: Send + Sync {
    /// In the order in which they are shown.
    fn jobs(&self) -> Vec<ServedJob>;

    /// Starts or queues a child process for the job of this name. An error's message is shown to the user.
    fn start(&self, job: &str, request: StartRequest) -> Result<()>;
}

#[derive(Clone, Debug)]
pub struct ServedJob {
    pub path: PathBuf,
    /// The job, or why its file does not load.
    pub info: Result<JobInfo, String>,
    pub next_start: Option<Timestamp>,
    /// The deadline of the live run, if there is one.
    pub deadline: Option<Timestamp>,
    /// Whether a child process is queued or running.
    pub busy: bool,
    /// Why the latest child process ended without having begun a run, such as a secret that is not set.
    pub refusal: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StartRequest {
    /// `run JOB`
    Run,
    /// `run JOB --only-failed`
    OnlyFailed,
    /// `approve JOB --yes --run N`, with `--except` for each field
    Approve { run: u64, except: Vec<String> },
}
