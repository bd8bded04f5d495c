use bydawn_core::Result;
use bydawn_engine::{Job, Options, State, Summary, Task};
use bydawn_job::Heading;

use super::night::Night;
use super::summary::print_summary;
use crate::progress::Progress;
use crate::site::Site;
use crate::terminal::print_json;

/// Sync a job's feed into its target, or go on with the night's unfinished run
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bydawn run products.toml
  bydawn run products.toml --time-limit 2h --json
  bydawn run products.toml --only-failed
  bydawn run products.toml --replay 12 --key 100042")]
pub struct Run {
    #[command(flatten)]
    night: Night,
}

impl Run {
    pub fn execute(self, site: &Site) -> Result<u8> {
        let (heading, (job, task)) = site.load(&self.night.job, |file| self.night.choose(file))?;
        let options = self.night.options(&heading, &job)?;
        let state = site.lock_state(&heading)?;
        Ok(perform(site, (&heading, &job, &state), task, &options, self.night.json)?.exit_code())
    }
}

/// Runs a task on a locked state, and prints its summary.
pub fn perform(
    site: &Site,
    subject: (&Heading, &Job, &State),
    task: Task,
    options: &Options,
    json: bool,
) -> Result<Summary> {
    let (heading, job, state) = subject;
    let mut progress = Progress::start();
    let run = bydawn_engine::run(job, state, task, options, &mut |glimpse| progress.show(glimpse))?;
    drop(progress);
    // The run's outcome must be told even if the ledger, or standard output, no longer works.
    let summary = Summary::of(&job.name, &run, &state.ledger).unwrap_or_else(|_| Summary::brief(&job.name, &run));
    if let Some(error) = &summary.error {
        log::error!("{error}");
    }
    let printed = if json { print_json(&summary) } else { print_summary(site, heading, &summary) };
    if let Err(error) = printed {
        log::warn!("the summary could not be printed: {error}");
    }
    Ok(summary)
}
