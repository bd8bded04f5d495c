//! What the buttons do. Each request is in the audit trail before it is carried out.

use bydawn_core::Result;
use bydawn_ledger::{AuditEntry, Remark};
use bydawn_report::approval_in_words;
use bydawn_store::Access;
use jiff::Timestamp;

use crate::access::Visitor;
use crate::console::Console;
use crate::http::{HttpError, HttpResult, Request};
use crate::job::Job;
use crate::queue::Filter;
use crate::scheduler::StartRequest;

pub const LONGEST_OWNER: usize = 80;
pub const LONGEST_NOTE: usize = 2000;

/// Carries out an action, and returns the address to redirect to.
pub fn perform(console: &Console, job: &Job, visitor: &Visitor, request: &Request, action: &str) -> HttpResult<String> {
    let record = |detail: String| -> Result<()> {
        let entry = AuditEntry { at: Timestamp::now(), by: visitor.name.clone(), action: action.to_owned(), detail };
        console.options.state.open(&job.info.folder, job.name(), Access::Annotate)?.ledger.add_audit_entry(&entry)
    };
    let start = |start_request: StartRequest, detail: String| {
        if job.is_busy() {
            return Err(HttpError::conflict("This job is running already. Wait for it to end, or stop it."));
        }
        record(detail)?;
        Ok(console.scheduler.start(job.name(), start_request)?)
    };
    match action {
        "note" => return note(job, visitor, request, record),
        _ if !visitor.is_operator() => return Err(HttpError::forbidden("Only an operator may do this.")),
        "run" => start(StartRequest::Run, "Asked for a run".into())?,
        "retry" => start(StartRequest::OnlyFailed, "Asked to resend what the target refused".into())?,
        "approve" => {
            let seen = request.number("run")?;
            let waiting = job.awaiting_approval()?.filter(|waiting| Some(waiting.run) == seen).ok_or_else(|| {
                HttpError::conflict("The list has changed since you saw it, so nothing was approved. Look at it again.")
            })?;
            let except: Vec<_> = (0..).map_while(|n| request.field(&format!("except{n}")).map(str::to_owned)).collect();
            waiting.check_exceptions(&except).map_err(|_| HttpError::bad("No change to that field is held."))?;
            let detail = format!(
                "Approved what run {} held back: {}",
                waiting.run,
                approval_in_words(&waiting, &except, "record")
            );
            start(StartRequest::Approve { run: waiting.run, except }, detail)?;
        }
        "stop" => {
            let seen = request.number("run")?;
            let run = job.live_run().filter(|run| Some(run.id) == seen);
            let run = run.ok_or_else(|| HttpError::conflict("That run has ended already."))?;
            record(format!("Asked run {} to stop", run.id))?;
            job.state.ask_to_stop(run)?;
        }
        "plan" => {
            console.planner.start(job, &console.options.environment, || record("Asked for a preview".into()))?;
            return Ok(job.url("/plan"));
        }
        _ => return Err(HttpError::missing("There is no such action.")),
    }
    Ok(job.url(""))
}

fn note(job: &Job, visitor: &Visitor, request: &Request, record: impl Fn(String) -> Result<()>) -> HttpResult<String> {
    let text = |name: &str, most: usize| match request.text(name).unwrap_or_default().replace("\r\n", "\n") {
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
    let remark = Remark { owner, note, by: visitor.name.clone(), at: Timestamp::now() };
    let back = Filter::of(job, request)?.with(&[("page", &request.page()?.to_string())]);
    let run = request.number("found_by")?.unwrap_or_default();
    let entry = request.number("entry")?.unwrap_or_default();
    let key = job.state.ledger.set_remark(run, entry, &remark)?;
    let key = key.ok_or_else(|| HttpError::missing("That entry is no longer in the queue."))?;
    let owner = if remark.owner.is_empty() { "no owner".to_owned() } else { format!("owner {}", remark.owner) };
    record(format!("Noted on {key}, with {owner}: “{}”", remark.note))?;
    Ok(job.url(&format!("/errors{back}#entry-{entry}")))
}
