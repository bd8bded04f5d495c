//! Where an incremental job's read begins, and how far a night moves the watermark.

use std::time::Duration;

use bydawn_core::{Result, counted};
use bydawn_ledger::{BrakeRule, Id, IncrementalRead, Ledger, Run, RunKind, Stamp, Watermark};

use crate::approval::AwaitingApproval;
use crate::fields::Fields;
use crate::incremental::Incremental;
use crate::job::{Feed, Job};
use crate::options::{Options, Task};
use crate::read::Reading;
use crate::writes::layout;

/// The read of a new run. `None` unless the job is incremental and the task has a feed.
pub(super) fn plan_read(
    job: &Job,
    ledger: &Ledger,
    run: &Run,
    task: &Task,
    options: &Options,
) -> Result<Option<IncrementalRead>> {
    let Some(settings) = &job.incremental else { return Ok(None) };
    let complete = ledger.find_run(run.destination, Run::is_complete_night)?;
    let last = complete.as_ref().and_then(|night| night.notes.incremental.clone());
    let from_start = |basis: String| IncrementalRead {
        basis,
        since: settings.start,
        is_full: true,
        full_night: run.night,
        began: run.started,
        before: Watermark::default(),
        after: Watermark::default(),
    };
    let source = match task {
        Task::Fetch(source) => source,
        Task::Replay(id) => {
            let replayed = ledger.run(*id)?.and_then(|replayed| replayed.notes.incremental);
            // What a job fetched before it was incremental is not known to be a full list, and gives no watermark.
            let unknown = || IncrementalRead { is_full: false, ..from_start(String::new()) };
            return Ok(Some(replayed.map_or_else(unknown, |replayed| read_of_replay(replayed, last))));
        }
        _ => return Ok(None),
    };
    let full = from_start(basis(job, settings, &source.describe()));
    // A rerun of chosen keys must find them whenever they changed.
    let Some(last) = last.filter(|_| run.kind == RunKind::Night && !options.full) else { return Ok(Some(full)) };
    let age = Duration::try_from(run.night.duration_since(last.full_night)).unwrap_or_default();
    let reason = if last.basis != full.basis {
        "the source's request, the field, `start`, the key, a filter or the writes have changed"
    } else if settings.full_every.is_some_and(|period| age >= period) {
        "`full_every` has passed"
    } else if has_unfinished_full_read(ledger, run)? {
        "the last full read was not completed, or was undone"
    } else if has_held_keys(ledger, run)? {
        "the new keys of the last full read still wait for approval"
    } else {
        let since = settings.since_after(last.after.reached);
        return Ok(Some(IncrementalRead { since, is_full: false, began: run.started, before: last.after, ..last }));
    };
    log::info!("everything is read, since {reason}");
    Ok(Some(full))
}

/// A replay may put old values over newer ones, so it takes the watermark back to where its run left it. It never moves
/// the watermark on.
fn read_of_replay(replayed: IncrementalRead, last: Option<IncrementalRead>) -> IncrementalRead {
    match last.filter(|last| last.basis == replayed.basis) {
        Some(last) => {
            let after = replayed.after.min(last.after);
            IncrementalRead { before: last.after, after, full_night: last.full_night, ..replayed }
        }
        None => IncrementalRead { basis: String::new(), ..replayed },
    }
}

/// A new table, column or filter needs every record, as another request does. So does a key that is spelt anew, since
/// only a full list shows that the old keys are gone.
fn basis(job: &Job, settings: &Incremental, source: &str) -> String {
    let field = settings.field.map(|field| &job.definitions[field]);
    let writes = layout(&job.routes).writes;
    let columns = writes.iter().flat_map(|write| write.values.iter().map(|column| (&write.to, &column.name)));
    let mut columns: Vec<_> = columns.collect();
    columns.sort();
    let key: Vec<_> = job.item.key.iter().map(|&field| &job.definitions[field]).collect();
    Id::of(serde_json::json!([source, field, settings.start, columns, key, settings.row_rules]).to_string()).to_string()
}

