//! What waits for a person: the changes that the brake holds, a blocked deactivation, and then the buttons.

use bydawn_engine::AwaitingApproval;
use bydawn_ledger::FindingKind;
use bydawn_report::{approval_in_words, counted};
use maud::{Markup, html};

use super::layout::hidden;
use super::{changes, components, words};
use crate::context::RequestContext;
use crate::http::HttpResult;
use crate::job::{Job, page_of};

const KEYS_A_PAGE: u64 = 300;

pub fn approval(cx: &RequestContext, job: &Job) -> HttpResult<Markup> {
    let content = match job.awaiting_approval()? {
        Some(waiting) => html! {
            section.card {
                h2.verdict.warn { (approval_in_words(&waiting, &[], "record")) "?" }
                @if waiting.held_records > 0 { (held_changes(job, &waiting)) }
                (blocked_rows(cx, job, waiting.blocked_rows)?)
                (buttons(cx, job, &waiting))
            }
        },
        None => components::empty(
            "Nothing awaits approval",
            "When a night would change too much, or too many records leave the feed at once, they wait here.",
        ),
    };
    Ok(cx.job_page(job, "/errors", None, content))
}

fn held_changes(job: &Job, waiting: &AwaitingApproval) -> Markup {
    html! {
        p {
            "The feed of " (words::day(waiting.night)) " was unlike a normal night, so "
            a href=(job.url("/errors?list=held")) { (counted(waiting.held_records, "record")) }
            " did not go out. All others did."
        }
        @for hold in &waiting.holds {
            p.notice.warn { (words::with_code(&hold.to_string())) }
            (changes::samples(hold, |key| Some(job.story_url(key))))
        }
        p.soft { "If the feed is wrong, do nothing here: these clear when a run gets the right values." }
    }
}

fn blocked_rows(cx: &RequestContext, job: &Job, total: u64) -> HttpResult<Markup> {
    let page = cx.params.page()?.min(total.div_ceil(KEYS_A_PAGE).max(1));
    let entries = page_of(&job.state.ledger, &job.open(&[FindingKind::Absent]), KEYS_A_PAGE, page)?;
    Ok(html! {
        @if let Some(first) = entries.first() {
            p { "These were missing from the feed of " (words::day(first.last_seen)) ", and are still active." }
            p.notice.warn { (words::with_code(&first.message)) }
            p.soft { "If the feed was cut short, do nothing: this list clears when they are back in it." }
            ul.keys { @for it in &entries { li { a href=(job.story_url(&it.key)) { bdi { (it.key) } } } } }
            (components::pager(page, page * KEYS_A_PAGE < total, |page| format!("?page={page}")))
        }
    })
}

fn buttons(cx: &RequestContext, job: &Job, waiting: &AwaitingApproval) -> Markup {
    let approve = |except: &[&str], button: Markup| {
        let fields = html! { @for (n, field) in except.iter().enumerate() { (hidden(&format!("except{n}"), field)) } };
        cx.form(
            &job.url("/approve"),
            html! { (hidden("run", waiting.run)) (hidden("seen", job.version())) (fields) (button) },
        )
    };
    let fields = waiting.fields();
    let list = if waiting.held_records > 0 { "held" } else { "blocked" };
    html! {
        div.row {
            @if !cx.visitor.is_operator() {
                span.soft { "Only an operator can approve this." }
            } @else if job.is_busy() {
                span.soft { "The job is running. Come back when it has ended." }
            } @else {
                (approve(&[], html! {
                    button.danger { (approval_in_words(waiting, &[], "record")) }
                }))
                @for field in &fields { (approve(&[field], html! { button { "Approve all but " (field) } })) }
                @if fields.len() > 1 { (approve(&fields, html! { button { "Approve all but these fields" } })) }
            }
            (components::downloads(&job.url("/errors"), &format!("?list={list}")))
        }
    }
}
