//! What a run would do now.

use bydawn_engine::{PlannedAction, Summary};
use bydawn_ledger::Status;
use bydawn_report::{counted, grouped};
use maud::{Markup, html};

use super::layout::refresh_interval;
use super::{changes, components, words};
use crate::context::RequestContext;
use crate::http::HttpResult;
use crate::job::Job;
use crate::planner::{MOST_SHOWN, Preview};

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
                }
            }
            @if let Some(preview) = under_way {
                label.progress { (counted(preview.read, "record")) " read" progress {} }
            }
        }
        @if let Some(preview) = &preview {
            @match &preview.outcome {
                Some(Ok((summary, calls))) => (outcome_of(job, preview, summary, *calls)),
                Some(Err(why)) => p.notice.bad.lines { (why) },
                None => {},
            }
        }
    }))
}

fn outcome_of(job: &Job, preview: &Preview, summary: &Summary, calls: u64) -> Markup {
    let actions =
        [(PlannedAction::Update, "update"), (PlannedAction::Create, "add"), (PlannedAction::Deactivate, "deactivate")];
    html! {
        p.soft {
            "Made " (words::moment(&job.info, summary.started)) " for the night of " (words::day(summary.as_of)) ". "
            @if calls > 0 { "The writes would take about " (counted(calls, "API call")) ". " }
            "What the target would refuse cannot be foreseen."
        }
        (components::notices(summary))
        @if summary.counts.read > 0 { (components::outcomes("Where the records would go", &summary.counts)) }
        (changes::by_field(summary, None))
        @if !summary.errors.is_empty() {
            section.card { h2 { "What would be wrong" } (components::groups(&summary.errors, None, |_| None)) }
        }
        @if preview.shown.is_empty() && summary.status == Status::Complete {
            (components::empty("Nothing would change", "A run now would send nothing to the target."))
        }
        @for (action, verb) in actions.into_iter().filter(|it| preview.rows[it.0 as usize] > 0) {
            @let rows = preview.rows[action as usize];
            section.card {
                div.spread {
                    h2 { "Would " (verb) " " (counted(rows, "row")) }
                    @if rows > MOST_SHOWN { span.soft { "The first " (MOST_SHOWN) " of " (grouped(rows)) } }
                }
                @for change in preview.shown.iter().filter(|it| it.action == action) {
                    details.entry open[action == PlannedAction::Update] {
                        summary { b { bdi { (change.key) } } " in " (change.to) }
                        (components::changes(&change.fields))
                    }
                }
            }
        }
    }
}
