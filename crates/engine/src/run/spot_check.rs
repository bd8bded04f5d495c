//! Before a night, checks on a few rows that the ledger still describes the target, and acts if it does not.

use bydawn_core::settings::redact;
use bydawn_core::target::Mode as WriteMode;
use bydawn_core::{ErrorKind, Result};
use bydawn_ledger::{Index, State};

use super::connect::{Mode, Session};
use crate::attempt::Attempt;
use crate::deliver::{
    DriftCounts, Mending, Samples, forget_missing_rows, read_deactivated_sample, read_samples, repair,
};
use crate::job::Feed;

/// Notes the writes whose samples have mostly drifted, and has the missing rows sent where they are mostly missing.
pub(super) fn spot_check(attempt: &Attempt, session: &mut Session, state: &State, mode: &Mode) -> Result<()> {
    let run = attempt.journal.run().clone();
    // A resumed run has passed records that it will not look at again, so what is missing waits for the next night.
    if !session.target.abilities.readable || session.index.is_empty() || run.checkpoint.is_some() {
        return Ok(());
    }
    if session.destination.needs_comparison {
        // This night compares every row.
        return Ok(());
    }
    let samples = read_samples(&session.target, &attempt.target_cx, &session.log, &session.index, run.id);
    match samples.and_then(|samples| Ok((samples, last_deactivations(attempt, session, state, run.id)?))) {
        Ok((samples, deactivated)) => {
            judge(attempt, session, &samples)?;
            if deactivated.has_mostly_drifted() {
                attempt.journal.update(|run| run.notes.active_again = Some((deactivated.changed, deactivated.rows)))?;
            }
        }
        Err(error) if error.kind() == ErrorKind::Stopped => return Err(error),
        Err(error) => {
            let why = redact(error.message());
            return warn(attempt, format!("a sample of the delivered rows could not be read back: {why}"));
        }
    }
    if session.destination.lacking_rows.is_empty() || !matches!(mode, Mode::Deliver) {
        return Ok(());
    }
    // Once some of the rows are back, no sample would tell that the rest is still missing.
    state.ledger.save_destination(&session.destination)?;
    if deal_with_missing_rows(attempt, session)? {
        session.destination.lacking_rows.clear();
        state.ledger.save_destination(&session.destination)?;
    }
    session.index = Index::update(&session.log, &state.scratch())?;
    Ok(())
}

/// A sample of the rows that the last run before `run` deactivated, if those are enough to tell a restore from edits.
fn last_deactivations(attempt: &Attempt, session: &Session, state: &State, run: u64) -> Result<DriftCounts> {
    let last = session.log.last_delivering_run(run)?;
    let deactivated = state.ledger.run(last)?.map_or(0, |last| last.counts.deactivated);
    // Another job switches on the rows that it lists.
    if deactivated < DriftCounts::FEWEST_CHANGED || !session.other_jobs.is_empty() {
        return Ok(DriftCounts::default());
    }
    read_deactivated_sample(&session.target, &attempt.target_cx, &session.log, &session.index, last)
}

fn judge(attempt: &Attempt, session: &mut Session, samples: &[Samples]) -> Result<()> {
    let writes = &session.target.writes;
    let mut drifted = Vec::new();
    for (write, samples) in samples.iter().enumerate() {
        let (route, name) = (&writes.routes[write], writes.keys.write_name(write));
        let to = &route.write.to;
        if session.destination.refilling.contains(name) {
            continue;
        }
        let both = [samples.all, samples.last_run];
        // The ledger of a feed of changes is the only copy of its values, and an update cannot put them back.
        let can_resend = writes.item.feed == Feed::Full || route.write.mode != WriteMode::Update;
        if let Some(DriftCounts { rows, missing, .. }) = both.into_iter().find(DriftCounts::is_mostly_missing) {
            let outcome = if can_resend { "so all missing rows are sent again" } else { "and the write only updates" };
            warn(attempt, format!("`{to}` lacks {missing} of {rows} sampled rows, {outcome}"))?;
            session.destination.lacking_rows.extend(can_resend.then(|| name.to_owned()));
        }
        if let Some(DriftCounts { rows, missing, changed }) = both.into_iter().find(DriftCounts::has_mostly_drifted) {
            drifted.push(format!("{} of {rows} sampled rows of `{to}`", changed + missing));
        }
    }
    if drifted.is_empty() { Ok(()) } else { attempt.journal.update(|run| run.notes.drifted_samples = drifted) }
}

/// Returns false if the target refused a row, so that the next night must try again.
fn deal_with_missing_rows(attempt: &Attempt, session: &mut Session) -> Result<bool> {
    let Session { target, destination, log, queue, sink, .. } = session;
    let names = destination.lacking_rows.iter();
    let lacking: Vec<_> = names.filter_map(|name| destination.key_rules.write_named(name)).collect();
    if target.writes.item.feed == Feed::Full {
        return forget_missing_rows(attempt, target, log, &lacking).map(|()| true);
    }
    let failed_before = attempt.journal.run().counts.failed;
    sink.prepare()?;
    repair(attempt, target, (log, queue), &Mending::Missing(&lacking), sink.as_mut())?;
    Ok(attempt.journal.run().counts.failed == failed_before)
}

fn warn(attempt: &Attempt, message: String) -> Result<()> {
    log::warn!("{message}");
    attempt.journal.update(|run| run.notice(message))
}
