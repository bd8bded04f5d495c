//! The tables of `[target.log]`, as a job describes them.

use std::sync::Arc;

use bydawn_core::Kind;
use bydawn_core::target::{Target, Write};
use bydawn_ledger::{Finding, Run};

#[derive(Clone, Default)]
pub struct TargetLog {
    pub runs: Option<LogTable<LoggedRun>>,
    pub errors: Option<LogTable<LoggedError>>,
}

impl TargetLog {
    /// Each table's `to`, with its target.
    pub fn targets(&self) -> impl Iterator<Item = (&str, &dyn Target)> {
        let runs = self.runs.iter().map(|table| (table.write.to.as_str(), &*table.target));
        runs.chain(self.errors.iter().map(|table| (table.write.to.as_str(), &*table.target)))
    }
}

/// A table with a row for each `T`.
#[derive(Clone)]
pub struct LogTable<T> {
    /// The job's target with `write` as its only write, so that a fault of this table costs no other.
    pub target: Arc<dyn Target>,
    /// Its key is the job's name and the row's id, in two columns or joined in one.
    pub write: Write,
    /// One for each of the write's values.
    pub columns: Vec<LogColumn<T>>,
}

/// Something that a log's row can show of a `T`.
#[derive(Clone)]
pub struct LogColumn<T> {
    pub name: &'static str,
    pub kind: Kind,
    /// Whether it is there to be read by people, so that it may be shortened to what the target keeps.
    pub is_prose: bool,
    /// In the kind's canonical spelling. An empty text is sent as null.
    pub value: fn(&T) -> String,
}

#[derive(Clone)]
pub struct LoggedRun {
    pub job: String,
    /// Its status is never `Running`.
    pub run: Run,
}

#[derive(Clone)]
pub struct LoggedError {
    pub job: String,
    pub entry: String,
    pub is_open: bool,
    pub is_escalated: bool,
    /// It has only values that the job reads.
    pub finding: Finding,
}
