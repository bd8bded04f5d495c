//! A blocked deactivation: its keys, and then the button.

use bydawn_engine::FindingKind;
use bydawn_report::counted;
use maud::{Markup, html};

use super::frame::hidden;
use super::{Visit, pieces, words};
use crate::http::Answer;
use crate::job::{Job, page_of};

const KEYS_A_PAGE: u64 = 300;

pub fn approval(visit: &Visit<'_>, job: &Job) -> Answer<Markup> {
    let (waiting, total) = (&[FindingKind::Absent], job.count(&[FindingKind::Absent])?);
    let page = visit.request.page()?.min(total.div_ceil(KEYS_A_PAGE).max(1));
    let (entries, rows) =
        (page_of(&job.state.ledger, &job.open(waiting), KEYS_A_PAGE, page)?, counted(total, "record"));
    Ok(visit.job_page(job, "/errors", None, html! {
        @if let Some(first) = entries.first() {
            section.card {
                h2.verdict.warn { "Deactivate " (rows) "?" }
                p { "They were missing from the feed of " (words::day(first.last_seen)) ", and are still active." }
                p.notice.warn { (words::capitalised(&first.message)) }
                p.soft { "If the feed was cut short, do nothing: this list clears when they are back in it." }
                ul.keys { @for it in &entries { li { a href=(job.story_url(&it.key)) { bdi { (it.key) } } } } }
                (pieces::pager(page, page * KEYS_A_PAGE < total, |page| format!("?page={page}")))
                div.row {
                    @if !visit.visitor.operates() {
                        span.soft { "Only an operator can approve this." }
                    } @else if job.is_busy() {
                        span.soft { "The job is running. Come back when it has ended." }
                    } @else {
                        (visit.form(&job.url("/approve"), html! {
                            (hidden("run", first.run)) button.danger { "Deactivate " (rows) }
                        }))
                    }
                    a.button href=(job.url("/errors.csv?list=blocked")) { "Download CSV" }
                }
            }
        } @else {
            (pieces::empty("Nothing awaits approval", "When too many records leave the feed at once, they wait here."))
        }
    }))
}
