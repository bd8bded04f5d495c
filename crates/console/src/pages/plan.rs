//! What a run would do now.

use bydawn_engine::PlannedAction;
use bydawn_ledger::Removal;
use bydawn_ledger::Status;
use bydawn_report::{counted, grouped};
use maud::{Markup, html};

use super::charts::Extent;
use super::layout::refresh_interval;
use super::{changes, components, words};
use crate::context::RequestContext;
use crate::http::HttpResult;
use crate::job::Job;
use crate::planner::{MOST_SHOWN, Outcome, PlannedRows, Preview};

pub fn plan(cx: &RequestContext, job: &Job) -> HttpResult<Markup> {
    let preview = cx.console.planner.preview(job.name());
    let under_way = preview.as_ref().filter(|it| it.outcome.is_none());
    Ok(cx.job_page(job, "/plan", refresh_interval(true).filter(|_| under_way.is_some()), html! {
        section.card {
            div.spread {
                div {
                    h2 { "What would a run do now?" } p.soft { "A preview reads the whole feed and changes nothing." }
                }
                @if !cx.visitor.is_operator() {
                    span.soft { "Only an operator can make one." }
                } @else if under_way.is_none() {
                    (cx.form(&job.url("/plan"), html! { button.primary { "Make a preview" } }))
                } @else if under_way.is_some_and(|preview| !preview.is_cancelled()) {
                    (cx.form(&job.url("/plan/cancel"), html! { button { "Cancel" } }))
                }
            }
            @if let Some(preview) = under_way {
                label.progress {
                    @if preview.is_cancelled() { "Cancelling" } @else { (counted(preview.read, "record")) " read" }
                    progress {}
                }
                @if let Some(why) = &preview.waiting { (components::waiting(why)) }
            }
        }
        @if let Some(preview) = &preview {
            @match &preview.outcome {
                Some(_) if preview.is_cancelled() => p.notice.idle { "The preview was cancelled." },
                Some(Ok(outcome)) => (outcome_of(job, preview, outcome)),
                Some(Err(why)) => p.notice.bad.lines { (words::with_code(why)) },
                None => {},
            }
        }
    }))
}

fn outcome_of(job: &Job, preview: &Preview, outcome: &Outcome) -> Markup {
    let Outcome { summary, write_calls: calls, .. } = outcome;
    let is_whole = summary.status == Status::Complete;
    let extent = if is_whole { Extent::Whole } else { Extent::Unknown };
    html! {
        p.soft {
            "Made " (words::moment(&job.info, summary.started)) " for the night of " (words::day(summary.as_of)) ". "
            @if *calls > 0 { "The writes would take about " (counted(*calls, "API call")) ". " }
            "What the target would refuse cannot be foreseen."
        }
        (components::notices(summary))
        @if summary.counts.read > 0 {
            (components::outcomes("Where the records would go", &summary.counts, summary.removal, extent))
        }
        (changes::by_field(summary, None))
        @if !summary.errors.is_empty() {
            section.card { h2 { "What would be wrong" } (components::groups(&summary.errors, None, |_| None)) }
        }
        @if outcome.blocked > 0 { (blocked_rows(job, outcome)) }
        @if preview.actions.is_empty() && is_whole && outcome.blocked == 0 && summary.holds.is_empty() {
            (components::empty("Nothing would change", "A run now would send nothing to the target."))
        }
        @for rows in &preview.actions { (planned_rows(rows)) }
    }
}

fn heading(title: String, count: u64) -> Markup {
    html! {
        div.spread {
            h2 { (title) }
            @if count > MOST_SHOWN { span.soft { "The first " (MOST_SHOWN) " of " (grouped(count)) } }
        }
    }
}

fn blocked_rows(job: &Job, outcome: &Outcome) -> Markup {
    let removing = if outcome.summary.removal == Removal::Deactivate { "deactivating" } else { "removing" };
    html! {
        section.card {
            (heading(format!("Would ask before {removing} {}", counted(outcome.blocked, "row")), outcome.blocked))
            ul.keys { @for key in &outcome.blocked_keys { li { a href=(job.story_url(key)) { bdi { (key) } } } } }
        }
    }
}

fn planned_rows(rows: &PlannedRows) -> Markup {
    let verb = if rows.action == PlannedAction::Create { "add" } else { rows.action.name() };
    html! {
        section.card {
            (heading(format!("Would {verb} {}", counted(rows.count, "row")), rows.count))
            @for row in &rows.shown {
                @let name = html! { b { bdi { (row.key) } } " in " (row.to) };
                @if row.fields.is_empty() { p.entry { (name) } } @else {
                    details.entry open[rows.action == PlannedAction::Update] {
                        summary { (name) }
                        (components::changes(&row.fields))
                    }
                }
            }
        }
    }
}
