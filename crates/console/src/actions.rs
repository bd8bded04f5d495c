//! What the buttons do. Each request is in the audit trail before it is carried out.

use axum::response::{IntoResponse, Redirect};
use bydawn_ledger::Remark;
use bydawn_report::approval_in_words;
use jiff::Timestamp;

use crate::context::RequestContext;
use crate::http::{HttpError, HttpResult};
use crate::job::Job;
use crate::queue::Filter;
use crate::scheduler::StartRequest;

pub const LONGEST_OWNER: usize = 80;
pub const LONGEST_NOTE: usize = 2000;

fn show(job: &Job, page: &str) -> HttpResult {
    Ok(Redirect::to(&job.url(page)).into_response())
}

fn start(cx: &RequestContext, job: &Job, request: StartRequest, action: &str, detail: &str) -> HttpResult {
    if job.is_busy() {
        return Err(HttpError::conflict("This job is running already. Wait for it to end, or stop it."));
    }
    cx.audit(job, action, detail)?;
    cx.console.scheduler.start(job.name(), request)?;
    show(job, "")
}

pub fn run(cx: &RequestContext, job: &Job) -> HttpResult {
    start(cx, job, StartRequest::Run, "run", "Asked for a run")
}

pub fn retry(cx: &RequestContext, job: &Job) -> HttpResult {
    start(cx, job, StartRequest::OnlyFailed, "retry", "Asked to resend what the target refused")
}

pub fn approve(cx: &RequestContext, job: &Job) -> HttpResult {
    let seen = cx.params.number("run")?;
    let waiting = job.awaiting_approval()?.filter(|waiting| Some(waiting.run) == seen).ok_or_else(|| {
        HttpError::conflict("The list has changed since you saw it, so nothing was approved. Look at it again.")
    })?;
    let except: Vec<_> = (0..).map_while(|n| cx.params.field(&format!("except{n}")).map(str::to_owned)).collect();
    waiting.check_exceptions(&except).map_err(|_| HttpError::bad("No change to that field is held."))?;
    let detail =
        format!("Approved what run {} held back: {}", waiting.run, approval_in_words(&waiting, &except, "record"));
    start(cx, job, StartRequest::Approve { run: waiting.run, except }, "approve", &detail)
}

pub fn stop(cx: &RequestContext, job: &Job) -> HttpResult {
    let seen = cx.params.number("run")?;
    let run = job.live_run().filter(|run| Some(run.id) == seen);
    let run = run.ok_or_else(|| HttpError::conflict("That run has ended already."))?;
    cx.audit(job, "stop", format!("Asked run {} to stop", run.id))?;
    job.state.ask_to_stop(run)?;
    show(job, "")
}

pub fn plan(cx: &RequestContext, job: &Job) -> HttpResult {
    cx.console.planner.start(job, &cx.console.options.environment, || cx.audit(job, "plan", "Asked for a preview"))?;
    show(job, "/plan")
}

pub fn note(cx: &RequestContext, job: &Job) -> HttpResult {
    let text = |name: &str, most: usize| match cx.params.text(name).unwrap_or_default().replace("\r\n", "\n") {
        text if text.chars().count() > most => {
            Err(HttpError::bad(format!("The {name} may have at most {most} characters.")))
        }
        text if text.contains('\0') => {
            Err(HttpError::bad(format!("The {name} holds a character that cannot be stored.")))
        }
        text => Ok(text),
    };
    let owner = text("assignee", LONGEST_OWNER)?;
    let note = text("note", LONGEST_NOTE)?;
    let remark = Remark { owner, note, by: cx.visitor.name.clone(), at: Timestamp::now() };
    let back = Filter::of(job, &cx.params)?.with(&[("page", &cx.params.page()?.to_string())]);
    let run = cx.params.number("found_by")?.unwrap_or_default();
    let entry = cx.params.number("entry")?.unwrap_or_default();
    let key = job.state.ledger.set_remark(run, entry, &remark)?;
    let key = key.ok_or_else(|| HttpError::missing("That entry is no longer in the queue."))?;
    let owner = if remark.owner.is_empty() { "no owner".to_owned() } else { format!("owner {}", remark.owner) };
    cx.audit(job, "note", format!("Noted on {key}, with {owner}: “{}”", remark.note))?;
    show(job, &format!("/errors{back}#entry-{entry}"))
}
