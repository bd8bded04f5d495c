use std::sync::Arc;
use std::time::{Duration, Instant};

use bydawn_core::{ErrorKind, Result, Stop};
use bydawn_engine::{Job, Options, State, Status, Summary, Task};
use bydawn_job::{Heading, JobFile};
use bydawn_notify::Notifier;
use bydawn_schedule::Window;
use bydawn_store::Access;
use jiff::Timestamp;

use super::night::Night;
use super::serve::history;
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
  bydawn run products.toml --scheduled
  bydawn run products.toml --only-failed
  bydawn run products.toml --replay 12 --key 100042")]
pub struct Run {
    #[command(flatten)]
    night: Night,
    /// Run as the schedule does: for the night of the latest cron start, within its deadline and budgets
    #[arg(long, conflicts_with_all = ["only_failed", "replay", "keys"])]
    scheduled: bool,
    /// The start that a scheduler of ours means. If another machine has completed it meanwhile, nothing is run.
    #[arg(long, hide = true, requires = "scheduled")]
    start: Option<Timestamp>,
}

impl Run {
    pub fn execute(self, site: &Site) -> Result<u8> {
        let now = self.start.unwrap_or_else(Timestamp::now);
        self.run(site, now).inspect_err(|error| {
            // Nobody reads the log of a scheduled run, so what kept it from starting is told, if the file still says to whom.
            if self.scheduled
                && error.kind() != ErrorKind::Locked
                && let Ok((heading, notifier)) = site.load(&self.night.job, JobFile::notifier)
            {
                let stop = Stop::new(Some(Instant::now()), Arc::default());
                drop(tell_missed(site, &heading, &notifier, window(&heading, now), &error.to_string(), &stop));
            }
        })
    }

    fn run(&self, site: &Site, now: Timestamp) -> Result<u8> {
        // The channels are chosen too, so that one pass reports every mistake.
        let (heading, ((job, task), _)) =
            site.load(&self.night.job, |file| self.night.choose(file).zip(file.notifier()))?;
        let mut options = self.night.options(&heading, &job)?;
        if self.scheduled {
            (options.scheduled, options.budgets) = (true, heading.budgets);
        }
        if let Some(window) = window(&heading, now).filter(|_| self.scheduled) {
            let left = window.deadline.map(|end| end.duration_since(Timestamp::now()).try_into().unwrap_or_default());
            let deadline = left.map(|left: Duration| Instant::now() + left);
            options.night = self.night.as_of.unwrap_or(window.night);
            options.deadline = options.deadline.into_iter().chain(deadline).min();
            if left == Some(Duration::ZERO) {
                log::warn!(
                    "the deadline of the night of {} has passed; a run by hand is not bound by it",
                    window.night
                );
            }
        }
        site.home()?.heed(Stop::new(options.deadline, options.signal.clone()));
        let state = site.lock_state(&heading)?;
        if let Some(window) = self.start.and_then(|start| window(&heading, start))
            && history(&state)?.completes(&window)
        {
            log::info!("the night of {} is complete already", window.night);
            return Ok(0);
        }
        Ok(perform(site, (&heading, &job, &state), task, &options, self.night.json)?.exit_code())
    }
}

fn window(job: &Heading, now: Timestamp) -> Option<Window> {
    job.schedule.as_ref()?.timetable.window_of_run(now)
}

/// Tells of a scheduled run that did not begin, even if the job's state cannot be written.
pub fn tell_missed(
    site: &Site,
    job: &Heading,
    notifier: &Notifier,
    window: Option<Window>,
    reason: &str,
    stop: &Stop,
) -> Result<()> {
    if notifier.has_channels() {
        let state = site.open_state(job, Access::Annotate).or_else(|_| State::temporary())?;
        let due = window.map_or_else(|| (Timestamp::now(), job.today()), |window| (window.start, window.night));
        notifier.missed(&state, due, reason, stop);
    }
    Ok(())
}

/// Runs a task on a locked state, prints its summary, sends its messages and gives up the lock.
pub fn perform(
    site: &Site,
    subject: (&Heading, &Job, &State),
    task: Task,
    options: &Options,
    json: bool,
) -> Result<Summary> {
    let (heading, job, state) = subject;
    let (_, notifier) = site.load(&heading.path, JobFile::notifier)?;
    notifier.catch_up(state);
    let mut progress = Progress::start();
    let run = bydawn_engine::run(job, state, task, options, &mut |glimpse| progress.show(glimpse))?;
    drop(progress);
    // A run that was taken over is another process's to finish, and to tell of.
    let still_ours = state.confirm_not_taken_over();
    if run.status != Status::Complete {
        still_ours.clone()?;
    }
    // The run's outcome must be told even if the ledger, or standard output, no longer works.
    let summary = Summary::of(&job.name, &run, &state.ledger).unwrap_or_else(|_| Summary::brief(&job.name, &run));
    if let Some(error) = &summary.error {
        log::error!("{error}");
    }
    let printed = if json { print_json(&summary) } else { print_summary(site, heading, &summary) };
    if let Err(error) = printed {
        log::warn!("the summary could not be printed: {error}");
    }
    if still_ours.is_ok() {
        notifier.run_ended(state, &summary, &Stop::new(options.deadline, options.signal.clone()));
    }
    state.release();
    Ok(summary)
}
