use std::collections::BTreeMap;

use bydawn_core::Result;
use bydawn_ledger::{
    Alert, Counts, Effort, FindingGroup, FindingKind, FindingQuery, Ledger, MissingField, PartStatus, Run, RunKind,
    Status,
};
use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

/// A run as `--json`, webhooks and the console give it. Its fields are a promise to users.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub run: String,
    pub job: String,
    /// The target that the run went to, for people to read.
    pub destination: String,
    pub as_of: Date,
    pub status: Status,
    pub alerts: Vec<Alert>,
    pub counts: Counts,
    pub kind: RunKind,
    pub undone: bool,
    pub error: Option<String>,
    /// This run's errors, by type.
    pub errors: Vec<FindingGroup>,
    pub warnings: BTreeMap<String, u64>,
    /// The fields that no record had, where that cleared nothing.
    pub missing_fields: Vec<MissingField>,
    /// Further warnings, in words.
    pub notices: Vec<String>,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub attempts: u32,
    #[serde(flatten)]
    pub effort: Effort,
    pub parts: Vec<PartSummary>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PartSummary {
    pub name: String,
    pub status: PartStatus,
    pub records: Option<u64>,
    pub bytes: u64,
    pub started: Timestamp,
    pub ended: Timestamp,
}

impl Summary {
    /// From the run alone, without its errors and parts.
    pub fn brief(job: &str, run: &Run) -> Self {
        Self {
            run: run.id.to_string(),
            job: job.to_owned(),
            destination: run.destination_name.clone(),
            as_of: run.night,
            status: run.status,
            alerts: run.alerts.clone(),
            counts: run.counts,
            kind: run.kind,
            undone: run.undo.is_some(),
            error: run.error.clone(),
            errors: Vec::new(),
            warnings: run.warnings.clone(),
            missing_fields: run.missing_fields.clone(),
            notices: run.notices.clone(),
            started: run.started,
            ended: run.ended,
            attempts: run.attempts,
            effort: run.effort.clone(),
            parts: Vec::new(),
        }
    }

    pub fn of(job: &str, run: &Run, ledger: &Ledger) -> Result<Self> {
        let errors = FindingQuery { run: Some(run.id), ..FindingQuery::open(run.destination, FindingKind::ERRORS) };
        let parts = ledger.parts(run.id)?.into_iter().map(|it| PartSummary {
            name: it.part.name,
            status: it.status,
            records: it.records,
            bytes: it.bytes,
            started: it.started,
            ended: it.ended,
        });
        let mut brief = Self::brief(job, run);
        if brief.destination.is_empty() {
            brief.destination = ledger.destination_by_id(run.destination)?.name;
        }
        Ok(Self { errors: ledger.finding_groups(&errors)?, parts: parts.collect(), ..brief })
    }

    pub fn exit_code(&self) -> u8 {
        match self.status {
            Status::Complete if self.alerts.is_empty() => 0,
            Status::Complete => 3,
            Status::Failed => 1,
            Status::Incomplete | Status::Running => 4,
        }
    }
}
