use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bydawn_core::{Error, Result};
use bydawn_engine::{PlannedAction, PlannedChange, Summary};
use bydawn_ledger::{FindingKind, FindingQuery, Status};
use bydawn_report::{counted, grouped, one_line};
use bydawn_service::GlobalOptions;
use bydawn_tables::{TableFormat, TableWriter};
use parking_lot::Mutex;

use super::night::NightArgs;
use super::summary::write_outcome;
use crate::progress::ProgressDisplay;
use crate::terminal::{field_change, print_json, stdout};

const DIFF_COLUMNS: [&str; 6] = ["action", "to", "key", "field", "old", "new"];
const MOST_FIELDS: usize = 12;

/// Show what a run would do, and write nothing
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bydawn plan products.toml
  bydawn plan products.toml --as-of 2027-03-01 --csv launch.csv")]
pub struct PlanCommand {
    /// The job file
    job: PathBuf,
    #[command(flatten)]
    night: NightArgs,
    /// Save the whole diff, a line for each changed field
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// How many rows to show of those to be created, updated, deactivated and deleted, each
    #[arg(long, value_name = "N", default_value_t = 10)]
    show: u64,
}

/// Receives each planned change: writes it to the export, counts it, and keeps the first few to show.
struct Diff {
    export: Option<TableWriter<File>>,
    show: u64,
    shown: Vec<PlannedChange>,
    /// How many rows each action has, indexed by [`PlannedAction`].
    rows: [u64; 4],
}

impl Diff {
    fn take(&mut self, change: PlannedChange) -> Result<()> {
        if let Some(export) = &mut self.export {
            let mut row =
                |field, old, new| export.text_row(&[change.action.name(), &change.to, &change.key, field, old, new]);
            if change.fields.is_empty() {
                row("", "", "")?;
            }
            for it in &change.fields {
                row(&it.field, it.old.as_deref().unwrap_or_default(), it.new.as_deref().unwrap_or_default())?;
            }
        }
        self.rows[change.action as usize] += 1;
        if self.rows[change.action as usize] <= self.show {
            self.shown.push(change);
        }
        Ok(())
    }
}

/// Replaces only an earlier diff: the file that a user names by mistake is most likely the feed.
fn start_export(path: &Path) -> Result<TableWriter<File>> {
    let unwritable = |error| Error::usage(format!("cannot write {}: {error}", path.display()));
    let mut start = Vec::new();
    if path.is_file() {
        File::open(path).and_then(|file| file.take(64).read_to_end(&mut start)).map_err(unwritable)?;
    }
    if !start.is_empty() && !String::from_utf8_lossy(&start).contains(&DIFF_COLUMNS.join(",")) {
        return Err(Error::usage(format!("{} exists, and is not an earlier plan", path.display()))
            .with_hint("Give --csv another name for the diff"));
    }
    TableWriter::of_texts(TableFormat::Csv, File::create(path).map_err(unwritable)?, &DIFF_COLUMNS)
}

impl PlanCommand {
    pub fn execute(self, global: &GlobalOptions) -> Result<u8> {
        let (info, (job, task)) = global.load(&self.job, |file| self.night.choose(file))?;
        let mut options = self.night.options(&info, &job)?;
        options.notices.extend(global.override_warning());
        let state = global.read_state(&info)?;
        if !self.night.fresh {
            global.check_first_run(&info, &job, &state)?;
            options.notices.extend(global.changed_name(&info, &job, &state)?);
        }
        let diff = Arc::new(Mutex::new(Diff {
            export: self.csv.as_deref().map(start_export).transpose()?,
            show: self.show,
            shown: Vec::new(),
            rows: [0; 4],
        }));
        let observer = diff.clone();
        let mut display = ProgressDisplay::start();
        let observer = Box::new(move |change| observer.lock().take(change));
        let plan = bydawn_engine::plan(&job, &state, task, &options, observer, &mut |progress| display.show(progress))?;
        drop(display);

        let mut diff = diff.lock();
        let blocked = FindingQuery::open(plan.run.destination, &[FindingKind::Absent]);
        let mut waiting = Vec::new();
        plan.state.ledger.findings(&blocked, |it| {
            waiting.extend(((waiting.len() as u64) < self.show).then(|| it.key.clone()));
            diff.export.as_mut().map_or(Ok(()), |export| export.text_row(&["blocked", "", &it.key, "", "", ""]))
        })?;
        diff.export.take().map(TableWriter::finish).transpose()?;
        diff.shown.sort_by_key(|change| change.action as usize);
        let summary = Summary { run: "plan".to_owned(), ..Summary::of(&job.name, &plan.run, &plan.state.ledger)? };
        if let Some(error) = &summary.error {
            log::error!("{error}");
        }
        if self.night.json {
            let mut object = serde_json::json!(summary);
            object["changes"] = serde_json::json!(diff.shown);
            object["estimated_write_calls"] = plan.write_calls.into();
            print_json(&object)?;
        } else {
            self.print(&summary, &diff, &waiting, plan.write_calls)?;
        }
        Ok(summary.exit_code())
    }

    fn print(&self, summary: &Summary, diff: &Diff, blocked: &[String], write_calls: u64) -> Result<()> {
        let mut out = stdout();
        for changes in diff.shown.chunk_by(|a, b| a.action == b.action) {
            let action = changes[0].action;
            let rows = diff.rows[changes[0].action as usize];
            writeln!(out, "Would {} {}:", action.name(), counted(rows, "row"))?;
            for change in changes {
                let is_resent = action == PlannedAction::Update && change.fields.is_empty();
                let remark = if is_resent { " (sent again; no value differs)" } else { "" };
                writeln!(out, "  {} {}{remark}", change.to, one_line(&change.key))?;
                let fields = if action == PlannedAction::Update { &change.fields[..] } else { &[] };
                fields.iter().take(MOST_FIELDS).try_for_each(|field| writeln!(out, "      {}", field_change(field)))?;
                if fields.len() > MOST_FIELDS {
                    writeln!(out, "      and {}", counted((fields.len() - MOST_FIELDS) as u64, "more field"))?;
                }
            }
            if rows > self.show {
                writeln!(out, "  and {} more", grouped(rows - self.show))?;
            }
            writeln!(out)?;
        }
        if !blocked.is_empty() {
            let verb = summary.removal.verb();
            writeln!(out, "Would wait for approval to {verb}, among others: {}\n", one_line(&blocked.join(", ")))?;
        }
        writeln!(out, "{}, plan for the night of {}. Nothing was written.", summary.job, summary.as_of)?;
        write_outcome(&mut out, summary)?;
        if write_calls > 0 {
            writeln!(out, "  About {} for the writes, besides look-ups", counted(write_calls, "API call"))?;
        }
        match &self.csv {
            _ if summary.status != Status::Complete => {
                writeln!(out, "\nThe plan did not reach the end of the feed, so its counts and diff are not whole.")?;
            }
            Some(path) => writeln!(out, "\nThe whole diff is in {}.", path.display())?,
            None if !diff.shown.is_empty() => writeln!(out, "\nTo save every field of every change, add --csv FILE.")?,
            None => {}
        }
        Ok(out.flush()?)
    }
}
