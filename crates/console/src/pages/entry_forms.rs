//! The forms in an entry of the queue, and the pages that show one again after a refusal.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse};
use bydawn_core::shorten;
use bydawn_ledger::{Fault, Finding, FindingKind, Remark};
use bydawn_report::{advice, key_and_label};
use maud::{Markup, html};

use super::layout::hidden;
use super::{components, words};
use crate::actions::{LONGEST_NOTE, LONGEST_OWNER, LONGEST_REASON};
use crate::context::RequestContext;
use crate::http::HttpResult;
use crate::job::Job;
use crate::queue::Filter;

/// What the form for a correction shows.
#[derive(Default)]
struct CorrectionDraft<'a> {
    /// The source's columns of which one is to be corrected.
    columns: Vec<&'a str>,
    /// The value that the record has there, if there is only one column.
    was: Option<&'a str>,
    value: &'a str,
    is_empty: bool,
    is_for_all: bool,
    reason: &'a str,
}

/// `place` has the hidden inputs that lead back to this page of the queue.
pub fn entry_forms(cx: &RequestContext, job: &Job, it: &Finding, place: &Markup) -> Markup {
    let subject = html! {
        (place) (hidden("found_by", it.run)) (hidden("entry", it.entry())) (hidden("key", &it.key))
        (hidden("locale", &it.locale)) (hidden("title", key_and_label(it)))
    };
    let may_mend = cx.visitor.is_editor() && it.kind.is_error() && it.code != Finding::UNREADABLE_PART;
    let drafts = correction_drafts(it);
    let remark = it.remark.clone().unwrap_or_default();
    let settings: Vec<_> = it.faults.iter().filter_map(advice).filter(|_| cx.visitor.is_operator()).collect();
    html! {
        @if may_mend && it.dismissal.is_none() {
            @for draft in &drafts {
                details {
                    summary { "Correct " (name_among(draft, &drafts)) }
                    (correction_form(cx, job, &subject, draft))
                }
            }
        }
        details { summary { "Note and owner" } (note_form(cx, job, &subject, &remark, &remark.owner, &remark.note)) }
        @if may_mend && it.dismissal.is_none() {
            details { summary { "Dismiss" } (dismissal_form(cx, job, it, &subject)) }
        } @else if may_mend {
            (cx.form(&job.url("/reopen"), html! { (subject) button.plain { "Open again" } }))
        }
        @if !settings.is_empty() {
            details {
                summary { "If the value is right" }
                @for setting in &settings { p { (words::with_code(setting)) "." } }
            }
        }
    }
}

/// Where several children are at fault in one column, their values tell the forms apart.
fn name_among(draft: &CorrectionDraft<'_>, all: &[CorrectionDraft<'_>]) -> String {
    let [column] = draft.columns[..] else { return "a value".to_owned() };
    let is_one_of_several = all.iter().filter(|other| other.columns == draft.columns).count() > 1;
    match draft.was.filter(|was| is_one_of_several && !was.is_empty()) {
        Some(was) => format!("{column} “{}”", shorten(was, 20)),
        None => column.to_owned(),
    }
}

/// One for each column that is at fault. If the faults name none, as a target's refusal may not, one for any column.
fn correction_drafts(it: &Finding) -> Vec<CorrectionDraft<'_>> {
    let lacks_a_value = it.faults.iter().any(|fault| fault.code == "required");
    if it.key.is_empty() || (lacks_a_value && it.key.split('|').any(str::is_empty)) {
        return Vec::new();
    }
    let mut faults: Vec<&Fault> = it.faults.iter().filter(|fault| fault.is_correctable).collect();
    faults.dedup_by_key(|fault| (&fault.column, &fault.value));
    let mut drafts = Vec::new();
    for fault in faults {
        // The form is refused if the source has meanwhile sent the value that was missing. A child's may be there, unshown.
        let is_missing = it.kind == FindingKind::Invalid && fault.code == "required" && !fault.field.contains('.');
        let was = fault.value.as_deref().or(is_missing.then_some(""));
        // A long value is kept shortened, and a text input drops line ends.
        let value = was.filter(|was| !was.ends_with('…') && !was.contains(['\n', '\r'])).unwrap_or_default();
        drafts.push(CorrectionDraft { columns: vec![&fault.column], was, value, ..CorrectionDraft::default() });
    }
    let is_vague = it.faults.iter().any(|fault| matches!(&*fault.code, "refused" | "check" | "expression"));
    if drafts.is_empty() && is_vague && !it.values.is_empty() {
        let columns = it.values.iter().map(|value| value.column.as_str()).collect();
        drafts.push(CorrectionDraft { columns, ..CorrectionDraft::default() });
    }
    drafts
}

