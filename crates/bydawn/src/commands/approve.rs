use std::io::Write;
use std::path::PathBuf;

use bydawn_core::{Error, Result};
use bydawn_engine::{AwaitingApproval, Options, Task};
use bydawn_job::{JobFile, JobInfo};
use bydawn_ledger::{FindingKind, FindingQuery, Ledger};
use bydawn_report::{approval_in_words, counted, one_line, sample_in_words};
use bydawn_service::GlobalOptions;

use super::errors::write_groups;
use super::run::{Printing, perform};
use crate::signals::stop_signal;
use crate::terminal::{confirm, stdout};

/// Deliver what the brake holds and carry out a blocked deactivation, after showing them
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bydawn approve products.toml
  bydawn approve products.toml --except price
  bydawn errors products.toml --blocked --format csv > to-be-deactivated.csv
  bydawn approve products.toml --yes")]
pub struct ApproveCommand {
    /// The job file
    job: PathBuf,
    /// Deliver the held items without their changes to this field, which go on waiting; may be repeated
    #[arg(long, value_name = "FIELD")]
    except: Vec<String>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Approve only if what is waiting is still what this run found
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
        let destination = state.destination_at(&job.target.address())?.id;
        let waiting = AwaitingApproval::require(&state.ledger, destination)?;
        if self.run.is_some_and(|run| run != waiting.run) {
            return Err(Error::usage(format!("what is waiting now is that of run {}", waiting.run)));
        }
        waiting.check_exceptions(&self.except)?;
        if !self.yes {
            show(global, &info, &state.ledger, destination, &waiting)?;
            if !confirm(&format!("{}?", approval_in_words(&waiting, &self.except, "row")))? {
                return Ok(0);
            }
        }
        let options = Options { night: waiting.night, signal: stop_signal()?, ..Options::default() };
        let task = Task::Approve { except: self.except };
        Ok(perform(global, &info, &job, &state, task, &options, Printing::json_if(self.json))?.exit_code())
    }
}

fn show(
    global: &GlobalOptions,
    job: &JobInfo,
    ledger: &Ledger,
    destination: u64,
    waiting: &AwaitingApproval,
) -> Result<()> {
    let mut out = stdout();
    if waiting.held_records > 0 {
        let records = counted(waiting.held_records, "record");
        writeln!(out, "{}, night of {}: the brake holds {records}.", job.name, waiting.night)?;
        for hold in &waiting.holds {
            writeln!(out, "\n{}.", one_line(&hold.to_string()))?;
            hold.samples.iter().try_for_each(|it| writeln!(out, "  {}", one_line(&sample_in_words(hold, it))))?;
        }
        writeln!(out, "\nAll of them: {}", global.command_line("errors JOB --held --format csv", job))?;
        if !waiting.fields().is_empty() {
            writeln!(out, "To deliver them without a field, add --except FIELD.")?;
        }
        writeln!(out, "If the feed is wrong, mend it and run the job again.\n")?;
    }
    if waiting.blocked_rows > 0 {
        let blocked = FindingQuery::open(destination, &[FindingKind::Absent]);
        write_groups(&mut out, ledger, &blocked, job, &format!("blocked {}", waiting.removal.noun()))?;
        writeln!(out, "\nAll of them: {}", global.command_line("errors JOB --blocked --format csv", job))?;
    }
    Ok(out.flush()?)
}
