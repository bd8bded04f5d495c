//! All jobs at a glance.

use bydawn_report::counted;
use maud::{Markup, html};

use super::job_status::JobStatus;
use super::layout::refresh_interval;
use super::{charts, components, words};
use crate::console::BrokenJob;
use crate::context::RequestContext;
use crate::http::HttpResult;
use crate::job::Job;

const NIGHTS_SHOWN: usize = 14;

pub fn overview(cx: &RequestContext) -> HttpResult<Markup> {
    let cards: Vec<_> = cx
        .jobs()
        .into_iter()
        .map(|job| cx.console.open(job).and_then(|job| card(&job)).unwrap_or_else(broken))
        .collect();
    let count = |tones: &[&str]| cards.iter().filter(|card| tones.contains(&card.0)).count() as u64;
    let title = match (count(&["bad", "warn"]), count(&["live"])) {
        (1, _) => "1 job needs attention".to_owned(),
        (0, 0) if cards.is_empty() => "No jobs yet".to_owned(),
        (0, 0) if count(&["idle"]) > 0 => {
            format!("Waiting for the first night of {}", counted(count(&["idle"]), "job"))
        }
        (0, 0) => "Every job's latest night is complete".to_owned(),
        (0, live) => format!("{} running", counted(live, "job")),
        (several, _) => format!("{several} jobs need attention"),
    };
    Ok(cx.page(
        "All jobs",
        refresh_interval(count(&["live"]) > 0),
        html! {
            p.crumb { "All jobs" }
            h1 { (title) }
            @for (_, card) in &cards { (card) }
            @if cards.is_empty() {
                (components::empty("Add a job", "Put a job file in the folder that is served, and it appears here."))
            }
        },
    ))
}

fn card(job: &Job) -> Result<(&'static str, Markup), BrokenJob> {
    let status =
        JobStatus::of(job).map_err(|error| BrokenJob { name: job.name().to_owned(), why: error.to_string() })?;
    let nights = charts::nights(&job.runs);
    Ok((
        status.tone,
        html! {
            section.card {
                div.spread {
                    div.row {
                        h2.name { a href=(job.url("")) { (job.name()) } }
                        span.badge.(status.tone) { (status.verdict) }
                    }
                    div.nights {
                        @for run in &nights[nights.len().saturating_sub(NIGHTS_SHOWN)..] {
                            i.(words::tone(run)) title={ (words::day(run.night)) ": " (run.status.name()) } {}
                        }
                    }
                }
                (status.notices())
                @if let Some(run) = job.last_night().filter(|run| run.counts.read > 0 && !job.is_busy()) {
                    (charts::stacked(&run.counts))
                }
                (status.facts())
            }
        },
    ))
}

fn broken(job: BrokenJob) -> (&'static str, Markup) {
    (
        "bad",
        html! {
            section.card {
                div.row { h2.name { (job.name) } span.badge.bad { "Cannot run" } }
                p.soft { "Pass this on to whoever looks after the job." }
                pre { (job.why) }
            }
        },
    )
}
