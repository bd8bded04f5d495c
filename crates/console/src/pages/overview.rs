//! All jobs at a glance, those that need attention first.

use std::sync::Arc;

use bydawn_core::Result;
use bydawn_report::{counted, grouped};
use maud::{Markup, html};

use super::charts::{self, Extent};
use super::job_status::{JobStatus, Verdict, broken_file};
use super::layout::refresh_interval;
use super::{components, words};
use crate::context::RequestContext;
use crate::http::HttpResult;
use crate::job_state::JobState;
use crate::scheduler::ServedJob;

const NIGHTS_SHOWN: usize = 14;
/// Further jobs get a line of a table.
const MOST_CARDS: usize = 12;
const ORDER: [&str; 5] = ["bad", "warn", "live", "idle", "good"];

struct Listed<'a> {
    served: &'a ServedJob,
    verdict: Verdict,
    /// `Err` with the reason if the job's state cannot be read, and `None` while it is being read.
    status: Option<Result<JobStatus<'a>, String>>,
}

pub fn overview(cx: &RequestContext) -> HttpResult<Markup> {
    let jobs = cx.jobs();
    let states = cx.console.states(&jobs);
    let mut listed: Vec<_> = jobs.iter().zip(&states).map(|(job, state)| list(cx, &jobs, job, state)).collect();
    listed.sort_by_key(|job| ORDER.iter().position(|tone| *tone == job.verdict.0));
    let count = |tones: &[&str]| listed.iter().filter(|job| tones.contains(&job.verdict.0)).count() as u64;
    let title = match (count(&["bad", "warn"]), count(&["live"]), count(&["idle"])) {
        (0, 0, 0) if listed.is_empty() => "No jobs yet".to_owned(),
        (0, 0, 0) => "Every job's latest night is complete".to_owned(),
        (0, 0, idle) => format!("Waiting for the first night of {}", counted(idle, "job")),
        (0, live, _) => format!("{} under way", counted(live, "job")),
        (1, ..) => "1 job needs attention".to_owned(),
        (several, ..) => format!("{} jobs need attention", grouped(several)),
    };
    let (cards, lines) = listed.split_at(listed.len().min(MOST_CARDS));
    let content = html! {
        p.crumb { "All jobs" }
        h1 { (title) }
        @for job in cards { (card(job)) }
        @if !lines.is_empty() {
            section.card {
                table {
                    thead { tr { th { "Job" } th { "Status" } th.wide { "Next" } } }
                    @for job in lines { (line(job)) }
                }
            }
        }
        @if listed.is_empty() {
            (components::empty("Add a job", "Put a job file in the folder that is served, and it appears here."))
        }
    };
    Ok(cx.page("All jobs", refresh_interval(count(&["live"]) > 0), content))
}

fn list<'a>(
    cx: &'a RequestContext,
    jobs: &'a [ServedJob],
    served: &'a ServedJob,
    state: &'a Option<Result<Arc<JobState>>>,
) -> Listed<'a> {
    let status = state.as_ref().map(|state| match state {
        Ok(state) => Ok(JobStatus { served, state, visitor: &cx.visitor, jobs }),
        Err(error) => Err(served.problem.clone().unwrap_or_else(|| error.to_string())),
    });
    let verdict = match &status {
        Some(Ok(status)) => status.verdict(),
        Some(Err(_)) => ("bad", "Cannot run".to_owned()),
        None => ("live", "Looking…".to_owned()),
    };
    Listed { served, verdict, status }
}

fn link(job: &Listed<'_>) -> Markup {
    html! { a href=(job.served.url("")) { (job.served.info.name) } }
}

fn card(job: &Listed<'_>) -> Markup {
    let status = job.status.as_ref().and_then(|status| status.as_ref().ok());
    let nights = status.map_or(&[][..], |status| &status.state.nights);
    let ended = status.and_then(|status| status.state.last_night.as_ref()).filter(|_| job.verdict.0 != "live");
    html! {
        section.card {
            div.spread {
                div.row { h2.name { (link(job)) } span.badge.(job.verdict.0) { (job.verdict.1) } }
                div.nights {
                    @for night in &nights[nights.len().saturating_sub(NIGHTS_SHOWN)..] {
                        @let tone = words::tone_of(night.status, night.has_alerts, night.is_undone);
                        i.(tone) title={ (words::day(night.date)) ": " (night.status.name()) } {}
                    }
                }
            }
            @if let Some(Err(why)) = &job.status { (broken_file(why)) }
            @if let Some(status) = status {
                (status.notices())
                @if let Some(run) = ended.filter(|run| run.counts.read > 0) {
                    (charts::stacked(&run.counts, Extent::of(run)))
                }
                (status.facts())
            }
        }
    }
}

fn line(job: &Listed<'_>) -> Markup {
    let next = job.status.as_ref().and_then(|status| status.as_ref().ok()?.next_moment());
    html! {
        tr {
            td { (link(job)) }
            td { span.badge.(job.verdict.0) { (job.verdict.1) } }
            td.wide.soft { @if let Some((label, time)) = next { (label) " in " (words::time_until(time)) } }
        }
    }
}
