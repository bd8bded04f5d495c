use std::io::Write;
use std::path::PathBuf;

use bydawn_core::{Error, Result};
use bydawn_engine::{Options, Task};
use bydawn_job::JobFile;
use bydawn_ledger::{FindingKind, FindingQuery};
use bydawn_report::counted;
use bydawn_service::GlobalOptions;

use super::errors::write_groups;
use super::run::perform;
use crate::signals::stop_signal;
use crate::terminal::{confirm, stdout};

/// Carry out a deactivation that was blocked, after showing its rows
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bydawn errors products.toml --blocked --format csv > to-be-deactivated.csv
  bydawn approve products.toml --yes")]
pub struct ApproveCommand {
    /// The job file
    job: PathBuf,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Approve only if it is still this run's deactivation that is waiting
    #[arg(long)]
    run: Option<u64>,
    /// Print the summary as one JSON object
    #[arg(long, requires = "yes")]
    json: bool,
}

impl ApproveCommand {
    pub fn execute(self, global: &GlobalOptions) -> Result<u8> {
        let (info, job) = global.load(&self.job, JobFile::job)?;
        let state = global.lock_state(&info)?;
        let waiting = FindingQuery::open(state.destination_at(&job.target.address())?.id, &[FindingKind::Absent]);
        let mut first = None;
        state.ledger.findings(&FindingQuery { page: Some((1, 0)), ..waiting.clone() }, |finding| {
            first = Some(finding);
            Ok(())
        })?;
        let first = first.ok_or_else(|| Error::usage("no deactivation is waiting for approval"))?;
        if self.run.is_some_and(|run| run != first.run) {
            return Err(Error::usage(format!("the deactivation that is waiting now is that of run {}", first.run)));
        }
        if !self.yes {
            let mut out = stdout();
            let rows = write_groups(&mut out, &state.ledger, &waiting, &info, "blocked deactivation")?;
            writeln!(out, "\nAll of them: {}", global.command_line("errors JOB --blocked --format csv", &info))?;
            out.flush()?;
            if !confirm(&format!("Deactivate {}?", counted(rows, "row")))? {
                return Ok(0);
            }
        }
        let options = Options { night: first.last_seen, signal: stop_signal()?, ..Options::default() };
        Ok(perform(global, &info, &job, &state, Task::Approve, &options, self.json)?.exit_code())
    }
}
