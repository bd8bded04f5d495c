//! Notes and owners.

use bydawn_ledger::RemarkEdit;

use crate::context::RequestContext;
use crate::http::{HttpError, HttpResult};
use crate::job::Job;
use crate::queue::Filter;

pub const LONGEST_OWNER: usize = 80;
pub const LONGEST_NOTE: usize = 2000;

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
    let remark = RemarkEdit { owner: Some(owner), note: Some(note) };
    let back = Filter::of(job, &cx.params)?.with(&[("page", &cx.params.page()?.to_string())]);
    let run = cx.params.number("found_by")?.unwrap_or_default();
    let entry = cx.params.number("entry")?.unwrap_or_default();
    let key = job.state.ledger.set_remark(run, entry, &remark, &cx.visitor.name)?;
    key.ok_or_else(|| HttpError::missing("That entry is no longer in the queue."))?;
    job.redirect(&format!("/errors{back}#entry-{entry}"))
}
