//! One job: how it stands, and its recent nights.

use bydawn_report::{duration, grouped};
use maud::{Markup, html};

use super::frame::pace;
use super::standing::Standing;
use super::{Visit, charts, pieces, words};
use crate::http::Answer;
use crate::job::Job;

pub fn job(visit: &Visit<'_>, job: &Job) -> Answer<Markup> {
    let standing = Standing::of(job)?;
    Ok(visit.job_page(job, "", pace(job.is_busy()), html! {
        section.card {
            div.spread { h2.verdict.(standing.tone) { (standing.verdict) } (standing.buttons(visit)) }
            (standing.notices())
            (standing.facts())
        }
        @if let Some(run) = job.last_night() {
            @if run.counts.read > 0 { (pieces::outcomes("Where the records went", &run.counts)) }
            (charts::trends(&job.runs))
            (history(job))
        } @else {
            (pieces::empty(
                "No runs yet", "Each run appears here, whoever starts it. Preview shows what the first one would do.",
            ))
        }
    }))
}

fn history(job: &Job) -> Markup {
    html! {
        section.card {
            h2 { "Recent runs" }
            table {
                thead { tr {
                    th { "Night" } th { "Outcome" } th.wide { "Run" } th.wide { "Began" }
                    th.number.wide { "Read" } th.number.wide { "Written" } th.number.wide { "Time" }
                } }
                @for run in &job.runs {
                    tr {
                        td.whole { a href=(job.run_url(run.id)) { (words::day(run.night)) } }
                        td { (pieces::badge(run)) }
                        td.wide { (run.id) " · " (words::kind(run)) }
                        td.wide { (words::moment(&job.info, run.started)) }
                        td.number.wide { (grouped(run.counts.read)) }
                        td.number.wide { (grouped(run.counts.written())) }
                        td.number.wide { (duration(run.effort.seconds)) }
                    }
                }
            }
        }
    }
}
