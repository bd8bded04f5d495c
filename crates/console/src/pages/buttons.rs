//! The buttons that start and stop a job's runs. Only operators see them.

use bydawn_ledger::{Run, RunKind, Status, UndoState};
use bydawn_report::grouped;
use maud::{Markup, html};

use super::layout::hidden;
use super::words;
use crate::context::RequestContext;
use crate::job::Job;

pub fn may_start(cx: &RequestContext, job: &Job) -> bool {
    cx.visitor.is_operator() && !job.is_busy() && job.served.problem.is_none()
}

fn start(cx: &RequestContext, job: &Job, action: &str, button: Markup) -> Markup {
    html! { @if may_start(cx, job) { (cx.form(&job.url(action), html! { (hidden("seen", job.version())) (button) })) } }
}

pub fn run_now(cx: &RequestContext, job: &Job) -> Markup {
    let title = format!("Runs the night of {}", words::day(job.open_night()));
    start(cx, job, "/run", html! { button.primary title=(title) { "Run now" } })
}

pub fn retry(cx: &RequestContext, job: &Job, refused: u64) -> Markup {
    html! { @if refused > 0 { (start(cx, job, "/retry", html! { button { "Retry " (grouped(refused)) " refused" } })) } }
}

pub fn stop(cx: &RequestContext, job: &Job) -> Markup {
    html! {
        @if let Some(run) = job.live_run().filter(|_| cx.visitor.is_operator()) {
            (cx.form(&job.url("/stop"), html! { (hidden("run", run.id)) button.danger { "Stop" } }))
        }
    }
}

/// For a run that has ended early: what stopped it, and the next step.
pub fn next_step(cx: &RequestContext, job: &Job, run: &Run) -> Markup {
    let cause = words::stop_cause(run).map_or("", |cause| cause.1);
    let latest = job.runs.first().unwrap_or(run);
    let is_open = job.last_night().is_some_and(|last| last.id == run.id) && job.open_night() == run.night;
    let (advice, button) = match run.kind {
        _ if job.is_busy() && latest.id == run.id => return html! {},
        _ if run.undo == Some(UndoState::Begun) => {
            let link = html! { a.button href={ (job.run_url(run.id)) "/undo" } { "Finish the undo" } };
            ("Only a part of this run has been taken back.".to_owned(), link)
        }
        _ if matches!(run.status, Status::Running | Status::Complete) || run.undo.is_some() => return html! {},
        RunKind::Night if is_open => {
            let label = if run.status == Status::Failed { "Try again" } else { "Finish this night" };
            let advice = format!("The night of {} is not complete. What was delivered is kept.", words::day(run.night));
            (advice, start(cx, job, "/run", html! { button { (label) } }))
        }
        _ if latest.id != run.id => {
            let link = html! { a.button href=(job.run_url(latest.id)) { "See the latest run" } };
            ("The job has run again since.".to_owned(), link)
        }
        RunKind::Approval => (
            "The rest still awaits approval.".to_owned(),
            html! { a.button href=(job.url("/approve")) { "Review the rest" } },
        ),
        RunKind::Partial => {
            ("Not all was resent.".to_owned(), start(cx, job, "/retry", html! { button { "Retry again" } }))
        }
        _ => {
            ("The next run sends what is left.".to_owned(), start(cx, job, "/run", html! { button { "Start a run" } }))
        }
    };
    html! { div.notice.warn.spread { p.grow { (cause) " " (advice) } (button) } }
}
