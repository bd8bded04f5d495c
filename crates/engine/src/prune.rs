//! Retention: keeps the state from growing with the nights.

use std::time::Duration;

use bydawn_core::Result;
use jiff::civil::Date;

use crate::id::KeyRule;
use crate::job::Job;
use crate::known::Known;
use crate::ledger::Destination;
use crate::ledger::run::Run;
use crate::state::State;

const LONGEST_PAUSE: Duration = Duration::from_secs(7 * 86_400);

/// Prunes every destination, counting back from the night of the run that has just ended.
pub(crate) fn prune(job: &Job, state: &State, tonight: &Run) -> Result<()> {
    let ledger = &state.ledger;
    for identity in ledger.destination_identities()? {
        let destination = ledger.destination(&identity)?;
        let runs = ledger.runs(destination.id, u64::MAX, u64::MAX)?;
        if let Some(last) = last_expired(&runs, tonight.night, job.retention.parts.0) {
            ledger.release_parts(destination.id, last)?;
        }
        if let Some(last) = last_expired(&runs, tonight.night, job.retention.history.0) {
            thin_log(state, &destination, last)?;
            crate::fail::point("pruning");
            ledger.forget_runs(destination.id, last)?;
        }
    }
    state.parts.keep_only(&ledger.retained_files()?, state.lease().as_deref())
}

/// The newest run that, like all before it, is older than `period`. The latest complete night never expires, nor
/// does what came after it.
fn last_expired(newest_first: &[Run], tonight: Date, period: Duration) -> Option<u64> {
    let kept = newest_first.iter().position(Run::is_complete_night)? + 1;
    let older = newest_first.get(kept..)?;
    let age = |now: Date, run: &Run| Duration::try_from(now.duration_since(run.night)).ok();
    // A leap may be a mistyped night or a wrong clock, so it counts only once another night has followed it.
    let leapt_from = older.first().filter(|run| age(tonight, run) > Some(period.max(LONGEST_PAUSE)));
    let now = leapt_from.map_or(tonight, |run| run.night);
    // A run whose night is still to come was rewound, and goes with those that followed it.
    let expired = older.iter().rev().take_while(|run| age(now, run).is_none_or(|age| age >= period));
    expired.filter(|run| run.night <= now).last().map(|run| run.id)
}

/// Drops from the deliveries of the runs up to `last` what those runs themselves made obsolete. What later runs
/// replaced stays, since they can still be undone.
fn thin_log(state: &State, destination: &Destination, last: u64) -> Result<()> {
    let known = Known::load(&state.ledger, destination, KeyRule::default(), last, &state.scratch())?;
    known.walk(
        |_, _| Ok(true),
        |logged, entries| {
            let still_tells = |entry: &&crate::known::Entry| {
                entry.state.rests_on(logged.delivery.batch.get(entry.index).action)
                    || [entry.state.last_entry, entry.state.values_entry].contains(&entry.number)
            };
            let kept: Vec<_> = entries.iter().filter(still_tells).map(|entry| entry.index).collect();
            // Rewriting only what is half dead bounds both the waste and the work.
            let is_due = kept.len() * 2 <= logged.outcomes.len() && (logged.settled || logged.reference.is_none());
            if is_due { state.ledger.thin(logged, &kept) } else { Ok(()) }
        },
    )
}
