//! The order of an attempt's work.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bydawn_core::source::{Earlier, Taken};
use bydawn_core::{Error, ErrorKind, Result, shorten};
use crossbeam_channel::{Receiver, RecvTimeoutError};

use crate::attempt::Attempt;
use crate::carried;
use crate::id::KeyRule;
use crate::job::Feed;
use crate::known::{Known, WriteId};
use crate::ledger::finding::{FindingKind, QueueChanges};
use crate::ledger::run::{PartRecord, PartStatus, Run};
use crate::options::Task;
use crate::pipeline::courier::Courier;
use crate::pipeline::queue::OpenQueue;
use crate::pipeline::shelf::{Shelf, Shelved};
use crate::pipeline::sweep::Absence;
use crate::pipeline::{Pipeline, fetch};
use crate::route::Projection;

/// Shared with the thread that fetches, which is left behind if it hangs in a call.
pub(crate) type SharedTask = Arc<Mutex<Task>>;

fn lock(task: &SharedTask) -> MutexGuard<'_, Task> {
    task.lock().unwrap_or_else(PoisonError::into_inner)
}

fn start_over(why: &str) -> Error {
    Error::new(ErrorKind::StartOver, why)
}

/// Does the task. Alerts about the whole run, and its status, are left to the caller.
pub(crate) fn work(attempt: &Arc<Attempt>, task: &SharedTask) -> Result<()> {
    let waiting: &[_] = match &*lock(task) {
        Task::OnlyFailed => &[FindingKind::Failed],
        Task::Fetch(_) | Task::Replay(_) if attempt.job.item.feed == Feed::Changes && attempt.reads_whole_feed() => {
            &[FindingKind::Failed, FindingKind::Held, FindingKind::Pending]
        }
        _ => &[],
    };
    let pipeline = connect(attempt, waiting)?;
    let approve = matches!(*lock(task), Task::Approve);
    let repair = matches!(*lock(task), Task::Repair);
    if approve {
        pipeline.sweep(&Absence::Approved)?;
        attempt.journal.commit(&[], &closing(&[FindingKind::Absent]), |_| {})
    } else if repair {
        crate::verify::repair(&pipeline)
    } else {
        sync(attempt, &pipeline, task)
    }
}

fn closing(closed_kinds: &'static [FindingKind]) -> QueueChanges {
    QueueChanges { closed_kinds, ..QueueChanges::default() }
}

/// Reaches the target, and brings what the ledger knows of it up to date.
fn connect<'a>(attempt: &'a Attempt, waiting: &[FindingKind]) -> Result<Pipeline<'a>> {
    let Attempt { job, target_cx: cx, past, present, .. } = attempt;
    let (run, scratch) = (attempt.journal.run().clone(), present.scratch());
    let bydawn_core::target::Schema { writes: facts, pace } = job.target_retry.run(cx, || job.target.inspect(cx))?;
    let key_rule = KeyRule::of(&facts);
    let mut destination = attempt.destination.clone();
    let courier = Courier::new(attempt, &destination, pace)?;
    courier.collect_leftovers()?;

    let mut known = Known::load(&past.ledger, &destination, key_rule.clone(), run.id, &scratch)?;
    let mut vanished = false;
    for ((name, facts), route) in job.layout().names.into_iter().zip(&facts).zip(&job.routes) {
        if facts.vacant && known.totals(WriteId::of(&name)).landed > 0 && run.kind != crate::RunKind::Repair {
            log::warn!("`{}` is gone or empty, so everything is sent to it again", route.write.to);
            destination.forgotten.insert(name, courier.last_delivery());
            vanished = true;
        }
    }
    if vanished {
        // Both are stored before the table is made again: after that, nothing would tell that it had been lost.
        if run.counts.read > 0 {
            attempt.journal.update(|run| run.progress.fingerprint.clear())?;
        }
        present.ledger.save_destination(&destination)?;
        if run.counts.read > 0 {
            return Err(start_over("a table vanished after part of the feed was delivered"));
        }
        known = Known::load(&past.ledger, &destination, key_rule.clone(), run.id, &scratch)?;
    }
    Ok(Pipeline {
        attempt,
        job,
        run: run.id,
        night: run.night.into(),
        force: run.progress.force,
        // A rerun of chosen keys reads all of their rows, as a night does.
        builds_on_earlier_nights: job.item.feed == Feed::Changes
            || (!attempt.reads_whole_feed() && attempt.options.keys.is_empty()),
        facts,
        key_rule,
        projections: Projection::all(job),
        known,
        queue: OpenQueue::load(job, &past.ledger, &run, waiting, &scratch)?,
        courier,
        shelf: Shelf::default(),
        sorted_for_speed: false.into(),
    })
}

