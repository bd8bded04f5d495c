//! The parts of earlier runs that a run reads again, after its own.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bydawn_core::format::{RawRecord, Reader};
use bydawn_core::{Error, ErrorKind, Result};

use crate::attempt::Attempt;
use crate::job::Feed;
use crate::ledger::run::{PartRecord, PartStatus, RunKind};
use crate::pipeline::queue::OpenQueue;
use crate::pipeline::shelf::{Shelved, Wanted};

/// By run, newest first, and by part: the records that wait in the queue and, in a feed of changes, all that an
/// unfinished night fetched. No later feed will list those changes again.
pub(crate) type Carried = BTreeMap<(Reverse<u64>, u32), Wanted>;

pub(crate) fn list(attempt: &Attempt, queue: &OpenQueue) -> Result<Carried> {
    let waiting = queue.waiting.iter();
    let mut carried: Carried =
        waiting.map(|(&(run, part), ordinals)| ((Reverse(run), part), Wanted::Only(ordinals.clone()))).collect();
    if attempt.job.item.feed == Feed::Full || !attempt.reads_whole_feed() {
        return Ok(carried);
    }
    let (ledger, tonight) = (&attempt.past.ledger, attempt.journal.run().id);
    for id in (1..tonight).rev() {
        match ledger.run(id)? {
            Some(run) if run.destination != attempt.destination.id => {}
            Some(run) if run.is_complete_night() => break,
            Some(run) if run.kind == RunKind::Night && run.undo.is_none() && !run.progress.rejected => {
                let fetched = ledger.parts(id)?.into_iter().filter(|part| part.status != PartStatus::Failed);
                carried.extend(fetched.map(|part| ((Reverse(id), part.number), Wanted::All)));
            }
            Some(_) => {}
            // Only what came before a complete night is pruned.
            None => break,
        }
    }
    Ok(carried)
}

/// A part that cannot be read any more is left out with an alert, since it would else fail every night to come.
pub(crate) fn parts(attempt: &Attempt, carried: Carried) -> impl Iterator<Item = Result<Shelved>> + Send {
    let shelve = |(Reverse(run), number), wanted| {
        let ledger = &attempt.past.ledger;
        let part = ledger.parts(run)?.into_iter().find(|part| part.number == number).unwrap_or_default();
        if matches!(wanted, Wanted::All) {
            let tonight = attempt.journal.run().id;
            if attempt.present.ledger.parts(tonight)?.iter().any(|own| own.stored_as == part.stored_as) {
                return Ok(None);
            }
        }
        match read_through(attempt, &part) {
            Ok(()) => Ok(Some(Shelved { run, part, only: Some(wanted) })),
            Err(error) if error.kind() == ErrorKind::Stopped => Err(error),
            Err(error) => leave_out(attempt, run, number, &error).map(|()| None),
        }
    };
    carried.into_iter().filter_map(move |(place, wanted)| shelve(place, wanted).transpose())
}

fn read_through(attempt: &Attempt, part: &PartRecord) -> Result<()> {
    let mut reader = Reader::open(&attempt.job.format, &part.file_name, attempt.past.parts.open(part)?)?;
    let mut raw = RawRecord::default();
    while reader.next(&mut raw)? {
        attempt.source_cx.stop.check()?;
    }
    Ok(())
}

fn leave_out(attempt: &Attempt, run: u64, number: u32, error: &Error) -> Result<()> {
    let message = format!(
        "the records that wait in part {number} of run {run} were left out, and the source must send them again: {}",
        error.message()
    );
    attempt.journal.update(|run| run.alert("unreadable_part", message))
}
