//! The error queue, and the lists that are kept beside it.

use bydawn_core::mapper::same_locale;
use bydawn_ledger::{Correction, Finding, FindingKind, FindingQuery, KeyMatch, Standing};
use bydawn_report::{counted, grouped};
use maud::{Markup, html};

use super::entry::{EntryControls, entry};
use super::entry_forms::entry_forms;
use super::layout::hidden;
use super::{buttons, components, corrections};
use crate::actions::LONGEST_OWNER;
use crate::context::RequestContext;
use crate::http::HttpResult;
use crate::job::{Job, page_of};
use crate::queue::{Filter, LISTS, PAGE_SIZE};

/// How many keys a search looks at on the other lists and among the mended ones.
const MOST_MATCHES: usize = 100;
const NARROWING: [&str; 5] = ["q", "owner", "escalated", "code", "field"];

pub fn queue(cx: &RequestContext, job: &Job) -> HttpResult<Markup> {
    let filter = Filter::of(job, &cx.params)?;
    let ledger = &job.state.ledger;
    let query = filter.query();
    let groups = ledger.finding_groups(&FindingQuery { group: None, ..query.clone() })?;
    let total = ledger.count_findings(&query)?;
    let page = cx.params.page()?.min(total.div_ceil(PAGE_SIZE).max(1));
    let entries = if total == 0 { Vec::new() } else { page_of(ledger, &query, PAGE_SIZE, page)? };
    let owners = ledger.owners(query.destination)?;
    let is_to_mend = filter.list.name == "errors" && filter.run.is_none();
    let corrections = if is_to_mend { ledger.corrections()? } else { Vec::new() };
    let refused = if is_to_mend { job.count(&[FindingKind::Failed])? } else { 0 };
    let matches = filter.get("q").map(|text| ledger.search_keys(query.destination, text, MOST_MATCHES)).transpose()?;
    let can_be_approved = groups.iter().any(|group| matches!(group.kind, FindingKind::Absent | FindingKind::Abnormal));
    let is_narrowed = NARROWING.iter().any(|name| filter.get(name).is_some());
    let message = cx.console.messages.take(&cx.visitor, job.name());
    let told_entry = message.as_ref().and_then(|it| it.entry).filter(|id| entries.iter().any(|it| it.entry() == *id));
    let message = html! { @if let Some(message) = &message { (components::message(message)) } };
    let place = html! { @for (name, value) in filter.values() { (hidden(name, value)) } (hidden("page", page)) };
    let controls = |it: &Finding| EntryControls {
        checkbox: html! {
            input type="checkbox" name="ticked" value={ (it.run) "." (it.entry()) } form="assign"
                aria-label={ "Tick " (it.key) };
        },
        link: Some(job.story_url(&it.key)),
        notices: html! {
            @for correction in corrections.iter().filter(|correction| is_for(correction, it)) {
                div.notice.live { (corrections::described(job, correction)) }
            }
            @if told_entry == Some(it.entry()) { (message) }
        },
        forms: entry_forms(cx, job, it, &place),
    };
    let content = html! {
        (components::lists(job, filter.list.name))
        @if total > 0 { p.soft { (filter.list.meaning) } }
        @if told_entry.is_none() { (message) }
        (corrections::waiting(cx, job, &corrections))
        @if let Some(run) = filter.run {
            p.notice.idle {
                "This is what run " (run) " found. " a href=(filter.with(&[("run", "")])) { "See what is open now" }
            }
        }
        @if total > 0 || is_narrowed { (search(&filter, &owners)) }
        (found_elsewhere(job, &filter, &matches.unwrap_or_default()))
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
                            @if can_be_approved { a.button href=(job.url("/approve")) { "Review and approve" } }
                            (buttons::retry(cx, job, refused))
                            (components::downloads(&job.url("/errors"), &filter.with(&[])))
                        }
                    }
                    (assignment_form(cx, job, &place, total))
                    @for it in &entries { (entry(&job.info, it, controls(it))) }
                    datalist #owners { @for owner in &owners { option value=(owner) {} } }
                    (components::pager(page, page * PAGE_SIZE < total, |page| filter.with(&[("page", page)])))
                }
            }
        } @else if is_narrowed {
            (no_match(job, &filter, !groups.is_empty()))
        } @else if job.runs.is_empty() {
            (components::empty("Nothing here", "This job has not run yet."))
        } @else {
            (components::empty("Nothing here", "No record is on this list."))
        }
    };
    Ok(cx.job_page(job, "/errors", None, content))
}

