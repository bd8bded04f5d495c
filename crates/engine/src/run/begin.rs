//! Which run a task is: a new one, or the night's unfinished one.

use bydawn_core::{Error, Result};
use bydawn_ledger::{Destination, Id, Run, RunKind, RunNotes, State, Status};
use jiff::Timestamp;

use super::watermark::plan_read;
use crate::approval::AwaitingApproval;
use crate::job::Job;
use crate::options::{Options, Task};

/// Takes up the night's unfinished run if `may_resume` and there is one, and else makes a new run. Stores nothing.
pub(super) fn begin(
    job: &Job,
    state: &State,
    destination: &Destination,
    task: &Task,
    options: &Options,
    may_resume: bool,
) -> Result<Run> {
    let ledger = &state.ledger;
    let kind = check(state, destination, task, options)?;
    // A correction may concern a record before the checkpoint, so a night starts anew after one, as after an edit of the job.
    let overrides = ledger.overrides_digest()?;
    let fingerprint = |job, source: &str| fingerprint(job, &format!("{source}{overrides}"));
    let fingerprint = match task {
        Task::Fetch(source) if kind == RunKind::Night => fingerprint(job, &source.describe()),
        Task::Replay(run) if kind == RunKind::Night => fingerprint(job, &format!("run {run}")),
        _ => String::new(),
    };
    let latest = ledger.latest_run()?;
    let next_id = latest.as_ref().map_or(0, |run| run.id) + 1;
    let unfinished = latest.filter(|run| {
        let is_same_work = run.destination == destination.id && run.night == options.night;
        may_resume
            && is_same_work
            && !fingerprint.is_empty()
            && run.notes.fingerprint == fingerprint
            && run.status != Status::Complete
            && run.undo.is_none()
            && (run.notes.force || !options.force)
            && !(options.full && run.is_incremental())
            && options.accept_changes.iter().all(|field| run.notes.accepted_changes.contains(field))
    });
    let mut run = match unfinished {
        Some(run) => run,
        None => {
            let previous = ledger.runs(destination.id, u64::MAX, 1)?.pop();
            let night_number = previous.map_or(1, |it| it.night_number.max(1) + u64::from(options.night > it.night));
            let complete =
                ledger.find_run(destination.id, |run| run.is_complete_night() && run.night < options.night)?;
            let unfinished_nights =
                night_number.saturating_sub(complete.map_or(0, |it| it.night_number.max(1)) + 1) as u32;
            let force = options.force || !options.keys.is_empty();
            let mut run = Run {
                id: next_id,
                destination: destination.id,
                destination_name: job.target.identity(),
                night: options.night,
                night_number,
                kind,
                started: Timestamp::now(),
                notes: RunNotes {
                    fingerprint,
                    force,
                    unfinished_nights,
                    keys: options.keys.clone(),
                    accepted_changes: options.accept_changes.clone(),
                    unapproved_fields: if let Task::Approve { except } = task { except.clone() } else { Vec::new() },
                    ..RunNotes::default()
                },
                ..Run::default()
            };
            run.notes.incremental = plan_read(job, ledger, &run, task, options)?;
            run
        }
    };
    run.notes.interrupted_items = 0;
    run.job_file = state.job_file();
    run.uncount_past_checkpoint();
    options.notices.iter().for_each(|notice| run.notice(notice.clone()));
    run.attempts += 1;
    run.scheduled |= options.scheduled;
    Ok(Run {
        status: Status::Running,
        ended: None,
        error: None,
        stop_cause: None,
        waiting: None,
        alerts: options.alerts.clone(),
        ..run
    })
}

/// Another release may read or order records otherwise, so it does not resume this one's runs.
fn fingerprint(job: &Job, source: &str) -> String {
    Id::of(format!("{} format 2 {} {source}", env!("CARGO_PKG_VERSION"), job.fingerprint)).to_string()
}

/// Refuses what cannot be done, before anything is touched.
fn check(state: &State, destination: &Destination, task: &Task, options: &Options) -> Result<RunKind> {
    let ledger = &state.ledger;
    if let Some(latest) = ledger.find_run(destination.id, Run::is_complete_night)?
        && latest.night > options.night
        && !options.rewind
        && !matches!(task, Task::Approve { .. } | Task::Repair | Task::Accept)
    {
        let message = format!("{} is before {}, the latest complete night", options.night, latest.night);
        return Err(Error::usage(message).with_hint("To take the target back to that night, add --rewind"));
    }
    let whole_unless_keys = if options.keys.is_empty() { RunKind::Night } else { RunKind::Partial };
    match task {
        Task::Fetch(_) => Ok(whole_unless_keys),
        Task::OnlyFailed => Ok(RunKind::Partial),
        Task::Repair => Ok(RunKind::Repair),
        Task::Accept => Ok(RunKind::Acceptance),
        Task::Approve { except } => {
            AwaitingApproval::require(ledger, destination.id)?.check_exceptions(except)?;
            Ok(RunKind::Approval)
        }
        Task::Replay(id) => {
            let run = ledger.run(*id)?.ok_or_else(|| Error::usage(format!("there is no run {id}")))?;
            let parts: Vec<_> = ledger.parts(*id)?.into_iter().filter(|part| part.stored_as.is_some()).collect();
            if parts.is_empty() || !state.parts.has_all(&parts)? {
                return Err(Error::usage(format!(
                    "run {id} has no retained parts: it fetched none, or they were pruned"
                )));
            }
            Ok(if run.notes.fetched_all { whole_unless_keys } else { RunKind::Partial })
        }
    }
}
