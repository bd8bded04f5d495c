//! What the console sees of the scheduler.

use std::sync::Arc;

use bydawn_core::Result;
use bydawn_job::JobInfo;
use bydawn_ledger::{Run, Status};
use bydawn_schedule::Outlook;
use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};

use crate::http::encoded;

/// How long it is shown that something which a person asked for could not start.
const REFUSAL_SHOWN_FOR: SignedDuration = SignedDuration::from_hours(1);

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
    /// With a `problem`, this is the job as it last loaded, or as much of it as can be read.
    pub info: Arc<JobInfo>,
    /// Why its file does not load.
    pub problem: Option<String>,
    pub outlook: Outlook,
    /// The deadline of the live run, if there is one.
    pub deadline: Option<Timestamp>,
    /// What its child process is doing, if it has one.
    pub child: Option<StartRequest>,
    /// Counts its child processes that have ended. When this changes, so may have its ledger.
    pub children_ended: u64,
    pub refusal: Option<Refusal>,
    /// What the latest child process has said, if that was an undo.
    pub undo_report: Option<String>,
}

impl ServedJob {
    /// A job of which the scheduler has nothing to tell.
    pub fn idle(info: JobInfo) -> Self {
        Self {
            info: Arc::new(info),
            problem: None,
            outlook: Outlook::default(),
            deadline: None,
            child: None,
            children_ended: 0,
            refusal: None,
            undo_report: None,
        }
    }

    /// Why it could not start, unless a run has gone since, whoever started that.
    pub(crate) fn standing_refusal(&self, latest: Option<&Run>) -> Option<&str> {
        let refusal = self.refusal.as_ref()?;
        let has_run =
            latest.is_some_and(|run| run.status == Status::Running || run.ended.unwrap_or(run.started) > refusal.at);
        let is_old = !refusal.was_scheduled && Timestamp::now().duration_since(refusal.at) > REFUSAL_SHOWN_FOR;
        (!has_run && !is_old).then_some(&refusal.reason)
    }

    /// When its night is tried again, unless someone has completed that by hand.
    pub(crate) fn pending_retry(&self, last_night: Option<&Run>) -> Option<Timestamp> {
        let is_owed =
            last_night.is_none_or(|run| run.status != Status::Complete) || self.standing_refusal(last_night).is_some();
        self.outlook.retry_at.filter(|_| is_owed)
    }

    /// The address of one of its pages: `url("/errors")`.
    pub(crate) fn url(&self, page: &str) -> String {
        format!("/jobs/{}{page}", encoded(&self.info.name))
    }
}

/// Why the latest child process ended without having begun a run, such as a secret that is not set.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub at: Timestamp,
    pub was_scheduled: bool,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StartRequest {
    /// `run JOB --as-of NIGHT`
    Run { night: Date },
    /// `run JOB --only-failed --as-of NIGHT`
    OnlyFailed { night: Date },
    /// `approve JOB --yes --run N`, with `--except` for each field
    Approve { run: u64, except: Vec<String> },
    /// `undo JOB --yes --run N`
    Undo { run: u64 },
}
