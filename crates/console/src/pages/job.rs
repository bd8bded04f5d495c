//! One job: its status, and its recent nights.

use bydawn_report::{duration, grouped};
use maud::{Markup, html};

use super::job_status::JobStatus;
use super::layout::refresh_interval;
use super::{charts, components, words};
use crate::context::RequestContext;
use crate::http::HttpResult;
use crate::job::Job;

pub fn job(cx: &RequestContext, job: &Job) -> HttpResult<Markup> {
    let status = JobStatus::of(job)?;
    Ok(cx.job_page(job, "", refresh_interval(job.is_busy()), html! {
        section.card {
            div.spread { h2.verdict.(status.tone) { (status.verdict) } (status.buttons(cx)) }
            (status.notices())
            (status.facts())
        }
        @if let Some(run) = job.last_night() {
            @if run.counts.read > 0 { (components::outcomes("Where the records went", &run.counts)) }
            (charts::trends(&job.runs))
            (history(job))
        } @else {
            (components::empty(
                "No runs yet", "Each run appears here, whoever starts it. Preview shows what the first one would do.",
            ))
        }
    }))
}

fn history(job: &Job) -> Markup {
    html! {
        section.card {
            h2 { "Recent runs" }
            table {
                thead { tr {
                    th { "Night" } th { "Outcome" } th.wide { "Run" } th.wide { "Began" }
                    th.number.wide { "Read" } th.number.wide { "Written" } th.number.wide { "Time" }
                } }
                @for run in &job.runs {
                    tr {
                        td.whole { a href=(job.run_url(run.id)) { (words::day(run.night)) } }
                        td { (components::badge(run)) }
                        td.wide { (run.id) " · " (words::kind(run)) }
                        td.wide { (words::moment(&job.info, run.started)) }
                        td.number.wide { (grouped(run.counts.read)) }
                        td.number.wide { (grouped(run.counts.written())) }
                        td.number.wide { (duration(run.effort.seconds)) }
                    }
                }
            }
        }
    }
}
