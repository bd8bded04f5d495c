//! Takes a run back, in the target and in the ledger.

use bydawn_core::target::{Action, Batch, Undone};
use bydawn_core::{Context, Error, Result, Rows};
use serde::Serialize;

use crate::job::Job;
use crate::ledger::database::Durability;
use crate::ledger::delivery::Outcome;
use crate::ledger::finding::QueueChanges;
use crate::ledger::run::{Run, UndoState};
use crate::state::State;

/// What an undo does, in rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct UndoCounts {
    pub restored: u64,
    pub removed: u64,
    pub reactivated: u64,
    pub left_alone: u64,
}

/// A row that an undo does not touch.
#[derive(Clone, Debug, Serialize)]
pub struct LeftAlone {
    pub to: String,
    pub key: String,
    pub reason: String,
}

/// The run that may be undone now: the latest, or else the `chosen` one if all after it are undone.
///
/// An undo that is repeated by mistake, or after a kill, thus never takes back a second run.
pub fn undoable_run(job: &Job, state: &State, chosen: Option<u64>) -> Result<Run> {
    let ledger = &state.ledger;
    if !job.target.abilities().undoable {
        return Err(Error::usage("only a SQL target can take a run back").with_hint(
            "To send an earlier night's values again, use `run --replay RUN`; rows that were created stay, and are \
             deactivated if the job deactivates",
        ));
    }
    let destination = ledger.destination(&job.target.identity())?.id;
    let latest =
        ledger.find_run(destination, |_| true)?.ok_or_else(|| Error::usage("no run has gone to this target"))?;
    let standing = ledger.find_run(destination, |run| run.undo != Some(UndoState::Done))?;
    let wanted = chosen.unwrap_or(latest.id);
    match standing {
        Some(run) if run.id == wanted => Ok(run),
        Some(run) if run.id < wanted => Err(Error::usage(format!("there is no run {wanted} that still stands"))
            .with_hint(format!("To take back run {0} ({1}) as well, add --run {0}", run.id, run.night))),
        Some(run) => Err(Error::usage(format!("run {} came later, and must be undone first", run.id))),
        None => Err(Error::usage("every run has been undone already")),
    }
}

/// With `rehearse`, only tells what it would do. Otherwise `state` must be locked. Safe to repeat after a kill.
pub fn undo(
    job: &Job,
    state: &State,
    run: &Run,
    cx: &Context,
    rehearse: bool,
    mut each: impl FnMut(LeftAlone),
) -> Result<UndoCounts> {
    let (ledger, layout) = (&state.ledger, job.layout());
    let cx = &Context { lease: state.lease(), ..cx.clone() };
    let mut deliveries = Vec::new();
    ledger.replay(run.destination, run.id..=run.id, |logged| {
        deliveries.push(logged.id);
        if *logged.layout == layout {
            return Ok(());
        }
        Err(Error::usage(format!("the job's writes have changed since run {}", run.id))
            .with_hint("Undo it with the tables, fields and types that the job had then"))
    })?;
    job.target_retry.run(cx, || job.target.inspect(cx))?;
    let mut connection = job.target.connect(cx)?;
    let undoer = connection.undoer().ok_or_else(|| Error::usage("only a SQL target can take a run back"))?;
    let mut run = Run { undo: Some(UndoState::Begun), ..run.clone() };
    if !rehearse {
        ledger.commit(&run, &[], &QueueChanges::default(), Durability::Now)?;
    }
    let mut counts = UndoCounts::default();
    for id in deliveries.into_iter().rev() {
        cx.stop.check()?;
        let logged = ledger.logged(id)?;
        let landed: Vec<_> =
            (0..logged.outcomes.len()).filter(|&it| logged.outcomes[it] != Outcome::NotLanded).collect();
        if landed.is_empty() {
            continue;
        }
        let images = ledger.before_images(id)?.filter(|images| images.len() == logged.outcomes.len());
        let images =
            images.ok_or_else(|| Error::lasting(format!("the undo data of run {} has been pruned", run.id)))?;
        let (delivery, mut before) = (ledger.with_values(&logged)?, Rows::default());
        let batch: Batch = landed.iter().map(|&index| delivery.batch.get(index)).collect();
        landed.iter().for_each(|&index| before.push(&images.get(index)));

        let mut outcomes = logged.outcomes.clone();
        if !rehearse {
            landed.iter().for_each(|&index| outcomes[index] = Outcome::InDoubt);
            ledger.settle(id, &outcomes, Durability::Now)?;
            crate::fail::point("undo noted");
        }
        let undone = job.target_retry.run(cx, || undoer.undo(cx, &batch, &before, rehearse))?;
        for ((&index, change), undone) in landed.iter().zip(batch.iter()).zip(undone) {
            outcomes[index] = if undone == Undone::Restored { Outcome::NotLanded } else { logged.outcomes[index] };
            *match undone {
                Undone::LeftAlone(reason) => {
                    each(LeftAlone { to: layout.writes[change.write].to.clone(), key: change.key.to_string(), reason });
                    &mut counts.left_alone
                }
                Undone::Restored if change.action == Action::Deactivate => &mut counts.reactivated,
                Undone::Restored if logged.outcomes[index] == Outcome::Created => &mut counts.removed,
                Undone::Restored => &mut counts.restored,
            } += 1;
        }
        if !rehearse {
            crate::fail::point("undo written");
            ledger.settle(id, &outcomes, Durability::Later)?;
        }
    }
    if !rehearse {
        run.undo = Some(UndoState::Done);
        ledger.commit_undo(&run)?;
    }
    Ok(counts)
}
