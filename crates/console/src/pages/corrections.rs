//! The values that stand in for the source's, and the form for a filled-in export.

use bydawn_ledger::Correction;
use bydawn_report::counted;
use maud::{Markup, html};

use super::entry_forms::{not_saved, reason_input};
use super::layout::hidden;
use super::{buttons, components, words};
use crate::context::RequestContext;
use crate::http::HttpResult;
use crate::job::Job;
use crate::queue::PAGE_SIZE;

pub fn corrections(cx: &RequestContext, job: &Job) -> HttpResult<Markup> {
    let all = job.state.ledger.corrections()?;
    let total = all.len() as u64;
    let page = cx.params.page()?.min(total.div_ceil(PAGE_SIZE).max(1));
    let shown = all.iter().rev().skip(((page - 1) * PAGE_SIZE) as usize).take(PAGE_SIZE as usize);
    let message = cx.console.messages.take(&cx.visitor, job.name());
    let content = html! {
        (components::lists(job, "corrections"))
        p.soft { "A correction stands in for the source's value, for as long as the source keeps sending the same." }
        @if let Some(message) = &message { (components::message(message)) }
        (waiting(cx, job, &all))
        @if cx.visitor.is_editor() && !job.runs.is_empty() {
            section.card { h2 { "Hand back a filled-in file" } (upload_form(cx, job)) }
        }
        @if all.is_empty() {
            (components::empty("No corrections", "Correct a value in its entry under To mend."))
        } @else {
            section.card {
                h2 { (counted(total, "correction")) }
                @for it in shown { (listed(cx, job, it)) }
                (components::pager(page, page * PAGE_SIZE < total, |page| format!("?page={page}")))
            }
        }
    };
    Ok(cx.job_page(job, "/errors", None, content))
}

/// How many corrections no run has had yet, with the button that applies them.
pub fn waiting(cx: &RequestContext, job: &Job, corrections: &[Correction]) -> Markup {
    let is_new = |it: &&Correction| job.last_night().is_none_or(|run| run.started < it.at);
    let count = corrections.iter().filter(is_new).count() as u64;
    html! {
        @if count > 0 {
            div.notice.live.spread {
                p.grow { "The next run applies " (counted(count, "new correction")) "." }
                (buttons::run_now(cx, job))
            }
        }
    }
}

/// `COUNTRY: CA in place of Canada`.
pub fn described(job: &Job, it: &Correction) -> Markup {
    let shown = |text: Option<&str>| html! { b { (components::value(text.filter(|text| !text.is_empty()))) } };
    html! {
        p {
            (it.column) ": " (shown(Some(&bydawn_core::shorten(&it.value, 300)))) " in place of "
            (shown(it.was.shown.as_deref()))
            @if it.key.is_none() { ", in every record" }
        }
        p.hint {
            "Corrected by " (it.by) ", " (words::moment(&job.info, it.at)) ": " (it.reason)
            @if let Some(run) = it.lapsed_by { " · Ended, since run " (run) " brought another value" }
        }
    }
}

fn listed(cx: &RequestContext, job: &Job, it: &Correction) -> Markup {
    html! {
        article.entry {
            div.spread {
                div.row {
                    h3 {
                        @match &it.key {
                            Some(key) => a href=(job.story_url(key)) { bdi.lines { (key) } },
                            None => "Every record",
                        }
                    }
                    @if !it.locale.is_empty() { span.tag { (it.locale) } }
                    @if it.lapsed_by.is_some() { span.badge.idle { "Ended" } }
                }
                @if cx.visitor.is_editor() {
                    (cx.form(&job.url("/corrections/remove"), html! { (hidden("id", it.id)) button.plain { "Remove" } }))
                }
            }
            (described(job, it))
        }
    }
}

fn upload_form(cx: &RequestContext, job: &Job) -> Markup {
    html! {
        form.stack method="post" action=(job.url("/corrections/upload")) enctype="multipart/form-data" {
            (hidden("token", &cx.visitor.token))
            p.soft {
                "Download " a href=(job.url("/errors.xlsx")) { "the list to mend" }
                ", and write the right values into the columns whose heading begins with “corrected”. "
                "Each value is checked, and either all are taken or none."
            }
            label { "File" input type="file" name="file" accept=".xlsx,.csv" required; }
            (reason_input(cx.params.field("reason").unwrap_or_default()))
            div { button.primary { "Check and save" } }
        }
    }
}

pub fn refused_file(cx: &RequestContext, job: &Job, why: &str) -> HttpResult {
    not_saved(cx, job, "Nothing was taken from the file", why, upload_form(cx, job))
}
