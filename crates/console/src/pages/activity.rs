//! The audit trail.

use maud::{Markup, html};

use super::{components, words};
use crate::context::RequestContext;
use crate::http::HttpResult;
use crate::job::Job;
use crate::queue::PAGE_SIZE;

pub fn activity(cx: &RequestContext, job: &Job) -> HttpResult<Markup> {
    let page = cx.params.page()?;
    let entries = job.state.ledger.audit_trail(PAGE_SIZE + 1, (page - 1) * PAGE_SIZE)?;
    Ok(cx.job_page(
        job,
        "/activity",
        None,
        html! {
            @if entries.is_empty() {
                (components::empty(
                    "No activity yet",
                    "Runs, approvals, notes, corrections and dismissals are listed here, each with who asked.",
                ))
            } @else {
                section.card {
                    table {
                        thead { tr { th { "When" } th { "Who" } th { "What" } } }
                        @for entry in entries.iter().take(PAGE_SIZE as usize) {
                            tr {
                                td { time datetime=(entry.at) title=(entry.at) { (words::moment(&job.info, entry.at)) } }
                                td.whole { (entry.by) }
                                td.lines {
                                    @if entry.action == "undo" { (words::code_spans(&entry.detail)) }
                                    @else { (entry.detail) }
                                }
                            }
                        }
                    }
                    (components::pager(page, entries.len() as u64 > PAGE_SIZE, |page| format!("?page={page}")))
                }
            }
        },
    ))
}
