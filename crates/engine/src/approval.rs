//! What waits for a person.

use bydawn_core::{Error, Result};
use bydawn_ledger::{Finding, FindingKind, FindingQuery, Hold, Ledger, Removal, Run};
use jiff::civil::Date;

/// All that an approval would carry out.
#[derive(Clone, Debug)]
pub struct AwaitingApproval {
    /// The run that last found it so, and that run's night.
    pub run: u64,
    pub night: Date,
    /// How many records the brake holds, and why.
    pub held_records: u64,
    pub holds: Vec<Hold>,
    /// How many rows are not deactivated yet.
    pub blocked_rows: u64,
    /// What an approval would do with those.
    pub removal: Removal,
}

impl AwaitingApproval {
    /// `None` if nothing waits.
    pub fn find(ledger: &Ledger, destination: u64) -> Result<Option<Self>> {
        let held = FindingQuery::open(destination, &[FindingKind::Abnormal]);
        let blocked = FindingQuery::open(destination, &[FindingKind::Absent]);
        let held_records = ledger.count_findings(&held)?;
        let first_held = if held_records > 0 { first(ledger, &held)? } else { None };
        let first_blocked = first(ledger, &blocked)?;
        let blocking_run = first_blocked.as_ref().map(|finding| ledger.run(finding.run)).transpose()?.flatten();
        let firsts = first_held.into_iter().chain(first_blocked);
        let Some(latest) = firsts.max_by_key(|finding| finding.run) else { return Ok(None) };
        let mut waiting = Self {
            run: latest.run,
            night: latest.last_seen,
            held_records,
            holds: Vec::new(),
            blocked_rows: ledger.count_findings(&blocked)?,
            removal: blocking_run.map(|run| run.notes.removal).unwrap_or_default(),
        };
        if held_records > 0 {
            let (run, holds) = latest_holds(ledger, destination, u64::MAX)?;
            waiting.run = waiting.run.max(run);
            waiting.holds = holds;
        }
        Ok(Some(waiting))
    }

    /// As [`find`](Self::find), but it is a mistake if nothing waits.
    pub fn require(ledger: &Ledger, destination: u64) -> Result<Self> {
        Self::find(ledger, destination)?.ok_or_else(|| Error::usage("nothing is waiting for approval"))
    }

    /// Refuses to leave out a field that is not held, since that is most likely a misspelt one that is.
    pub fn check_exceptions(&self, except: &[String]) -> Result<()> {
        let fields = self.fields();
        let Some(other) = except.iter().find(|field| !fields.contains(&field.as_str())) else { return Ok(()) };
        let error = Error::usage(format!("--except: no change to `{other}` is held"));
        Err(if fields.is_empty() {
            error
        } else {
            error.with_hint(format!("The held fields are: {}", fields.join(", ")))
        })
    }

    /// The fields that an approval may leave out.
    pub fn fields(&self) -> Vec<&str> {
        let mut fields: Vec<_> = self.holds.iter().filter_map(|hold| hold.field.as_deref()).collect();
        fields.sort_unstable();
        fields.dedup();
        fields
    }
}

/// The latest run before the run `before` that has held items, or zero, and why it did.
pub(crate) fn latest_holds(ledger: &Ledger, destination: u64, before: u64) -> Result<(u64, Vec<Hold>)> {
    let run = ledger.find_run(destination, |run| run.id < before && tells_of_all(run))?.unwrap_or_default();
    Ok((run.id, run.holds.into_iter().filter(|hold| hold.waiting() > 0).collect()))
}

/// Whether a run has holds, and did not only meet a few of the waiting items in a rerun of some keys.
fn tells_of_all(run: &Run) -> bool {
    let tells = |hold: &Hold| hold.waiting() > 0 && (run.notes.keys.is_empty() || !hold.is_from_earlier_night);
    run.undo.is_none() && run.holds.iter().any(tells)
}

fn first(ledger: &Ledger, query: &FindingQuery<'_>) -> Result<Option<Finding>> {
    let mut first = None;
    ledger.findings(&FindingQuery { page: Some((1, 0)), ..query.clone() }, |finding| {
        first = Some(finding);
        Ok(())
    })?;
    Ok(first)
}
