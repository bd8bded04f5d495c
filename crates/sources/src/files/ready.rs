use std::time::{Duration, Instant};

use bydawn_core::settings::{Mistakes, Period};
use bydawn_core::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::FileSystem;
use super::find::Found;
use crate::template::Template;

/// When a file is whole. If both `marker` and `stable_for` are set, both must hold.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub(super) struct ReadySettings {
    /// The name of a file that the sender puts beside the data when it is done. It must be no older than the data.
    /// It may hold `{{file}}` (the data's name), `{{stem}}` (that without its extension) and `{{night}}`. Default: none.
    marker: Option<String>,
    /// How long the size and time of the files must stay the same. Default: not at all.
    stable_for: Option<Period>,
    /// The pause between looks. Default: `"10s"`.
    poll: Option<Period>,
    /// How long to wait in all. Default: `"30m"`.
    give_up_after: Option<Period>,
}

pub(super) struct Ready {
    marker: Option<Template>,
    stable_for: Duration,
    poll: Duration,
    pub give_up_after: Duration,
    /// Whether the job has `ready` at all. If not, a run by hand waits for nothing.
    pub is_set: bool,
}

/// One wait for files. It outlasts a failed look, so that a broken connection does not start the clock again.
pub(super) struct Wait {
    pub began: Instant,
    files: Vec<Found>,
    unchanged_since: Instant,
}

impl Wait {
    pub fn new() -> Self {
        Self { began: Instant::now(), files: Vec::new(), unchanged_since: Instant::now() }
    }

    pub fn saw(&mut self, files: &[Found]) {
        if self.files != files {
            (self.files, self.unchanged_since) = (files.to_vec(), Instant::now());
        }
    }
}

impl Ready {
    pub fn load(settings: Option<ReadySettings>, mistakes: &mut Mistakes) -> Self {
        let is_set = settings.is_some();
        let ReadySettings { marker, stable_for, poll, give_up_after } = settings.unwrap_or_default();
        if marker.as_ref().is_some_and(|marker| marker.is_empty() || marker.contains(['*', '?'])) {
            mistakes.note(&["marker"], "expected a name without wildcards, such as `{{file}}.done`");
        }
        let ready = Self {
            marker: marker.and_then(|marker| mistakes.take(&["marker"], Template::parse(&marker, &["file", "stem"]))),
            stable_for: stable_for.map_or(Duration::ZERO, |period| period.0),
            poll: poll.unwrap_or(Period::seconds(10)).0,
            give_up_after: give_up_after.unwrap_or(Period::seconds(30 * 60)).0,
            is_set,
        };
        if ready.poll.is_zero() {
            mistakes.note(&["poll"], "must be more than zero");
        }
        if ready.stable_for > ready.give_up_after {
            mistakes.note(&["stable_for"], "is longer than `give_up_after`, so no file could ever be ready");
        }
        ready
    }

    /// The path of the marker that belongs to a file.
    pub fn marker(&self, cx: &Context, path: &str) -> Option<String> {
        let (folder, file) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
        let marker = self.marker.as_ref()?.fill(cx.night, &[("file", file), ("stem", stem)], str::to_owned);
        Some(if marker.starts_with('/') { marker } else { format!("{folder}{marker}") })
    }

    /// Why the files that `wait` saw last are not ready, if they are not.
    pub fn objection(&self, cx: &Context, system: &mut impl FileSystem, wait: &Wait) -> Result<Option<String>> {
        for file in &wait.files {
            let Some(marker) = self.marker(cx, &file.path) else { break };
            let fault = match system.stat(cx, &marker)? {
                None => "is missing",
                Some(stat) if stat.modified < file.stat.modified => "is older than the data",
                Some(_) => continue,
            };
            return Ok(Some(format!("the marker {} {fault}", system.describe(&marker))));
        }
        let settling = wait.unchanged_since.elapsed() < self.stable_for;
        Ok(settling.then(|| format!("the data has not stayed the same for {:?}", self.stable_for)))
    }

    /// The time until the next look.
    pub fn pause(&self, wait: &Wait) -> Duration {
        let until_stable = self.stable_for.checked_sub(wait.unchanged_since.elapsed()).unwrap_or(self.poll);
        self.poll.min(until_stable).min(self.give_up_after.saturating_sub(wait.began.elapsed()))
    }
}