fn sync<'a>(attempt: &Arc<Attempt>, pipeline: &'a Pipeline<'a>, task: &SharedTask) -> Result<()> {
    let Attempt { job, target_cx: cx, past, journal, options, .. } = &**attempt;
    let is_full_list = attempt.reads_whole_feed() && job.item.feed == Feed::Full;
    let last_night = past.ledger.find_run(attempt.destination.id, Run::is_complete_night)?;
    let usual_fields = last_night.map(|run| run.progress.usual_fields).unwrap_or_default();
    let expected: Vec<_> =
        usual_fields.iter().filter(|field| !options.accept_missing.contains(field)).cloned().collect();

    let arriving = own_parts(attempt, task)?;
    job.target_retry.run(cx, || pipeline.courier.pool.prepare(cx))?;
    if attempt.reads_whole_feed() {
        // Tonight's feed may list them again, so an approval of the old list would be unsafe.
        journal.commit(&[], &closing(&[FindingKind::Absent]), |_| {})?;
    }
    let own = std::iter::from_fn(|| next_part(attempt, &arriving).transpose());
    let own = own.map(|part| part.map(|part| Shelved { run: pipeline.run, part, only: None }));
    let carried = carried::parts(attempt, carried::list(attempt, &pipeline.queue)?);
    let (reading, mut selection) = pipeline.sync(own.chain(carried), &expected)?;

    journal.update(|run| {
        (run.warnings, run.progress.usual_fields) = (reading.warnings, reading.usual_fields.unwrap_or(usual_fields));
        if reading.stale {
            run.alert("stale_source", "no new file came in time, so the last one was synced again");
        }
        if !selection.unmet_keys.is_empty() {
            let keys = shorten(&selection.unmet_keys.join(", "), 1000).into_owned();
            run.alert("key_not_found", format!("the feed has no record for these keys: {keys}"));
        }
        if let Some(why) = &reading.withheld {
            run.alert("invalid_rate", why);
        }
    })?;
    if let Some(why) = reading.withheld {
        let error =
            Error::lasting(format!("{why}, so nothing was written")).with_hint("See the errors, and mend the feed");
        attempt.reject_feed();
        return Err(error);
    }
    if is_full_list && job.routes.iter().any(|route| route.sweep.is_some()) {
        let doubt = match reading.doubtful_keys {
            0 if reading.total_moved => Some("the source's stated total moved during the read".to_owned()),
            0 if selection.key_on_two_pages => {
                Some("a key came on two pages, so the pages may have shifted".to_owned())
            }
            0 => None,
            count => Some(format!("the key of {count} of the records could not be read")),
        };
        selection.seen.settle()?;
        if let Some(why) = pipeline.sweep(&Absence::Unlisted { seen: &selection.seen, doubt })? {
            journal.update(|run| run.alert("deactivation_blocked", format!("nothing was deactivated: {why}")))?;
        }
        crate::fail::point("deactivated");
    }
    if is_full_list { journal.commit(&[], &closing(FindingKind::ALL), |_| {}) } else { Ok(()) }
}

/// `None` ends the feed. A queue that closes without it has lost its sender.
type Arriving = Receiver<Result<Option<PartRecord>>>;

fn next_part(attempt: &Attempt, arriving: &Arriving) -> Result<Option<PartRecord>> {
    loop {
        attempt.source_cx.stop.check()?;
        match arriving.recv_timeout(Duration::from_millis(50)) {
            Ok(part) => return part,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Err(Error::lasting("fetching ended unexpectedly")),
        }
    }
}

