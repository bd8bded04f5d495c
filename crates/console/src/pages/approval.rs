//! A blocked deactivation: its keys, and then the button.

use bydawn_ledger::FindingKind;
use bydawn_report::counted;
use maud::{Markup, html};

use super::layout::{PageContext, hidden};
use super::{components, words};
use crate::http::HttpResult;
use crate::job::{Job, page_of};

const KEYS_A_PAGE: u64 = 300;

pub fn approval(cx: &PageContext<'_>, job: &Job) -> HttpResult<Markup> {
    let waiting = &[FindingKind::Absent];
    let total = job.count(&[FindingKind::Absent])?;
    let page = cx.request.page()?.min(total.div_ceil(KEYS_A_PAGE).max(1));
    let entries = page_of(&job.state.ledger, &job.open(waiting), KEYS_A_PAGE, page)?;
    let rows = counted(total, "record");
    Ok(cx.job_page(job, "/errors", None, html! {
        @if let Some(first) = entries.first() {
            section.card {
                h2.verdict.warn { "Deactivate " (rows) "?" }
                p { "They were missing from the feed of " (words::day(first.last_seen)) ", and are still active." }
                p.notice.warn { (words::capitalised(&first.message)) }
                p.soft { "If the feed was cut short, do nothing: this list clears when they are back in it." }
                ul.keys { @for it in &entries { li { a href=(job.story_url(&it.key)) { bdi { (it.key) } } } } }
                (components::pager(page, page * KEYS_A_PAGE < total, |page| format!("?page={page}")))
                div.row {
                    @if !cx.visitor.is_operator() {
                        span.soft { "Only an operator can approve this." }
                    } @else if job.is_busy() {
                        span.soft { "The job is running. Come back when it has ended." }
                    } @else {
                        (cx.form(&job.url("/approve"), html! {
                            (hidden("run", first.run)) button.danger { "Deactivate " (rows) }
                        }))
                    }
                    a.button href=(job.url("/errors.csv?list=blocked")) { "Download CSV" }
                }
            }
        } @else {
            (components::empty("Nothing awaits approval", "When too many records leave the feed at once, they wait here."))
        }
    }))
}
