//! The error queue, and the lists that are kept beside it.

use bydawn_job::JobInfo;
use bydawn_ledger::{Finding, FindingKind, FindingQuery};
use bydawn_report::{counted, grouped};
use maud::{Markup, html};

use super::layout::hidden;
use super::{components, words};
use crate::actions::remarks::{LONGEST_NOTE, LONGEST_OWNER};
use crate::context::RequestContext;
use crate::http::HttpResult;
use crate::job::{Job, page_of};
use crate::queue::{Filter, LISTS, PAGE_SIZE};

pub fn queue(cx: &RequestContext, job: &Job) -> HttpResult<Markup> {
    let filter = Filter::of(job, &cx.params)?;
    let page = cx.params.page()?;
    let ledger = &job.state.ledger;
    let query = filter.query();
    let groups = ledger.finding_groups(&FindingQuery { group: None, ..query.clone() })?;
    let total = ledger.count_findings(&query)?;
    let page = page.min(total.div_ceil(PAGE_SIZE).max(1));
    let entries = if total == 0 { Vec::new() } else { page_of(ledger, &query, PAGE_SIZE, page)? };
    let owners = ledger.owners(query.destination)?;
    let can_be_approved = groups.iter().any(|group| matches!(group.kind, FindingKind::Absent | FindingKind::Abnormal));
    let is_narrowed = ["q", "owner", "escalated", "code"].iter().any(|name| filter.get(name).is_some());
    let everything = filter.with(&["q", "owner", "escalated", "code", "field"].map(|name| (name, "")));
    Ok(cx.job_page(job, "/errors", None, html! {
        nav.row aria-label="Lists" {
            @for list in &LISTS {
                a.chip href={ "?list=" (list.name) } aria-current=[(list.name == filter.list.name).then_some("true")] {
                    (list.title)
                }
            }
        }
        @if total > 0 { p.soft { (filter.list.meaning) } }
        @if let Some(run) = filter.run {
            p.notice.idle {
                "This is what run " (run) " found. " a href=(filter.with(&[("run", "")])) { "See what is open now" }
            }
        }
        @if total > 0 || is_narrowed { (search(&filter, &owners)) }
        @if total > 0 {
            div.queue {
                nav.card aria-label="Types" {
                    h2 { "By type" }
                    (components::groups(
                        &groups, query.group, |it| Some(filter.with(&[("code", &it.code), ("field", &it.field)])),
                    ))
                    @if query.group.is_some() {
                        a href=(filter.with(&[("code", ""), ("field", "")])) { "Show all types" }
                    }
                }
                section.card {
                    div.spread {
                        h2 { (counted(total, "record")) }
                        div.row {
                            @if can_be_approved {
                                a.button href=(job.url("/approve")) { "Review and approve" }
                            }
                            a.button href={ (job.url("/errors.csv")) (filter.with(&[])) } { "Download CSV" }
                        }
                    }
                    @for it in &entries {
                        (entry(
                            &job.info, it, Some(job.story_url(&it.key)), remark_form(cx, job, it, &filter, page),
                        ))
                    }
                    datalist #owners { @for owner in &owners { option value=(owner) {} } }
                    (components::pager(page, page * PAGE_SIZE < total, |page| filter.with(&[("page", page)])))
                }
            }
        } @else if is_narrowed {
            div.card.empty {
                h2 { "Nothing on this list matches" }
                p.row {
                    a.button href=(everything) { "Show the whole list" }
                    @if let Some(key) = filter.get("q") { a.button href=(job.story_url(key)) { "Look up “" (key) "”" } }
                }
            }
        } @else {
            (components::empty("Nothing here", if job.runs.is_empty() { "This job has not run yet." } else {
                "No record is on this list."
            }))
        }
    }))
}

/// Hidden inputs that carry these filters through a form.
fn carried(filter: &Filter, names: &[&str]) -> Markup {
    html! { @for name in names { @if let Some(value) = filter.get(name) { (hidden(name, value)) } } }
}

fn search(filter: &Filter, owners: &[String]) -> Markup {
    html! {
        form.row role="search" {
            (carried(filter, &["list", "run"]))
            input.grow type="search" name="q" value=[filter.get("q")]
                placeholder="A key, or part of one" aria-label="Key";
            @if !owners.is_empty() {
                select name="owner" aria-label="Owned by" {
                    option value="" { "Any owner" }
                    @for owner in owners {
                        option value=(owner) selected[filter.get("owner") == Some(owner)] { (owner) }
                    }
                }
            }
            @if filter.list.name == "errors" {
                label.check {
                    input type="checkbox" name="escalated"
                        value="1" checked[filter.get("escalated").is_some()]; "Escalated only"
                }
            }
            button.primary { "Search" }
        }
    }
}

/// One finding. `more` follows its excerpt.
pub fn entry(job: &JobInfo, it: &Finding, link: Option<String>, more: Markup) -> Markup {
    let remark = it.remark.as_ref();
    html! {
        article.entry id={ "entry-" (it.entry()) } {
            div.row {
                h3 { @if it.key.is_empty() { "No key" } @else { a href=[link] { bdi { (it.key) } } } }
                @if !it.label.is_empty() { bdi { (it.label) } }
                @if !it.locale.is_empty() { span.tag { (it.locale) } }
                span.tag { (words::problem(&it.code, &it.field)) }
                @if it.is_escalated(job.alerts.escalation_night()) { span.badge.bad { "Escalated" } }
                @if let Some(remark) = remark.filter(|it| !it.owner.is_empty()) {
                    span.badge.live { "Owner: " (remark.owner) }
                }
            }
            p.lines { (it.message) }
            p.hint {
                @if it.nights > 1 { (grouped(it.nights.into())) " nights running, since " } @else { "Since " }
                (words::day(it.first_seen))
                @if !it.position.is_empty() { " · " (it.position) }
            }
            @if let Some(remark) = remark.filter(|it| !it.note.is_empty()) {
                blockquote { p.lines { (remark.note) } p.hint { (remark.by) ", " (words::moment(job, remark.at)) } }
            }
            div.folds {
                @if !it.excerpt.is_empty() { details { summary { "The record" } pre { (it.excerpt) } } }
                (more)
            }
        }
    }
}

fn remark_form(cx: &RequestContext, job: &Job, it: &Finding, filter: &Filter, page: u64) -> Markup {
    let remark = it.remark.clone().unwrap_or_default();
    html! {
        details {
            summary { "Note and owner" }
            (cx.form(&job.url("/note"), html! {
                (carried(filter, &["list", "run", "q", "owner", "escalated", "code", "field"]))
                (hidden("page", page)) (hidden("found_by", it.run)) (hidden("entry", it.entry()))
                div.stack {
                    label {
                        "Owner" input name="assignee" value=(remark.owner) maxlength=(LONGEST_OWNER) list="owners";
                    }
                    label { "Note" textarea name="note" rows="2" maxlength=(LONGEST_NOTE) { (remark.note) } }
                    div { button.primary { "Save" } }
                }
            }))
        }
    }
}
