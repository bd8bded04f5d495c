//! One job: its status, and its recent nights.

use bydawn_ledger::Status;
use bydawn_report::{duration, grouped};
use maud::{Markup, html};

use super::charts::Extent;
use super::job_status::JobStatus;
use super::layout::refresh_interval;
use super::{buttons, charts, components, undo, words};
use crate::context::RequestContext;
use crate::http::HttpResult;
use crate::job::Job;
use crate::job_state::JobState;

pub fn job(cx: &RequestContext, job: &Job) -> HttpResult<Markup> {
    let state = JobState::read(job)?;
    let status = JobStatus { served: &job.served, state: &state, visitor: &cx.visitor, jobs: &cx.jobs() };
    let (tone, verdict) = status.verdict();
    let once = match cx.params.field("once") {
        Some("run" | "retry") => "A run had just been started, so no second one was.",
        Some("approve") => "That had just been approved, so it was not done a second time.",
        Some("undo") => "That undo had been asked for already, so it was not done a second time.",
        Some("stop") => "That run had ended already.",
        _ => "",
    };
    let unfinished = job.runs.first().filter(|run| run.status != Status::Complete).or(job.last_night());
    Ok(cx.job_page(job, "", refresh_interval(tone == "live"), html! {
        section.card {
            div.spread.heading {
                h2.verdict.(tone) { (verdict) }
                div.row { (buttons::stop(cx, job)) (buttons::retry(cx, job, state.refused)) (buttons::run_now(cx, job)) }
            }
            @if !once.is_empty() { p.notice.idle { (once) } }
            @if let Some(report) = &job.served.undo_report { (undo::report(report)) }
            (status.notices())
            @if let Some(run) = unfinished { (buttons::next_step(cx, job, run)) }
            (status.facts())
        }
        @if let Some(run) = job.last_night() {
            @if run.counts.read > 0 {
                (components::outcomes("Where the records went", &run.counts, run.notes.removal, Extent::of(run)))
            }
            (charts::trends(&state.nights))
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
            div.spread {
                h2 { "Recent runs" }
                span.soft {
                    "Every delivered row: " a href=(job.url("/rows.xlsx")) { "Excel" } " · "
                    a href=(job.url("/rows.csv")) { "CSV" }
                }
            }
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
                        td.number.wide { a href={ (job.run_url(run.id)) "/changes" } { (grouped(run.counts.written())) } }
                        td.number.wide { (duration(run.effort.seconds)) }
                    }
                }
            }
        }
    }
}