/// Whether a correction stands in for one of the entry's values.
fn is_for(correction: &Correction, entry: &Finding) -> bool {
    let has_value = || entry.faults.iter().any(|it| it.column == correction.column && it.value == correction.was.shown);
    let is_own = |key: &String| *key == entry.key && same_locale(&correction.locale, &entry.locale);
    correction.lapsed_by.is_none() && correction.key.as_ref().map_or_else(has_value, is_own)
}

fn search(filter: &Filter, owners: &[String]) -> Markup {
    html! {
        form.row role="search" {
            @for name in ["list", "run", "code", "field"] {
                @if let Some(value) = filter.get(name) { (hidden(name, value)) }
            }
            input.grow type="search" name="q" value=[filter.get("q")]
                placeholder="A key or a name, or part of one" aria-label="Key or name";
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

/// The keys that a search has found on the other lists, and among those that have been mended.
fn found_elsewhere(job: &Job, filter: &Filter, matches: &[KeyMatch]) -> Markup {
    let list_of = |it: &KeyMatch| match it.standing {
        Standing::Open(kind) => LISTS.iter().find(|list| list.kinds.contains(&kind)),
        Standing::Dismissed => LISTS.iter().find(|list| list.is_of_dismissed),
        Standing::Mended => None,
    };
    let is_elsewhere = |it: &&KeyMatch| list_of(it).is_none_or(|list| list.name != filter.list.name);
    let elsewhere: Vec<_> = matches.iter().filter(is_elsewhere).collect();
    html! {
        @if !elsewhere.is_empty() {
            section.card {
                h2 { "Found outside this list" }
                ul.matches {
                    @for it in elsewhere {
                        li {
                            a href=(job.story_url(&it.key)) { bdi.lines { (it.key) } } " " bdi { (it.label) } " "
                            span.tag { (list_of(it).map_or("Mended", |list| list.title)) }
                        }
                    }
                }
                @if matches.len() == MOST_MATCHES { p.hint { "There may be more. Type more of the key to see them." } }
            }
        }
    }
}

fn no_match(job: &Job, filter: &Filter, has_other_types: bool) -> Markup {
    html! {
        div.card.empty {
            h2 { "Nothing " (if has_other_types { "of this type" } else { "on this list" }) " matches" }
            p.row {
                @if has_other_types {
                    a.button href=(filter.with(&[("code", ""), ("field", "")])) { "Search all types" }
                }
                a.button href=(filter.with(&NARROWING.map(|name| (name, "")))) { "Show the whole list" }
                @if let Some(key) = filter.get("q") { a.button href=(job.story_url(key)) { "Look up “" (key) "”" } }
            }
        }
    }
}

/// The entries' checkboxes belong to it.
fn assignment_form(cx: &RequestContext, job: &Job, place: &Markup, total: u64) -> Markup {
    html! {
        form.row #assign method="post" action=(job.url("/assign")) {
            (hidden("token", &cx.visitor.token)) (place)
            input.grow name="assignee" placeholder="Assign to" aria-label="Assign to" maxlength=(LONGEST_OWNER)
                list="owners" required;
            button { "Assign ticked" }
            @if total > 1 { button name="all" value="1" { "Assign all " (grouped(total)) } }
        }
    }
}
