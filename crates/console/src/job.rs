//! One served job, with its state open for reading.

use std::sync::Arc;

use axum::response::{IntoResponse, Redirect};
use bydawn_core::Result;
use bydawn_engine::AwaitingApproval;
use bydawn_job::JobInfo;
use bydawn_ledger::{Finding, FindingKind, FindingQuery, Ledger, Run, RunKind, State, Status, UndoState};
use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};

use crate::http::{HttpError, HttpResult, encoded};
use crate::scheduler::ServedJob;

/// How late a scheduled run may be before it is shown as overdue.
pub const TIME_TO_START: SignedDuration = SignedDuration::from_mins(5);
const DAY: SignedDuration = SignedDuration::from_hours(24);

pub struct Job {
    pub info: Arc<JobInfo>,
    pub served: ServedJob,
    pub state: State,
    /// The most recent runs, newest first.
    pub runs: Vec<Run>,
}

impl Job {
    pub fn name(&self) -> &str {
        &self.info.name
    }

    /// The address of one of its pages: `url("/errors")`.
    pub fn url(&self, page: &str) -> String {
        self.served.url(page)
    }

    /// The answer to a form: a redirect to one of its pages.
    pub fn redirect(&self, page: &str) -> HttpResult {
        Ok(Redirect::to(&self.url(page)).into_response())
    }

    pub fn run_url(&self, run: impl std::fmt::Display) -> String {
        self.url(&format!("/runs/{run}"))
    }

    pub fn story_url(&self, key: &str) -> String {
        self.url(&format!("/explain?key={}", encoded(key)))
    }

    pub fn live_run(&self) -> Option<&Run> {
        self.runs.first().filter(|run| run.status == Status::Running)
    }

    pub fn is_busy(&self) -> bool {
        self.served.child.is_some() || self.live_run().is_some()
    }

    pub fn destination(&self) -> u64 {
        self.runs.first().map_or(0, |run| run.destination)
    }

    /// The latest run that set out to read a whole feed.
    pub fn last_night(&self) -> Option<&Run> {
        self.runs.iter().find(|run| run.kind == RunKind::Night).or(self.runs.first())
    }

    /// The night that the schedule should have started by now, if the latest run is of an earlier one.
    pub fn overdue_night(&self) -> Option<Date> {
        let window = self.info.schedule.as_ref()?.timetable.window(Timestamp::now() - TIME_TO_START)?;
        (self.last_night()?.night < window.night).then_some(window.night)
    }

    /// The night for a run that a person starts now. After a start at 23:00, that is still yesterday's in the morning.
    pub fn open_night(&self) -> Date {
        let now = Timestamp::now();
        let last = self.last_night();
        let window = self.info.schedule.as_ref().and_then(|schedule| schedule.timetable.window(now));
        let unfinished = last.filter(|run| run.status != Status::Complete && run.undo.is_none());
        if let Some(window) = window.filter(|window| last.is_none_or(|run| run.night <= window.night))
            && (now.duration_since(window.start) < DAY || unfinished.is_some_and(|run| run.night == window.night))
        {
            return window.night;
        }
        let is_recent = |run: &&Run| now.duration_since(run.ended.unwrap_or(run.started)) < DAY;
        unfinished.filter(is_recent).map_or_else(|| self.info.today(), |run| run.night)
    }

    /// Changes whenever a run begins or is resumed. A button carries it, so that pressing twice starts one run.
    pub fn version(&self) -> String {
        self.runs.first().map_or_else(|| "0".to_owned(), |run| format!("{}.{}", run.id, run.attempts))
    }

    /// The latest run that has not been undone, which is the only one that can be.
    pub fn undoable_run(&self) -> Option<&Run> {
        self.runs.iter().find(|run| run.undo != Some(UndoState::Done))
    }

    pub fn last_success(&self) -> Result<Option<Run>> {
        self.state.ledger.find_run(self.destination(), Run::is_complete_night)
    }

    pub fn run(&self, id: &str) -> HttpResult<Run> {
        let run = id.parse().ok().map(|id| find_run(&self.state, id)).transpose()?.flatten();
        run.ok_or_else(|| HttpError::missing(format!("There is no run {id}. Old runs are removed after a while.")))
    }

    pub fn open<'a>(&self, kinds: &'a [FindingKind]) -> FindingQuery<'a> {
        FindingQuery::open(self.destination(), kinds)
    }

    pub fn count(&self, kinds: &[FindingKind]) -> Result<u64> {
        self.state.ledger.count_findings(&self.open(kinds))
    }

    pub fn awaiting_approval(&self) -> Result<Option<AwaitingApproval>> {
        AwaitingApproval::find(&self.state.ledger, self.destination())
    }
}

/// Finds a run by its id. A run that died is given the status "incomplete", as it is in the history.
pub fn find_run(state: &State, id: u64) -> Result<Option<Run>> {
    if let Some(latest) = state.history(1)?.pop().filter(|run| run.id == id) {
        return Ok(Some(latest));
    }
    let mut run = state.ledger.run(id)?;
    run.iter_mut().filter(|run| run.status == Status::Running).for_each(|run| run.status = Status::Incomplete);
    Ok(run)
}

/// Pages count from 1.
pub fn page_of(ledger: &Ledger, query: &FindingQuery<'_>, size: u64, page: u64) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    ledger.findings(&FindingQuery { page: Some((size, (page - 1) * size)), ..query.clone() }, |finding| {
        findings.push(finding);
        Ok(())
    })?;
    Ok(findings)
}
