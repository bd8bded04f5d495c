//! What a run changed, row by row.

use bydawn_engine::{RowAction, RowChange};
use bydawn_report::{counted, grouped};
use maud::{Markup, html};

use super::{components, words};
use crate::context::RequestContext;
use crate::http::HttpResult;
use crate::job::Job;
use crate::queue::PAGE_SIZE;
use crate::text_diff::FieldDiff;

/// Each action with its style and its label.
const ACTIONS: [(RowAction, &str, &str); 6] = [
    (RowAction::Update, "live", "Updated"),
    (RowAction::Create, "good", "Added"),
    (RowAction::Reactivate, "good", "Reactivated"),
    (RowAction::Deactivate, "warn", "Deactivated"),
    (RowAction::Delete, "warn", "Deleted"),
    (RowAction::InDoubt, "bad", "Sent, not confirmed"),
];

fn place_of(action: RowAction) -> usize {
    ACTIONS.iter().position(|it| it.0 == action).unwrap_or_default()
}

pub fn run_changes(cx: &RequestContext, job: &Job) -> HttpResult<Markup> {
    let run = job.run(cx.capture("run"))?;
    let chosen = cx.params.text("action").filter(|name| ACTIONS.iter().any(|it| it.0.name() == *name));
    let page = cx.params.page()?;
    let on_page = (page - 1) * PAGE_SIZE..page * PAGE_SIZE;
    let mut counts = [0; ACTIONS.len()];
    let mut matched = 0;
    let mut rows = Vec::new();
    bydawn_engine::changes(&cx.console.intake(job)?, &job.state, &run, |change| {
        counts[place_of(change.action)] += 1;
        if chosen.is_none_or(|name| name == change.action.name()) {
            rows.extend(on_page.contains(&matched).then(|| row(job, &change)));
            matched += 1;
        }
        Ok(())
    })?;
    let total: u64 = counts.iter().sum();
    let content = html! {
        section.card {
            div.spread {
                div {
                    h2 { "What run " (run.id) " changed: " (counted(total, "row")) }
                    p.soft {
                        a href=(job.run_url(run.id)) { "The night of " (words::day(run.night)) }
                        @if run.undo.is_some() { ". It was undone, so only what the undo left alone is listed." }
                    }
                }
                @if total > 0 { (components::downloads(&format!("{}/changes", job.run_url(run.id)), "")) }
            }
            @if total > 0 {
                nav.row aria-label="Kinds of change" {
                    (components::chip("?", "All", chosen.is_none()))
                    @for ((action, _, label), count) in ACTIONS.iter().zip(counts).filter(|it| it.1 > 0) {
                        @let label = format!("{label} {}", grouped(count));
                        (components::chip(&format!("?action={}", action.name()), &label, chosen == Some(action.name())))
                    }
                }
            }
            @for row in &rows { (row) }
            (components::pager(page, on_page.end < matched, |page| {
                format!("?action={}&page={page}", chosen.unwrap_or_default())
            }))
        }
    };
    Ok(cx.job_page(job, "/runs", None, content))
}

fn row(job: &Job, change: &RowChange) -> Markup {
    let (_, tone, label) = ACTIONS[place_of(change.action)];
    let fields = components::changes(&change.fields.iter().map(FieldDiff::from).collect::<Vec<_>>());
    html! {
        article.entry {
            div.row {
                h3 { a href=(job.story_url(&change.item)) { bdi.lines { (change.key) } } }
                span.badge.(tone) { (label) }
                span.soft { "in " (change.write) }
            }
            @if matches!(change.action, RowAction::Update | RowAction::Reactivate) { (fields) }
            @else if !change.fields.is_empty() { details { summary { "Values" } (fields) } }
        }
    }
}
