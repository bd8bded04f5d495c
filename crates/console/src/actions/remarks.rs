//! Notes and owners.

use bydawn_ledger::{FindingKind, FindingQuery, Remark, RemarkEdit};
use bydawn_report::counted;

use super::{LONGEST_NOTE, LONGEST_OWNER, back_to_queue, typed};
use crate::context::RequestContext;
use crate::http::{HttpError, HttpResult};
use crate::job::Job;
use crate::messages::Message;
use crate::pages;
use crate::queue::Filter;

/// Stores only what the visitor has changed, since someone else may have changed the rest meanwhile.
pub fn note(cx: &RequestContext, job: &Job) -> HttpResult {
    let old_owner = typed(cx, "old_assignee", usize::MAX)?.unwrap_or_default();
    let old_note = typed(cx, "old_note", usize::MAX)?.unwrap_or_default();
    let edit = RemarkEdit {
        owner: typed(cx, "assignee", LONGEST_OWNER)?.filter(|owner| *owner != old_owner),
        note: typed(cx, "note", LONGEST_NOTE)?.filter(|note| *note != old_note),
    };
    let run = cx.params.number("found_by")?.unwrap_or_default();
    let entry = cx.params.number("entry")?.unwrap_or_default();
    if let Some(note) = &edit.note
        && let Some(theirs) = present_remark(cx, job, entry)?
        && !["", &old_note, note].contains(&theirs.note.trim())
    {
        return pages::note_conflict(cx, job, &theirs, note);
    }
    let key = cx.annotate(job)?.ledger.set_remark(run, entry, &edit, &cx.visitor.name)?;
    key.ok_or_else(|| HttpError::missing("That entry is no longer in the queue."))?;
    back_to_queue(cx, job, Message { entry: Some(entry), ..Message::good("Saved.".into()) })
}

fn present_remark(cx: &RequestContext, job: &Job, entry: u128) -> HttpResult<Option<Remark>> {
    let query = FindingQuery { key_holds: cx.params.field("key"), ..job.open(FindingKind::ALL) };
    let mut remark = None;
    job.state.ledger.findings(&query, |finding| {
        if finding.entry() == entry {
            remark = finding.remark;
        }
        Ok(())
    })?;
    Ok(remark)
}

/// Gives an owner to the ticked entries, or to all that the form's filters match.
pub fn assign(cx: &RequestContext, job: &Job) -> HttpResult {
    let owner = typed(cx, "assignee", LONGEST_OWNER)?.filter(|owner| !owner.is_empty());
    let owner = owner.ok_or_else(|| HttpError::bad("Name the owner."))?;
    let ledger = cx.annotate(job)?.ledger;
    let mut count = 0;
    if cx.params.field("all").is_some() {
        count = ledger.assign(&Filter::of(job, &cx.params)?.query(), &owner, &cx.visitor.name)?;
    } else {
        let edit = RemarkEdit { owner: Some(owner.clone()), note: None };
        let ticked: Option<Vec<_>> = cx.params.all("ticked").map(run_and_entry).collect();
        for (run, entry) in ticked.ok_or_else(|| HttpError::bad("`ticked` names no entry."))? {
            count += u64::from(ledger.set_remark(run, entry, &edit, &cx.visitor.name)?.is_some());
        }
    }
    let message = match count {
        0 => Message::warning("Nothing was assigned. Tick some records first.".into()),
        _ => Message::good(format!("Assigned {} to {owner}.", counted(count, "record"))),
    };
    back_to_queue(cx, job, message)
}

fn run_and_entry(ticked: &str) -> Option<(u64, u128)> {
    let (run, entry) = ticked.split_once('.')?;
    run.parse().ok().zip(entry.parse().ok())
}
