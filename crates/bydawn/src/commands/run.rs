use std::sync::Arc;
use std::time::{Duration, Instant};

use bydawn_core::{ErrorKind, Result, Stop};
use bydawn_engine::{Job, Options, Summary, Task};
use bydawn_job::{JobFile, JobInfo};
use bydawn_ledger::{State, Status};
use bydawn_schedule::Window;
use bydawn_service::{GlobalOptions, history, notify_missed};
use jiff::Timestamp;

use super::night::NightArgs;
use super::summary::print_summary;
use crate::progress::ProgressDisplay;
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
pub struct RunCommand {
    #[command(flatten)]
    night: NightArgs,
    /// Run as the schedule does: for the night of the latest cron start, within its deadline and budgets
    #[arg(long, conflicts_with_all = ["only_failed", "replay", "keys"])]
    scheduled: bool,
    /// The scheduled start that `serve` or `worker` runs this for. If its night is complete by now, nothing is run.
    #[arg(long, hide = true, requires = "scheduled")]
    start: Option<Timestamp>,
}

impl RunCommand {
    pub fn execute(self, global: &GlobalOptions) -> Result<u8> {
        let now = self.start.unwrap_or_else(Timestamp::now);
        self.run(global, now).inspect_err(|error| {
            // Nobody reads the log of a scheduled run, so a failure to start is sent as a message, provided that
            // the job's channels can still be loaded.
            if self.scheduled
                && error.kind() != ErrorKind::Locked
                && let Ok((info, notifier)) = global.load(&self.night.job, JobFile::notifier)
            {
                let stop = Stop::new(Some(Instant::now()), Arc::default());
                drop(notify_missed(global, &info, &notifier, window(&info, now), &error.to_string(), &stop));
            }
        })
    }

    fn run(&self, global: &GlobalOptions, now: Timestamp) -> Result<u8> {
        // The channels are loaded too, so that one pass reports every mistake.
        let (info, ((job, task), _)) =
            global.load(&self.night.job, |file| self.night.choose(file).zip(file.notifier()))?;
        let mut options = self.night.options(&info, &job)?;
        if self.scheduled {
            options.scheduled = true;
            options.budgets = info.budgets;
        }
        if let Some(window) = window(&info, now).filter(|_| self.scheduled) {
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
        global.store()?.set_stop(Stop::new(options.deadline, options.signal.clone()));
        let state = global.lock_state(&info)?;
        if !self.night.fresh {
            global.check_first_run(&info, &job, &state)?;
            options.notices.extend(global.changed_name(&info, &job, &state)?);
        }
        if let Some(window) = self.start.and_then(|start| window(&info, start))
            && history(&state)?.completes(&window)
        {
            log::info!("the night of {} is complete already", window.night);
            return Ok(0);
        }
        Ok(perform(global, &info, &job, &state, task, &options, self.night.json)?.exit_code())
    }
}

fn window(job: &JobInfo, now: Timestamp) -> Option<Window> {
    job.schedule.as_ref()?.timetable.window_of_run(now)
}

/// Runs a task on a locked state, prints its summary, sends its messages and gives up the lock.
pub fn perform(
    global: &GlobalOptions,
    info: &JobInfo,
    job: &Job,
    state: &State,
    task: Task,
    options: &Options,
    json: bool,
) -> Result<Summary> {
    let (_, notifier) = global.load(&info.path, JobFile::notifier)?;
    notifier.catch_up(state);
    let notices = options.notices.iter().cloned().chain(global.override_warning()).collect();
    let options = &Options { notices, ..options.clone() };
    let mut display = ProgressDisplay::start();
    let run = bydawn_engine::run(job, state, task, options, &mut |progress| display.show(progress))?;
    drop(display);
    // If another process has taken the run over, that process finishes the run and sends its messages.
    let still_ours = state.confirm_not_taken_over();
    if run.status != Status::Complete {
        still_ours.clone()?;
    }
    // The run's outcome must be reported even if the ledger, or standard output, no longer works.
    let summary = Summary::of(&job.name, &run, &state.ledger).unwrap_or_else(|_| Summary::brief(&job.name, &run));
    if let Some(error) = &summary.error {
        log::error!("{error}");
    }
    let printed = if json { print_json(&summary) } else { print_summary(global, info, &summary) };
    if let Err(error) = printed {
        log::warn!("the summary could not be printed: {error}");
    }
    if still_ours.is_ok() {
        notifier.run_ended(state, &summary, &Stop::new(options.deadline, options.signal.clone()));
    }
    state.release();
    Ok(summary)
}