/// Such a run may have had the ledger forget rows, which only a full read sends again.
fn has_unfinished_full_read(ledger: &Ledger, tonight: &Run) -> Result<bool> {
    for run in ledger.runs_before(tonight) {
        let run = run?;
        if run.is_complete_night() {
            break;
        }
        if run.kind == RunKind::Night && run.notes.incremental.is_some_and(|read| read.is_full) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Only a full list shows whether new keys replace the known ones, so a feed of changes would let them pass.
fn has_held_keys(ledger: &Ledger, tonight: &Run) -> Result<bool> {
    let waiting = AwaitingApproval::find(ledger, tonight.destination)?;
    Ok(waiting.is_some_and(|waiting| waiting.holds.iter().any(|hold| hold.rule == BrakeRule::Rekeyed)))
}

/// The kind of feed that this run of the job has.
pub(super) fn feed_of(job: &Job, run: &Run) -> Feed {
    let reads_all = run.kind == RunKind::Night && run.notes.incremental.as_ref().is_some_and(|read| read.is_full);
    let is_list = reads_all && job.incremental.as_ref().is_some_and(|settings| settings.full_read_is_list);
    if is_list { Feed::Full } else { job.item.feed }
}

/// Notes how far a night that has read its source has come. That counts once the run is complete.
pub(super) fn move_watermark(job: &Job, run: &mut Run, reading: &Reading) {
    let (Some(settings), Some(read)) = (&job.incremental, &mut run.notes.incremental) else { return };
    let stamps = reading.stamps;
    let seen = if settings.field.is_some() { stamps.highest } else { Some(Stamp::Instant(read.began)) };
    let highest = read.before.highest.max(seen);
    // After a shift, only the stretch that two runs have read counts. Both would have to miss a record to lose it.
    let reached = if reading.may_have_shifted { read.before.highest } else { highest };
    read.after = Watermark { reached, highest };
    // The record that set the watermark lies within the overlap, so a source that compares rightly lists it again.
    let unlisted = read.before.reached.filter(|&mark| read.since < mark && seen < Some(mark));
    if reading.may_have_shifted {
        run.notice("the pages may have shifted during the read, so the next run asks for these changes again".into());
    }

    let Some(name) = settings.field.map(|field| &job.mapper.columns()[field].name) else { return };
    if let Some(mark) = unlisted.filter(|_| !stamps.has_fresh_change && stamps.lacking == 0) {
        run.notice(format!(
            "the record with `{name}` {mark} was not listed again, though it lies within `overlap`; unless it is gone \
             from the source, changes are being missed: check the time zone and spelling of `{{{{since}}}}`, and then \
             use `run --full`"
        ));
    }
    if stamps.in_future > 0 {
        let records = counted(stamps.in_future, "record");
        run.notice(format!(
            "`{name}` is in the future in {records}; check the source's clock and the field's time zone"
        ));
    }
    if stamps.lacking > 0 && stamps.highest.is_none() {
        run.notice(format!("no record has a `{name}` that can be read, so the watermark stays where it was"));
    }
}

/// Warns of fields whose definition has changed, since only tonight's records get their new values.
pub(super) fn warn_of_redefined_fields(job: &Job, run: &mut Run) {
    let fields = Fields::of(&*job.mapper).all();
    let columns = fields.iter().zip(&job.definitions);
    let is_redefined = |name: &String, now: &String| run.notes.definitions.get(name).is_some_and(|then| then != now);
    let names: Vec<_> =
        columns.filter(|(column, now)| is_redefined(&column.name, now)).map(|it| format!("`{}`", it.0.name)).collect();
    if !names.is_empty() {
        let names = names.join(", ");
        run.notice(format!(
            "{names} changed in the job; for that to reach the records not read tonight, use `run --full`"
        ));
    }
}
