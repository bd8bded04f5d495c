//! One record that a run did not deliver, in the words of someone who knows the source.

use bydawn_job::JobInfo;
use bydawn_ledger::{Fault, Finding};
use bydawn_report::{fault_in_words, grouped};
use maud::{Markup, html};

use super::{components, words};

/// What an entry has only in the console.
#[derive(Default)]
pub struct EntryControls {
    pub checkbox: Markup,
    /// The address of the item's story.
    pub link: Option<String>,
    pub notices: Markup,
    /// Folded forms.
    pub forms: Markup,
}

pub fn entry(job: &JobInfo, it: &Finding, controls: EntryControls) -> Markup {
    let remark = it.remark.as_ref();
    html! {
        article.entry id={ "entry-" (it.entry()) } {
            div.row {
                (controls.checkbox)
                h3 {
                    @if it.key.is_empty() { "No key" } @else { a href=[controls.link] { bdi.lines { (it.key) } } }
                    @if !it.label.is_empty() { " " bdi { (it.label) } }
                }
                @if !it.locale.is_empty() { span.tag { (it.locale) } }
                @if it.dismissal.is_none() && it.is_escalated(job.alerts.escalation_night()) {
                    span.badge.bad { "Escalated" }
                }
                @if let Some(remark) = remark.filter(|it| !it.owner.is_empty()) {
                    span.badge.live { "Owner: " (remark.owner) }
                }
            }
            @for it in &it.faults { p { (fault(it)) } }
            p.hint {
                @if it.nights > 1 { (grouped(it.nights.into())) " nights running, since " } @else { "Since " }
                (words::day(it.first_seen))
                @if !it.position.is_empty() { " · " (it.position) }
                @if let Some(remark) = remark.filter(|it| !it.owner.is_empty() && !it.owner_by.is_empty()) {
                    " · Assigned by " (remark.owner_by)
                }
            }
            @if let Some(remark) = remark.filter(|it| !it.note.is_empty()) {
                (components::quote(job, &remark.note, &remark.by, remark.at))
            }
            @if let Some(dismissal) = &it.dismissal {
                (components::quote(job, &dismissal.reason, &format!("Dismissed by {}", dismissal.by), dismissal.at))
            }
            (controls.notices)
            div.folds { (record(it)) (controls.forms) }
        }
    }
}

pub fn fault(fault: &Fault) -> Markup {
    // What a target or one of the job's checks has said does not tell who said it.
    let needs_title = fault.column.is_empty() || matches!(&*fault.code, "refused" | "unavailable" | "check");
    html! {
        b { @if needs_title { (words::fault_title(&fault.code, &fault.column)) } @else { (fault.column) } ": " }
        span.lines { (fault_in_words(fault)) }
    }
}

/// The record under its column names, or else as it was sent.
fn record(it: &Finding) -> Markup {
    let is_wrong = |column: &str| it.faults.iter().any(|fault| fault.column == column);
    html! {
        @if !it.values.is_empty() {
            details {
                summary { "The record" }
                table.diff {
                    @for value in &it.values {
                        tr.wrong[is_wrong(&value.column)] {
                            td { (value.column) }
                            td { (components::value(Some(value.value.as_str()).filter(|text| !text.is_empty()))) }
                        }
                    }
                }
            }
        } @else if !it.excerpt.is_empty() {
            details { summary { "The record" } pre { (it.excerpt) } }
        }
    }
}
