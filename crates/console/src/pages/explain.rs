//! One item's history: what was delivered, where it came from, and what each night changed.

use bydawn_engine::{ItemHistory, RunHistory};
use bydawn_report::counted;
use maud::{Markup, html};

use super::{components, words};
use crate::context::RequestContext;
use crate::http::HttpResult;
use crate::job::Job;
use crate::text_diff::FieldDiff;

pub fn explain(cx: &RequestContext, job: &Job) -> HttpResult<Markup> {
    let key = cx.params.text("key");
    let history = key.map(|key| cx.console.explain(job, key)).transpose()?;
    let is_known = |it: &ItemHistory| {
        !(it.rows.is_empty() && it.records.is_empty() && it.runs.iter().all(|it| it.findings.is_empty()))
    };
    Ok(cx.job_page(
        job,
        "/explain",
        None,
        html! {
            form.row role="search" {
                input.grow type="search" name="key" value=[key]
                    placeholder="A whole key, such as a product number" aria-label="Key" required;
                button.primary { "Look up" }
            }
            @match &history {
                Some(history) if is_known(history) => (timeline(job, history)),
                Some(_) => (components::empty(
                    "Nothing is known of this key",
                    "Write it as the target has it, with any leading zeros. Join the parts of a key with |.",
                )),
                None => (components::empty(
                    "Why does it show that?",
                    "Look up a key to see what was delivered, where it came from, and what each night changed.",
                )),
            }
        },
    ))
}

fn is_quiet(run: &RunHistory) -> bool {
    run.writes.is_empty() && run.findings.is_empty() && !run.undone
}

fn timeline(job: &Job, history: &ItemHistory) -> Markup {
    html! {
        section.card {
            h2 { "Night by night" }
            @for runs in history.runs.chunk_by(|a, b| is_quiet(a) && is_quiet(b)) {
                @if let [newest, .., oldest] = runs {
                    p.entry.soft {
                        (words::day(oldest.as_of)) " to " (words::day(newest.as_of)) ": nothing sent in " (counted(
                            runs.len() as u64, "run",
                        ))
                    }
                } @else {
                    (run_entry(job, &runs[0]))
                }
            }
        }
        @for row in &history.rows {
            section.card {
                div.spread {
                    h2 { "As delivered to " (row.to) ": " bdi { (row.key) } }
                    div.row {
                        @if row.deactivated { span.badge.warn { "Deactivated since" } }
                        a href=(job.run_url(&row.run)) { "Run " (row.run) }
                    }
                }
                table.diff {
                    @for (field, value) in &row.values { tr { td { (field) } td { (components::value(value.as_str())) } } }
                }
            }
        }
        @for record in &history.records {
            section.card {
                h2 { "In the feed of " (words::day(record.as_of)) }
                p.hint { @if !record.position.starts_with(&record.part) { (record.part) ", " } (record.position) }
                pre { (record.text) }
                @if let Some(why) = record.skipped { p.hint { "Skipped: " (why) "." } }
            }
        }
    }
}

fn run_entry(job: &Job, run: &RunHistory) -> Markup {
    html! {
        article.entry {
            div.row {
                h3 { a href=(job.run_url(&run.run)) { (words::day(run.as_of)) } }
                span.soft {
                    "Run " (run.run) @if run.undone { " · undone" } @else if is_quiet(run) {
                        " · nothing sent"
                    }
                }
            }
            @for write in &run.writes {
                p {
                    span.badge.(if write.outcome == "in_doubt" { "warn" } else { "good" }) {
                        @if write.outcome == "in_doubt" { "Sent, not confirmed" } @else {
                            (words::capitalised(words::outcome(write.outcome).0))
                        }
                    }
                    " " (write.to) ": " bdi { (write.key) }
                }
                @if write.outcome != "created" { (components::changes(&write.fields.iter().map(FieldDiff::from).collect::<Vec<_>>())) }
            }
            @for it in &run.findings {
                p.notice.(if it.kind.is_error() { "bad" } else { "idle" }) {
                    b { (words::problem(&it.code, &it.field)) } @if !it.locale.is_empty() { " (" (it.locale) ")" } ". "
                    (it.message)
                }
            }
        }
    }
}
