//! All that a job's ledger says about its present status, as a small value that can be kept.

use bydawn_core::Result;
use bydawn_ledger::{FindingKind, Run, Status};
use jiff::civil::Date;

use crate::job::Job;
use crate::nights::{Night, nights, written_in};

#[derive(Default)]
pub struct JobState {
    pub latest: Option<Run>,
    /// The latest run that set out to read a whole feed.
    pub last_night: Option<Run>,
    /// What all the runs of that night have written, and how many they are.
    pub written: u64,
    pub runs_that_night: u64,
    pub nights: Vec<Night>,
    /// The night that the schedule should have started by now, if the latest run is of an earlier one.
    pub overdue_night: Option<Date>,
    pub is_stopping: bool,
    pub errors: u64,
    /// How many of the errors are the target's refusals.
    pub refused: u64,
    pub blocked: u64,
    pub held: u64,
    pub unsent_messages: u64,
}

impl JobState {
    pub fn read(job: &Job) -> Result<Self> {
        let refused = job.count(&[FindingKind::Failed])?;
        let night = job.last_night().map(|run| run.night);
        Ok(Self {
            latest: job.runs.first().cloned(),
            last_night: job.last_night().cloned(),
            written: night.map_or(0, |night| written_in(&job.runs, night)),
            runs_that_night: job.runs.iter().filter(|run| Some(run.night) == night).count() as u64,
            nights: nights(&job.runs),
            overdue_night: job.overdue_night(),
            is_stopping: job.live_run().is_some_and(|run| job.state.stop_asked_by(run).is_some()),
            errors: refused + job.count(&[FindingKind::Invalid])?,
            refused,
            blocked: job.count(&[FindingKind::Absent])?,
            held: job.count(&[FindingKind::Abnormal])?,
            unsent_messages: job.state.ledger.unsent_messages()?.len() as u64,
        })
    }

    pub fn live_run(&self) -> Option<&Run> {
        self.latest.as_ref().filter(|run| run.status == Status::Running)
    }
}