/// The run's own parts: those that it has already, and then those that a thread goes on to fetch.
fn own_parts(attempt: &Arc<Attempt>, task: &SharedTask) -> Result<Arriving> {
    let Attempt { source_cx: cx, past, present, journal, .. } = &**attempt;
    let run = journal.run().clone();
    let parts_of = |state: &crate::State, run| -> Result<Vec<PartRecord>> {
        Ok(state.ledger.parts(run)?.into_iter().filter(|part| part.status != PartStatus::Failed).collect())
    };
    let mut parts = parts_of(present, run.id)?;
    let mut more_to_fetch = false;
    let before_tonight = |it: &Run| attempt.options.scheduled && it.is_complete_night() && it.night < run.night;
    let last_night = past.ledger.find_run(run.destination, before_tonight)?;
    let last_night = last_night.map(|run| parts_of(past, run.id)).transpose()?.unwrap_or_default();
    let last_night: Vec<_> = last_night.into_iter().map(|record| record.part).collect();
    let takes_once = attempt.job.item.feed == Feed::Changes && attempt.reads_whole_feed() && !run.progress.force;
    let runs = if takes_once { past.ledger.runs(run.destination, run.id, u64::MAX)? } else { Vec::new() };
    let mut files = std::collections::BTreeMap::new();
    for it in runs.iter().rev().filter(|it| it.kind == crate::RunKind::Night && it.undo.is_none()) {
        if !it.progress.rejected {
            files.extend(parts_of(past, it.id)?.into_iter().map(|record| (record.part.name.clone(), record.part)));
        }
    }
    let files: Vec<_> = files.into_values().collect();
    let changes = takes_once.then(|| Taken {
        complete_night: runs.iter().find(|it| it.is_complete_night()).map(|it| it.night),
        first_night: runs.last().map_or(run.night, |it| it.night),
        files: &files,
    });
    let earlier = Earlier { last_night: &last_night, changes };
    match &mut *lock(task) {
        Task::Fetch(_) if parts.is_empty() && run.progress.fetched_all => {
            return Err(start_over("the feed was empty, and may not be now"));
        }
        Task::Fetch(source) if parts.is_empty() => {
            attempt.stages.fetch.time(|| source.retry().run(cx, || source.start(cx, earlier)))?;
            more_to_fetch = true;
        }
        Task::Fetch(source) => {
            if !present.parts.has_all(&parts)? {
                return Err(start_over("a retained part is gone"));
            }
            let fetched: Vec<_> = parts.iter().map(|record| record.part.clone()).collect();
            if !source.retry().run(cx, || source.resume(cx, earlier, &fetched))? {
                return Err(start_over("the feed has changed since it was fetched"));
            }
            log::info!("resuming run {} after {} records", run.id, run.counts.read);
            more_to_fetch = !run.progress.fetched_all;
        }
        Task::Replay(earlier) if parts.is_empty() => {
            parts = parts_of(past, *earlier)?;
            parts.iter_mut().for_each(|it| (it.status, it.part.stale) = (PartStatus::Fetched, false));
            journal.commit(&parts, &QueueChanges::default(), |run| {
                run.progress.fetched_all = attempt.reads_whole_feed()
            })?;
        }
        _ => {}
    }
    // Parts wait on disk, so the source need never wait for the target. A send fails only when the reader has gone.
    let (out, arriving) = crossbeam_channel::unbounded();
    let fetched = parts.len() as u32;
    parts.into_iter().for_each(|part| drop(out.send(Ok(Some(part)))));
    if more_to_fetch {
        let (attempt, task) = (attempt.clone(), task.clone());
        std::thread::spawn(move || {
            let Task::Fetch(source) = &mut *lock(&task) else { return };
            let outcome = fetch::fetch_rest(&attempt, source.as_mut(), fetched, |part| drop(out.send(Ok(Some(part)))));
            drop(attempt);
            drop(out.send(outcome.map(|()| None)));
        });
    } else {
        attempt.stages.fetch.end();
        drop(out.send(Ok(None)));
    }
    Ok(arriving)
}
