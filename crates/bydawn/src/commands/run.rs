use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bydawn_core::settings::redact;
use bydawn_core::{Error, ErrorKind, Result, Stop};
use bydawn_engine::{Job, Options, Summary, Task};
use bydawn_job::{JobFile, JobInfo};
use bydawn_ledger::{State, Status};
use bydawn_schedule::Window;
use bydawn_service::{GlobalOptions, find_jobs, history, notify_missed};
use jiff::Timestamp;
use serde_json::json;

use super::job_order::{awaited, in_order, only_file, worst};
use super::night::NightArgs;
use super::summary::print_summary;
use crate::progress::ProgressDisplay;
use crate::signals::stop_signal;
use crate::terminal::{exit_code, print_json, stdout};

/// Sync a job's feed into its target, or go on with the night's unfinished run
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bydawn run products.toml
  bydawn run products.toml --time-limit 2h --json
  bydawn run products.toml --scheduled
  bydawn run jobs
  bydawn run products.toml --only-failed
  bydawn run products.toml --replay 12 --key 100042")]
pub struct RunCommand {
    /// The job file; or several, or a folder of them, to run in the order of their schedule.after
    #[arg(required = true, value_name = "JOB")]
    jobs: Vec<PathBuf>,
    #[command(flatten)]
    night: NightArgs,
    /// Run as the schedule does: for the night of the latest cron start, within its deadline and budgets
    #[arg(long, conflicts_with_all = ["only_failed", "replay", "keys"])]
    scheduled: bool,
    /// The scheduled start that `serve` or `worker` runs this for. If its night is complete by now, nothing is run.
    #[arg(long, hide = true, requires = "scheduled")]
    start: Option<Timestamp>,
}

/// When the command began, and when its time limit is over.
#[derive(Clone, Copy)]
struct Span {
    now: Timestamp,
    deadline: Option<Instant>,
}

/// How a run's summary is shown.
#[derive(Clone, Copy)]
pub enum Printing {
    Text,
    Json,
    Nothing,
}

impl Printing {
    pub fn json_if(json: bool) -> Self {
        if json { Self::Json } else { Self::Text }
    }
}

impl RunCommand {
    pub fn execute(self, global: &GlobalOptions) -> Result<u8> {
        let span = Span { now: self.start.unwrap_or_else(Timestamp::now), deadline: self.night.deadline() };
        let Some(path) = only_file(&self.jobs) else { return self.run_several(global, span) };
        let summary = self.run_or_notify(global, path, span, Printing::json_if(self.night.json))?;
        Ok(summary.map_or(0, |summary| summary.exit_code()))
    }

    fn run_several(&self, global: &GlobalOptions, span: Span) -> Result<u8> {
        if let Some(option) = self.night.option_for_one_job() {
            return Err(Error::usage(format!("{option} is about one job, so name only its file")));
        }
        let (jobs, signal) = (in_order(find_jobs(global, &self.jobs)?)?, stop_signal()?);
        // No one job's deadline may end the waits of the others for a shared state.
        global.store()?.set_stop(Stop::new(span.deadline, signal.clone()));
        let printing = if self.night.json { Printing::Nothing } else { Printing::Text };
        let (mut codes, mut reports, mut incomplete) = (Vec::new(), Vec::new(), Vec::new());
        for (place, JobInfo { name, path, .. }) in jobs.iter().enumerate() {
            if place > 0 && !self.night.json {
                writeln!(stdout())?;
            }
            let is_stopped = signal.load(Relaxed) || span.deadline.is_some_and(|end| end <= Instant::now());
            let unmet = awaited(&jobs[place]).iter().find(|other| incomplete.contains(other));
            let waits = unmet.map(|other| format!("it waits for {other}, which did not complete"));
            if let Some(why) = waits.or(is_stopped.then(|| "the command was stopped".to_owned())) {
                log::warn!("{name} was not run, since {why}");
                reports.push(json!({ "job": name, "status": "skipped", "error": why }));
                codes.extend(is_stopped.then_some(4));
                incomplete.push(name);
                continue;
            }
            match self.run_or_notify(global, path, span, printing) {
                Ok(None) => {}
                Ok(Some(summary)) => {
                    incomplete.extend((summary.status != Status::Complete).then_some(name));
                    codes.push(summary.exit_code());
                    reports.push(json!(summary));
                }
                Err(error) => {
                    log::error!("{name}: {error}");
                    incomplete.push(name);
                    codes.push(exit_code(&error));
                    reports.push(json!({ "job": name, "status": "failed", "error": redact(&error.to_string()) }));
                }
            }
        }
        if self.night.json {
            print_json(&reports)?;
        }
        Ok(worst(codes))
    }

    /// `None` if the scheduled start's night is complete already.
    fn run_or_notify(
        &self,
        global: &GlobalOptions,
        path: &Path,
        span: Span,
        printing: Printing,
    ) -> Result<Option<Summary>> {
        self.run(global, path, span, printing).inspect_err(|error| {
            // Nobody reads the log of a scheduled run, so a failure to start is sent as a message, provided that
            // the job's channels can still be loaded.
            if self.scheduled
                && error.kind() != ErrorKind::Locked
                && let Ok((info, notifier)) = global.load(path, JobFile::notifier)
            {
                let stop = Stop::new(Some(Instant::now()), Arc::default());
                drop(notify_missed(global, &info, &notifier, window(&info, span.now), &error.to_string(), &stop));
            }
        })
    }

    fn run(&self, global: &GlobalOptions, path: &Path, span: Span, printing: Printing) -> Result<Option<Summary>> {
        // The channels are loaded too, so that one pass reports every mistake.
        let (info, ((job, task), _)) = global.load(path, |file| self.night.choose(file).zip(file.notifier()))?;
        let mut options = self.night.options(&info, &job)?;
        options.deadline = span.deadline;
        options.night = self.night.as_of.unwrap_or_else(|| info.timezone.to_datetime(span.now).date());
        if self.scheduled {
            options.scheduled = true;
            options.budgets = info.budgets;
        }
        if let Some(window) = window(&info, span.now).filter(|_| self.scheduled) {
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
            return Ok(None);
        }
        perform(global, &info, &job, &state, task, &options, printing).map(Some)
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
    printing: Printing,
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
    let printed = match printing {
        Printing::Text => print_summary(global, info, &summary),
        Printing::Json => print_json(&summary),
        Printing::Nothing => Ok(()),
    };
    if let Err(error) = printed {
        log::warn!("the summary could not be printed: {error}");
    }
    if still_ours.is_ok() {
        notifier.run_ended(state, &summary, &Stop::new(options.deadline, options.signal.clone()));
    }
    state.release();
    Ok(summary)
}
