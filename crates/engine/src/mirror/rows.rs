//! Makes a log's rows from the ledger.

use bydawn_core::target::{Fit, Write};
use bydawn_core::{Cell, Result, RowBuf, shorten};
use bydawn_ledger::{Finding, Id, Ledger, Run, Status};

use crate::job::Job;
use crate::target_log::{LogTable, LoggedError, LoggedRun};

/// No text is longer, whatever the target keeps.
const MOST_CHARACTERS: usize = 4000;

pub(super) struct LogRow {
    /// The run's number, or the error's entry.
    pub id: String,
    /// Rows are sent in the order of this number.
    pub order: u64,
    pub values: RowBuf,
    /// The row is sent again when this changes.
    pub version: Id,
}

/// What a log has a row for.
pub(super) trait Logged: Sized {
    /// The table's name in the job file and in the ledger.
    const TABLE: &str;

    /// Gives each with its id and its order. `each` must not use the ledger.
    fn list(job: &Job, ledger: &Ledger, destination: u64, each: &mut Each<'_, Self>) -> Result<()>;

    /// Stands for its row, if that is to stay as it was sent though some of its values may yet change.
    fn final_version(&self) -> Option<Id> {
        None
    }
}

type Each<'a, T> = dyn FnMut(String, u64, &T) -> Result<()> + 'a;

impl Logged for LoggedRun {
    const TABLE: &str = "runs";

    fn list(job: &Job, ledger: &Ledger, destination: u64, each: &mut Each<'_, Self>) -> Result<()> {
        ledger.all_runs(destination).try_for_each(|run| {
            let run = run?;
            // The caller holds the run lock, so a run that has no end was killed.
            let status = if run.status == Status::Running { Status::Incomplete } else { run.status };
            each(run.id.to_string(), run.id, &Self { job: job.name.clone(), run: Run { status, ..run } })
        })
    }
}

impl Logged for LoggedError {
    const TABLE: &str = "errors";

    fn list(job: &Job, ledger: &Ledger, destination: u64, each: &mut Each<'_, Self>) -> Result<()> {
        let mut order = 0;
        ledger.known_errors(destination, |known| {
            let error = Self {
                job: job.name.clone(),
                entry: known.subject.to_string(),
                is_open: known.is_open,
                is_escalated: known.is_open && known.finding.is_escalated(job.alerts.escalation_night()),
                finding: known.finding.without_source_text(),
            };
            order += 1;
            each(error.entry.clone(), order, &error)
        })
    }

    /// A closed error's nights are counted from runs that pruning removes sooner than the error.
    fn final_version(&self) -> Option<Id> {
        let Finding { first_seen, key, label, message, excerpt, .. } = &self.finding;
        (!self.is_open).then(|| Id::of(format!("{first_seen} {:?}", [key, label, message, excerpt])))
    }
}

/// The key of the row with this id.
pub(super) fn key(write: &Write, job: &str, id: &str) -> RowBuf {
    match write.key.len() {
        1 => RowBuf::from_iter([Cell::Value(&format!("{job}-{id}"))]),
        _ => RowBuf::from_iter([Cell::Value(job), Cell::Value(id)]),
    }
}

/// Where a table's rows come from.
pub(super) struct RowSource<'a, T> {
    pub job: &'a Job,
    pub ledger: &'a Ledger,
    pub destination: u64,
    pub table: &'a LogTable<T>,
    /// What the target has said of the table's columns.
    pub fits: &'a [(String, Fit)],
}

impl<T: Logged> RowSource<'_, T> {
    /// `each` must not use the ledger.
    pub fn rows(&self, mut each: impl FnMut(LogRow) -> Result<()>) -> Result<()> {
        let fit_of = |name: &String| self.fits.iter().find(|(column, _)| column == name).map(|(_, fit)| fit);
        let fits: Vec<_> = self.table.write.values.iter().map(|column| fit_of(&column.name)).collect();
        T::list(self.job, self.ledger, self.destination, &mut |id, order, logged| {
            let mut values = RowBuf::default();
            for (column, fit) in self.table.columns.iter().zip(&fits) {
                let value = (column.value)(logged);
                let value = if column.is_prose { shortened(&value, *fit) } else { value };
                values.push(if value.is_empty() { Cell::Null } else { Cell::Value(&value) });
            }
            let version = logged.final_version().unwrap_or_else(|| Id::of(values.row().packed()));
            each(LogRow { id, order, values, version })
        })
    }
}

/// As much of a text as the column keeps, with an ellipsis if that is not all.
fn shortened(text: &str, fit: Option<&Fit>) -> String {
    let text = text.replace('\0', "␀");
    let fits = |most: usize| fit.is_none_or(|fit| fit.objection(&shorten(&text, most)).is_none());
    let (mut fitting, mut too_long) = (0, MOST_CHARACTERS);
    if fits(MOST_CHARACTERS) || !fits(1) {
        // What is wrong with it is not its length, and the sender will say so.
        fitting = MOST_CHARACTERS;
    }
    while fitting + 1 < too_long {
        let middle = fitting.midpoint(too_long);
        if fits(middle) {
            fitting = middle;
        } else {
            too_long = middle;
        }
    }
    shorten(&text, fitting).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_is_shortened_to_what_the_column_keeps() {
        let fit = Fit::characters(5);
        let short = ["Größe", "Größen", "a\0", ""].map(|text| shortened(text, Some(&fit)));
        assert_eq!(short, ["Größe", "Größ…", "a␀", ""]);
        assert_eq!(shortened(&"x".repeat(9000), None).chars().count(), MOST_CHARACTERS + 1);
    }
}
