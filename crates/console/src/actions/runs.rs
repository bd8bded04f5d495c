//! The buttons that start and stop things. Each request is in the audit trail before it is carried out.
//!
//! Pressing one twice does it once, and both presses lead to the page with the outcome.

use bydawn_ledger::RunKind;
use bydawn_report::approval_in_words;

use crate::context::RequestContext;
use crate::http::{HttpError, HttpResult};
use crate::job::Job;
use crate::scheduler::StartRequest;

/// What a button asks of the scheduler, with its line for the audit trail. `None` if that has been done already.
type Decision = HttpResult<Option<(StartRequest, String)>>;

/// `decide` sees the job as it is after every earlier request.
fn start(cx: &RequestContext, action: &str, decide: impl FnOnce(&Job) -> Decision) -> HttpResult {
    let _alone = cx.console.starting.lock();
    let job = cx.job()?;
    let Some((request, detail)) = decide(&job)? else { return job.redirect(&format!("?once={action}")) };
    if job.served.problem.is_some() {
        return Err(HttpError::conflict("The job's file has a mistake, so nothing can be started."));
    }
    if job.is_busy() {
        return Err(HttpError::conflict("This job is running. Wait for it to end, or stop it."));
    }
    cx.audit(&job, action, detail)?;
    cx.console.scheduler.start(job.name(), request)?;
    job.redirect("")
}

fn has_run_since_page(cx: &RequestContext, job: &Job) -> bool {
    cx.params.field("seen").is_some_and(|seen| seen != job.version() || job.is_busy())
}

pub fn run(cx: &RequestContext, _: &Job) -> HttpResult {
    start(cx, "run", |job| {
        let night = job.open_night();
        let detail = format!("Asked for a run of the night of {night}");
        Ok((!has_run_since_page(cx, job)).then_some((StartRequest::Run { night }, detail)))
    })
}

pub fn retry(cx: &RequestContext, _: &Job) -> HttpResult {
    start(cx, "retry", |job| {
        let request = StartRequest::OnlyFailed { night: job.open_night() };
        Ok((!has_run_since_page(cx, job)).then(|| (request, "Asked to resend what the target refused".into())))
    })
}

pub fn approve(cx: &RequestContext, _: &Job) -> HttpResult {
    let seen: Option<u64> = cx.params.number("run")?;
    start(cx, "approve", |job| {
        let is_under_way = matches!(job.served.child, Some(StartRequest::Approve { run, .. }) if Some(run) == seen);
        let is_done = job.runs.first().is_some_and(|run| run.kind == RunKind::Approval) && has_run_since_page(cx, job);
        if is_under_way || is_done {
            return Ok(None);
        }
        let waiting = job.awaiting_approval()?.filter(|waiting| Some(waiting.run) == seen).ok_or_else(|| {
            HttpError::conflict("The list has changed since you saw it, so nothing was approved. Look at it again.")
        })?;
        let except: Vec<_> = (0..).map_while(|n| cx.params.field(&format!("except{n}")).map(str::to_owned)).collect();
        waiting.check_exceptions(&except).map_err(|_| HttpError::bad("No change to that field is held."))?;
        let what = approval_in_words(&waiting, &except, "record");
        let detail = format!("Approved what run {} held back: {what}", waiting.run);
        Ok(Some((StartRequest::Approve { run: waiting.run, except }, detail)))
    })
}

pub fn undo(cx: &RequestContext, _: &Job) -> HttpResult {
    start(cx, "undo", |job| {
        let run = job.run(cx.capture("run"))?;
        let request = StartRequest::Undo { run: run.id };
        match job.undoable_run() {
            _ if job.served.child.as_ref() == Some(&request) => Ok(None),
            Some(latest) if latest.id > run.id && run.undo.is_none() => {
                Err(HttpError::conflict(format!("Run {} came later, so nothing was undone.", latest.id)))
            }
            Some(latest) if latest.id == run.id => Ok(Some((request, format!("Asked to undo run {}", run.id)))),
            _ => Ok(None),
        }
    })
}

pub fn stop(cx: &RequestContext, _: &Job) -> HttpResult {
    let seen = cx.params.number("run")?;
    let _alone = cx.console.starting.lock();
    let job = cx.job()?;
    let Some(run) = job.live_run().filter(|run| Some(run.id) == seen) else { return job.redirect("?once=stop") };
    if job.state.stop_asked_by(run).is_none() {
        cx.audit(&job, "stop", format!("Asked run {} to stop", run.id))?;
        job.state.ask_to_stop(run, &cx.visitor.name)?;
    }
    job.redirect("")
}

pub fn plan(cx: &RequestContext, job: &Job) -> HttpResult {
    cx.console.planner.start(job, &cx.console.options.environment, || cx.audit(job, "plan", "Asked for a preview"))?;
    job.redirect("/plan")
}

pub fn cancel_plan(cx: &RequestContext, job: &Job) -> HttpResult {
    if cx.console.planner.cancel(job.name()) {
        cx.audit(job, "cancel_plan", "Cancelled a preview")?;
    }
    job.redirect("/plan")
}
