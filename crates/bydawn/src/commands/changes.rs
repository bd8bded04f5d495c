use std::io::Write;
use std::path::PathBuf;

use bydawn_core::{Error, Result};
use bydawn_engine::{Intake, RowAction, RowChange, changes};
use bydawn_job::{JobFile, JobInfo};
use bydawn_ledger::{Run, State};
use bydawn_report::{change_columns, counted, grouped, one_line, write_change};
use bydawn_service::GlobalOptions;
use bydawn_tables::TableFormat;

use super::table_args::TableArgs;
use crate::terminal::{field_change, stdout};

const SHOWN_ROWS: u64 = 10;
const SHOWN_FIELDS: usize = 12;
const HEADINGS: [(RowAction, &str); 6] = [
    (RowAction::Create, "Created"),
    (RowAction::Update, "Updated"),
    (RowAction::Reactivate, "Reactivated"),
    (RowAction::Deactivate, "Deactivated"),
    (RowAction::Delete, "Deleted"),
    (RowAction::InDoubt, "Heard no answer for"),
];

/// Show what a run changed, field by field
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bydawn changes products.toml
  bydawn changes products.toml --run 12 --format csv > changes.csv")]
pub struct ChangesCommand {
    /// The job file
    job: PathBuf,
    /// The run [default: the latest]
    #[arg(long)]
    run: Option<u64>,
    /// Text shows the first rows of each kind; the others have a line for every changed field
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    table: TableArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Csv,
    Jsonl,
    Xlsx,
}

impl ChangesCommand {
    pub fn execute(self, global: &GlobalOptions) -> Result<u8> {
        let (info, intake) = global.load(&self.job, JobFile::intake)?;
        let state = global.read_state(&info)?;
        let run = match self.run {
            Some(id) => state.ledger.run(id)?.ok_or_else(|| Error::usage(format!("there is no run {id}")))?,
            None => state.latest_run()?.ok_or_else(|| {
                Error::usage("no run has gone to this target").with_hint("Check --state and the target's address")
            })?,
        };
        if run.undo.is_some() {
            log::warn!("run {} was undone, so this lists only what its undo left alone", run.id);
        }
        let format = match self.format {
            Format::Text => return print(global, &info, &intake, &state, &run).map(|()| 0),
            Format::Csv => TableFormat::Csv,
            Format::Jsonl => TableFormat::JsonLines,
            Format::Xlsx => TableFormat::Xlsx,
        };
        let mut table = self.table.start(format, &change_columns(format))?;
        changes(&intake, &state, &run, |change| write_change(&mut table, &change))?;
        table.finish().map(|_| 0)
    }
}

fn print(global: &GlobalOptions, info: &JobInfo, intake: &Intake, state: &State, run: &Run) -> Result<()> {
    let mut counts = [0; HEADINGS.len()];
    let mut shown: Vec<RowChange> = Vec::new();
    changes(intake, state, run, |change| {
        let count = &mut counts[change.action as usize];
        *count += 1;
        shown.extend((*count <= SHOWN_ROWS).then_some(change));
        Ok(())
    })?;
    let mut out = stdout();
    let rows = counted(counts.iter().sum(), "row");
    writeln!(out, "{}, run {} (night of {}): {rows} changed.", info.name, run.id, run.night)?;
    for (action, heading) in HEADINGS.into_iter().filter(|(action, _)| counts[*action as usize] > 0) {
        let count = counts[action as usize];
        writeln!(out, "\n{heading} {}:", counted(count, "row"))?;
        for change in shown.iter().filter(|change| change.action == action) {
            writeln!(out, "  {} {}", change.write, one_line(&change.key))?;
            let has_details = matches!(action, RowAction::Update | RowAction::Reactivate);
            let fields = if has_details { &change.fields[..] } else { &[] };
            fields.iter().take(SHOWN_FIELDS).try_for_each(|field| writeln!(out, "      {}", field_change(field)))?;
            if fields.len() > SHOWN_FIELDS {
                writeln!(out, "      and {}", counted((fields.len() - SHOWN_FIELDS) as u64, "more field"))?;
            }
        }
        if count > SHOWN_ROWS {
            writeln!(out, "  and {} more", grouped(count - SHOWN_ROWS))?;
        }
    }
    if !shown.is_empty() {
        let command = global.command_line(&format!("changes JOB --run {} --format csv", run.id), info);
        writeln!(out, "\nEvery field of every change: {command}")?;
    }
    Ok(out.flush()?)
}
