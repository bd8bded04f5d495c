//! What the forms do. Each leaves a line in the audit trail, and ends in a redirect to a page that shows the outcome.
//! A form whose values are refused is shown again, with all that was typed into it.

pub mod corrections;
pub mod dismissals;
pub mod remarks;
pub mod runs;

use crate::context::RequestContext;
use crate::http::{HttpError, HttpResult};
use crate::job::Job;
use crate::messages::Message;
use crate::queue::Filter;

pub const LONGEST_OWNER: usize = 80;
pub const LONGEST_NOTE: usize = 2000;
pub const LONGEST_REASON: usize = 500;

/// What a person has typed into a field, trimmed. `None` if the form has no such field.
fn typed(cx: &RequestContext, name: &str, most: usize) -> HttpResult<Option<String>> {
    let Some(text) = cx.params.field(name).map(|text| text.trim().replace("\r\n", "\n")) else { return Ok(None) };
    if text.chars().count() > most {
        return Err(HttpError::bad(format!("The {name} may have at most {most} characters.")));
    }
    if text.contains('\0') {
        return Err(HttpError::bad(format!("The {name} holds a character that cannot be stored.")));
    }
    Ok(Some(text))
}

fn reason(cx: &RequestContext) -> HttpResult<String> {
    let reason = typed(cx, "reason", LONGEST_REASON)?.filter(|reason| !reason.is_empty());
    reason.ok_or_else(|| HttpError::bad("Give a reason, so that others can tell later why this was done."))
}

/// Leads to the page of the queue from which the form was sent, and shows the message there.
fn back_to_queue(cx: &RequestContext, job: &Job, message: Message) -> HttpResult {
    let page = Filter::of(job, &cx.params)?.with(&[("page", &cx.params.page()?.to_string())]);
    let anchor = message.entry.map(|entry| format!("#entry-{entry}")).unwrap_or_default();
    cx.console.messages.leave(&cx.visitor, job.name(), message);
    job.redirect(&format!("/errors{page}{anchor}"))
}
