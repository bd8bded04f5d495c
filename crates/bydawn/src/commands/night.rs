//! The options that `run` and `plan` share.

use std::time::Instant;

use bydawn_core::settings::{Period, suggestion};
use bydawn_core::{Error, Result};
use bydawn_engine::fields::Fields;
use bydawn_engine::{Job, Options, Task};
use bydawn_job::{JobFile, JobInfo};
use jiff::civil::Date;

use crate::signals::stop_signal;

#[derive(clap::Args)]
pub struct NightArgs {
    /// The night, as 2027-01-10 [default: today in the job's time zone]
    #[arg(long, value_name = "DATE", value_parser = date)]
    pub as_of: Option<Date>,
    /// Print the summary as one JSON object
    #[arg(long)]
    pub json: bool,
    /// Stop in order after this long, as 90s or 2h
    #[arg(long, value_name = "PERIOD")]
    time_limit: Option<Period>,
    /// Send every record, changed or not
    #[arg(long)]
    force: bool,
    /// Have an incremental job read everything, and not only what changed
    #[arg(long, conflicts_with_all = ["only_failed", "replay", "keys"])]
    full: bool,
    /// Resend only what the target refused, without the source
    #[arg(long, conflicts_with = "replay")]
    only_failed: bool,
    /// Sync a run's retained parts again, without the source
    #[arg(long, value_name = "RUN")]
    replay: Option<u64>,
    /// Send only this item, changed or not; may be repeated. Join a composite key's values with |
    #[arg(long = "key", value_name = "KEY")]
    keys: Vec<String>,
    /// Allow a night before the latest complete one
    #[arg(long)]
    rewind: bool,
    /// Go on though the feed no longer has these fields
    #[arg(long, value_name = "FIELDS", value_delimiter = ',')]
    accept_missing: Vec<String>,
    /// Let these fields change in any number of items tonight, as for a new price list
    #[arg(long, value_name = "FIELDS", value_delimiter = ',')]
    accept_changes: Vec<String>,
    /// Give up the retained parts that a feed of changes can no longer read, and the nights that it has missed
    #[arg(long)]
    accept_lost: bool,
    /// Start a job with no name from nothing, though a job whose file is gone has written to the same tables
    #[arg(long)]
    pub fresh: bool,
}

pub fn date(text: &str) -> Result<Date, &'static str> {
    // The parser alone would drop a time and its offset.
    let date = text.parse::<Date>().ok().filter(|date| date.to_string() == text && date.year() >= 1000);
    date.ok_or("expected a day of the calendar as year-month-day, such as 2027-01-10")
}

impl NightArgs {
    pub fn choose(&self, file: &mut JobFile) -> Option<(Job, Task)> {
        let job = file.job();
        let task = match self.replay {
            Some(run) => Task::Replay(run),
            None if self.only_failed => Task::OnlyFailed,
            None => Task::Fetch(file.source()?),
        };
        Some((job?, task))
    }

    /// When the time limit is over, if it begins now.
    pub fn deadline(&self) -> Option<Instant> {
        self.time_limit.and_then(|limit| Instant::now().checked_add(limit.0))
    }

    /// An option that is set, and that makes sense for one job only.
    pub fn option_for_one_job(&self) -> Option<&'static str> {
        let options = [
            ("--key", !self.keys.is_empty()),
            ("--replay", self.replay.is_some()),
            ("--accept-missing", !self.accept_missing.is_empty()),
            ("--accept-changes", !self.accept_changes.is_empty()),
            ("--accept-lost", self.accept_lost),
        ];
        options.into_iter().find(|option| option.1).map(|option| option.0)
    }

    pub fn options(&self, info: &JobInfo, job: &Job) -> Result<Options> {
        let all = Fields::of(&*job.mapper).all();
        let fields = || all.iter().map(|column| column.name.as_str());
        let names = || fields().chain(job.mapper.inputs().iter().map(|input| input.path.as_str()));
        if let Some(unknown) = self.accept_missing.iter().find(|name| !names().any(|known| known == *name)) {
            return Err(Error::usage(format!(
                "--accept-missing: the job has no field `{unknown}`{}",
                suggestion(unknown, fields())
            )));
        }
        if let Some(unknown) = self.accept_changes.iter().find(|name| !fields().any(|known| known == *name)) {
            let advice = suggestion(unknown, fields());
            return Err(Error::usage(format!("--accept-changes: the job has no field `{unknown}`{advice}")));
        }
        if self.full && job.relies_on_retained_parts() {
            return Err(Error::usage("--full: the job reads a feed of changes, and has no [incremental] section"));
        }
        Ok(Options {
            night: self.as_of.unwrap_or_else(|| info.today()),
            force: self.force,
            full: self.full,
            rewind: self.rewind,
            keys: self.keys.clone(),
            accept_missing: self.accept_missing.clone(),
            accept_changes: self.accept_changes.clone(),
            accept_lost: self.accept_lost,
            deadline: self.deadline(),
            signal: stop_signal()?,
            ..Options::default()
        })
    }
}
