//! A job's present status in a sentence, with the buttons that act on the job.

use bydawn_core::Result;
use bydawn_engine::Summary;
use bydawn_ledger::{FindingKind, Run, RunKind, Status};
use bydawn_report::{counted, grouped};
use maud::{Markup, html};

use super::layout::hidden;
use super::{components, words};
use crate::context::RequestContext;
use crate::job::Job;

pub struct JobStatus<'a> {
    job: &'a Job,
    pub tone: &'static str,
    pub verdict: String,
    errors: u64,
    refused: u64,
    blocked: u64,
    held: u64,
    unsent: u64,
}

impl<'a> JobStatus<'a> {
    pub fn of(job: &'a Job) -> Result<Self> {
        let refused = job.count(&[FindingKind::Failed])?;
        let blocked = job.count(&[FindingKind::Absent])?;
        let held = job.count(&[FindingKind::Abnormal])?;
        let errors = refused + job.count(&[FindingKind::Invalid])?;
        let unsent = job.state.ledger.unsent_messages()?.len() as u64;
        let mut status = Self { job, tone: "", verdict: String::new(), errors, refused, blocked, held, unsent };
        let (tone, verdict) = match job.last_night() {
            _ if job.live_run().is_some_and(|run| job.state.was_asked_to_stop(run)) => ("live", "Stopping"),
            _ if job.live_run().is_some() => ("live", "Running now"),
            _ if job.served.busy => ("live", "Busy"),
            _ if job.served.refusal.is_some() => ("bad", "Could not start"),
            None => ("idle", "Has not run yet"),
            _ if let Some(night) = job.overdue_night() => {
                ("bad", &*format!("The night of {} has not started", words::day(night)))
            }
            Some(run) if run.undo.is_some() => ("warn", "The last run was undone"),
            Some(run) if run.status == Status::Failed => ("bad", "Failed, so it is not up to date"),
            Some(run) if run.status != Status::Complete => ("warn", "Stopped before the end"),
            _ if blocked + held > 0 => ("warn", "Complete, but needs an approval"),
            _ if errors > 0 => ("warn", &*format!("Complete, with {} to mend", counted(errors, "record"))),
            _ if status.recent_summaries().any(|it| it.error.is_some() || !it.alerts.is_empty()) => {
                ("warn", "Complete, with an alert")
            }
            _ => ("good", "Complete, with nothing to mend"),
        };
        status.tone = tone;
        status.verdict = verdict.to_owned();
        Ok(status)
    }

    /// The summaries of the last night and of the latest run since. The alert of a blocked deactivation is left out,
    /// since that has a notice of its own, and so is that of the brake once a person has dealt with it.
    fn recent_summaries(&self) -> impl Iterator<Item = Summary> {
        let night = self.job.last_night();
        let since = self.job.runs.first().filter(|run| night.is_none_or(|night| night.id != run.id));
        let is_approved = since.is_some_and(|run| run.kind == RunKind::Approval);
        night.into_iter().chain(since).map(move |run| {
            let mut summary = Summary::brief("", run);
            summary.alerts.retain(|alert| alert.kind != "deactivation_blocked");
            summary.alerts.retain(|alert| alert.kind != "changes_blocked" || (self.held > 0 && !is_approved));
            summary
        })
    }

    pub fn notices(&self) -> Markup {
        html! {
            @if let Some(run) = self.job.live_run() { (progress(run)) }
            @if let Some(why) = &self.job.served.refusal { p.notice.bad.lines { (why) } }
            @for summary in self.recent_summaries() { (components::notices(&summary)) }
            @if self.unsent > 0 {
                p.notice.warn { (counted(self.unsent, "message")) " about this job could not be sent yet." }
            }
            @if self.held > 0 && !self.job.is_busy() {
                p.notice.warn {
                    @match self.job.runs.first().map_or(&[][..], |run| &run.notes.unapproved_fields) {
                        [] => { "The brake holds " (counted(self.held, "record")) ". " }
                        fields => {
                            "All but " (fields.join(", ")) " has been approved. That change still waits for "
                            (counted(self.held, "record")) ". "
                        }
                    }
                    a href=(self.job.url("/approve")) { "Review the changes" }
                }
            }
            @if self.blocked > 0 && !self.job.is_busy() {
                p.notice.warn {
                    (counted(self.blocked, "record")) " left the feed, which is too many to deactivate unasked. "
                    a href=(self.job.url("/approve")) { "Review them" }
                }
            }
        }
    }

    pub fn facts(&self) -> Markup {
        let job = self.job;
        let served = &self.job.served;
        let when = |time| words::moment(&job.info, time);
        html! {
            dl.facts {
                @if let Some(run) = job.last_night() {
                    div {
                        dt { "Latest night" }
                        dd { a href=(job.run_url(run.id)) { (words::day(run.night)) } }
                        dd.hint {
                            @if let Some(end) = run.ended { "Ended " (when(end)) } @else {
                                "Began " (when(run.started))
                            }
                        }
                    }
                    div {
                        dt { "Added or updated" }
                        dd { (grouped(run.counts.written())) }
                        dd.hint { "of " (grouped(run.counts.read)) " read" }
                    }
                    (components::fact("To mend", html! {
                        a href=(job.url("/errors")) { (counted(self.errors, "record")) }
                    }))
                }
                @match (served.deadline, served.next_start) {
                    (Some(time), _) => div {
                        dt { "Time left" } dd { (words::time_until(time)) } dd.hint { "Deadline " (when(time)) }
                    },
                    (_, Some(time)) => div {
                        dt { "Next start" } dd { "in " (words::time_until(time)) } dd.hint { (when(time)) }
                    },
                    _ => (components::fact("Next start", "Not scheduled")),
                }
            }
        }
    }

    pub fn buttons(&self, cx: &RequestContext) -> Markup {
        let job = self.job;
        html! {
            @if cx.visitor.is_operator() {
                div.row {
                    @if let Some(run) = job.live_run() {
                        (cx.form(&job.url("/stop"), html! { (hidden("run", run.id)) button.danger { "Stop" } }))
                    } @else if !job.is_busy() {
                        @if self.refused > 0 {
                            (cx.form(&job.url("/retry"), html! {
                                button { "Retry " (grouped(self.refused)) " refused" }
                            }))
                        }
                        (cx.form(&job.url("/run"), html! { button.primary { "Run now" } }))
                    }
                }
            }
        }
    }
}

pub fn progress(run: &Run) -> Markup {
    html! {
        label.progress {
            (grouped(run.counts.read))
            @if let Some(total) = run.total { " of " (grouped(total)) }
            " records done"
            progress value=[run.total.map(|_| run.counts.read)] max=[run.total] {}
        }
    }
}