fn correction_form(cx: &RequestContext, job: &Job, subject: &Markup, draft: &CorrectionDraft<'_>) -> Markup {
    let fields = html! {
        @if let [column] = draft.columns[..] {
            (hidden("column", column))
        } @else {
            label {
                "Column"
                select name="column" required {
                    option value="" { "Choose one" }
                    @for column in &draft.columns { option value=(column) { (column) } }
                }
            }
        }
        label { "Right value, as the source would write it" input name="value" value=(draft.value) autocomplete="off"; }
        label.check { input type="checkbox" name="empty" checked[draft.is_empty]; "Leave it empty" }
        @if let Some(was) = draft.was {
            (hidden("was", was))
            label.check {
                input type="checkbox" name="everywhere" checked[draft.is_for_all];
                span {
                    "In every record where " (draft.columns[0]) " is "
                    @if was.is_empty() { "empty" } @else { "“" bdi { (was) } "”" }
                }
            }
        }
        (reason_input(draft.reason))
        div { button.primary { "Check and save" } }
    };
    cx.form(&job.url("/correct"), html! { (subject) div.stack { (fields) } })
}

pub fn reason_input(reason: &str) -> Markup {
    html! { label { "Reason" input name="reason" value=(reason) maxlength=(LONGEST_REASON) required; } }
}

/// `old` is what the visitor has seen, by which their own changes are told.
fn note_form(cx: &RequestContext, job: &Job, subject: &Markup, old: &Remark, owner: &str, note: &str) -> Markup {
    let fields = html! {
        (hidden("old_assignee", &old.owner)) (hidden("old_note", &old.note))
        label { "Owner" input name="assignee" value=(owner) maxlength=(LONGEST_OWNER) list="owners"; }
        label { "Note" textarea name="note" rows="3" maxlength=(LONGEST_NOTE) { (note) } }
        div { button.primary { "Save" } }
    };
    cx.form(&job.url("/note"), html! { (subject) div.stack { (fields) } })
}

fn dismissal_form(cx: &RequestContext, job: &Job, it: &Finding, subject: &Markup) -> Markup {
    let fields = html! {
        p.soft {
            "Takes " @if it.key.is_empty() { "all records without a key" } @else { "this key's errors" }
            " off the list, until the source sends something else that is wrong. Nothing is delivered."
        }
        (reason_input(""))
        div { button.danger { "Dismiss" } }
    };
    cx.form(&job.url("/dismiss"), html! { (subject) div.stack { (fields) } })
}

/// The hidden inputs that say which entry the form that was sent is about, and from which page it came.
fn sent_subject(cx: &RequestContext, filter: &Filter) -> Markup {
    html! {
        @for (name, value) in filter.values() { (hidden(name, value)) }
        @for name in ["page", "found_by", "entry", "key", "locale", "title"] {
            @if let Some(value) = cx.params.field(name) { (hidden(name, value)) }
        }
    }
}

/// A page with a form that was not taken.
pub fn not_saved(cx: &RequestContext, job: &Job, title: &str, why: &str, form: Markup) -> HttpResult {
    let back = job.url(&format!("/errors{}", Filter::of(job, &cx.params)?.with(&[])));
    let content = html! {
        section.card {
            h2 { (title) }
            p.notice.bad.lines role="alert" { (words::with_code(why)) }
            (form)
            a href=(back) { "← Back to the list" }
        }
    };
    let page = cx.job_page(job, "/errors", None, content);
    Ok((StatusCode::UNPROCESSABLE_ENTITY, Html(page.into_string())).into_response())
}

pub fn refused_correction(cx: &RequestContext, job: &Job, why: &str) -> HttpResult {
    let sent = |name| cx.params.field(name).unwrap_or_default();
    let draft = CorrectionDraft {
        columns: vec![sent("column")],
        was: cx.params.field("was"),
        value: sent("value"),
        is_empty: cx.params.field("empty").is_some(),
        is_for_all: cx.params.field("everywhere").is_some(),
        reason: sent("reason"),
    };
    let form = correction_form(cx, job, &sent_subject(cx, &Filter::of(job, &cx.params)?), &draft);
    not_saved(cx, job, &format!("Not saved: {} of {}", sent("column"), sent("title")), why, form)
}

/// For a note that would replace one which the visitor has not seen.
pub fn note_conflict(cx: &RequestContext, job: &Job, theirs: &Remark, note: &str) -> HttpResult {
    let sent = |name| cx.params.field(name).unwrap_or_default();
    let owner = if sent("assignee") == sent("old_assignee") { &theirs.owner } else { sent("assignee") };
    let subject = sent_subject(cx, &Filter::of(job, &cx.params)?);
    let form = html! {
        (components::quote(&job.info, &theirs.note, &theirs.by, theirs.at))
        (note_form(cx, job, &subject, theirs, owner, &format!("{} ({})\n{note}", theirs.note, theirs.by)))
    };
    let why = "Someone else has written a note meanwhile. The form now has both.";
    not_saved(cx, job, &format!("Not saved yet: your note on {}", sent("title")), why, form)
}
