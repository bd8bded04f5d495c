//! Sets the brake up for a run, from the job, the options and the last nights.

use std::collections::BTreeMap;

use bydawn_core::{Result, counted};
use bydawn_ledger::{BrakeRule, FindingKind, Hold, Ledger, Run, RunKind, ValueReader};

use super::connect::Session;
use crate::allowed_gaps::AllowedGaps;
use crate::attempt::Attempt;
use crate::brake::{BrakeRules, Normal, Purpose, Survey};
use crate::job::{Feed, Job};
use crate::options::Options;

/// The kind of the alert.
pub(super) const CHANGES_BLOCKED: &str = "changes_blocked";
const MOST_IN_ALERT: usize = 3;

/// `None` if nothing was delivered before this run, so that there is nothing to compare with.
///
/// `has_passed` says that the run sends only what has passed the brake or a person.
pub(super) fn survey(
    attempt: &Attempt,
    job: &Job,
    options: &Options,
    ledger: &Ledger,
    session: &Session,
    has_passed: bool,
) -> Result<Option<Survey>> {
    let run = attempt.journal.run().clone();
    let fields = job.mapper.columns();
    let normal = Normal::new(&ledger.recent_counts(&run)?, run.night);
    let definitions: BTreeMap<_, _> = fields.iter().map(|it| it.name.clone()).zip(job.definitions.clone()).collect();
    attempt.journal.update(|run| {
        run.notes.normal_changes = normal.by_field();
        run.notes.definitions = definitions.clone();
    })?;
    if session.index.is_empty() || session.log.last_delivering_run(run.id)? == 0 {
        return Ok(None);
    }
    let last_night = ledger.find_run(run.destination, Run::is_complete_night)?;
    let last_definitions = last_night.map(|run| run.notes.definitions).unwrap_or_default();
    let is_expected = |name: &String| {
        run.notes.accepted_changes.contains(name) || last_definitions.get(name) != definitions.get(name)
    };
    let is_excepted = |field: &usize| run.notes.unapproved_fields.contains(&fields[*field].name);
    let purpose = match has_passed {
        true => Purpose::Release { except: (0..fields.len()).filter(is_excepted).collect() },
        false => Purpose::Judge { is_whole_list: job.item.feed == Feed::Full && run.kind == RunKind::Night },
    };
    let rules = BrakeRules {
        settings: job.brake,
        purpose,
        fields: fields.to_vec(),
        allowed_gaps: AllowedGaps::new(&*job.mapper, &options.accept_missing),
        normal,
        expected: fields.iter().map(|field| is_expected(&field.name)).collect(),
        any_order: session.target.pace.any_order,
        is_holding: session.queue.has_waiting(&[FindingKind::Abnormal]),
    };
    let reader = ValueReader::new(&session.log, &attempt.journal.state().scratch());
    Ok(Some(Survey::new(rules, &session.target.writes, &run, reader)))
}

/// Raises the alert if the brake holds anything. What a paged source has delivered in full is only a warning.
pub(super) fn tell_of_holds(run: &mut Run) {
    let (waiting, landed): (Vec<_>, Vec<_>) = run.holds.clone().into_iter().partition(|hold| hold.waiting() > 0);
    landed.iter().for_each(|hold| run.notice(format!("the night was abnormal, but nothing is left to hold: {hold}")));
    if !waiting.is_empty() {
        run.alert(CHANGES_BLOCKED, alert_message(&waiting));
    }
}

fn alert_message(holds: &[Hold]) -> String {
    let (told, more) = holds.split_at(holds.len().min(MOST_IN_ALERT));
    let mut sentences: Vec<_> = told.iter().map(Hold::to_string).collect();
    if !more.is_empty() {
        let names: Vec<_> =
            more.iter().map(|it| it.field.as_ref().map_or("the key".into(), |it| format!("`{it}`"))).collect();
        sentences.push(format!(
            "It is the same for {}: {}",
            counted(more.len() as u64, "more field"),
            names.join(", ")
        ));
    }
    let ways_out = match holds {
        _ if holds.iter().all(|hold| hold.rule == BrakeRule::Rekeyed) => "Approve, or mend the feed",
        [_] => "Approve, approve all but this field, or mend the feed",
        _ => "Approve, approve all but some of these fields, or mend the feed",
    };
    format!("{}. These items were not written. {ways_out}", sentences.join(". "))
}
