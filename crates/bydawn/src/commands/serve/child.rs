//! A run in a process of its own, whose crash or hang takes nothing else with it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::thread::JoinHandle;
use std::time::Duration;

use bydawn_core::{OrFail, Result};
use bydawn_job::Heading;
use bydawn_report::{counts_in_words, headline};
use bydawn_schedule::{Ending, Window};
use serde_json::Value;

use crate::logging::LogFormat;
use crate::site::Site;

/// How long a run has to stop in order before it is killed.
pub const TIME_TO_STOP: Duration = Duration::from_secs(20);

pub enum End {
    Ran(Ending),
    /// No run began, for this reason.
    Refused(String),
    Died,
}

pub struct Child {
    heading: Heading,
    /// If the schedule started it.
    pub window: Option<Window>,
    started: jiff::Timestamp,
    process: std::process::Child,
    /// Ends with the last error that was logged.
    relay: JoinHandle<String>,
    /// Ends with whether one was printed, as it is by a run that could not store its end.
    summary: JoinHandle<bool>,
}

impl Child {
    /// `command` is what goes before the job file.
    pub fn start(program: &Path, site: &Site, job: &Heading, command: &[&str], window: Option<Window>) -> Result<Self> {
        let mut child = Command::new(program);
        let format = site.log_format;
        site.pass_on(child.args(command));
        child.args(window.map(|window| format!("--start={}", window.start)));
        // Else Ctrl-C would reach it twice, once through us, and a second signal does not stop it in order.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut child, 0);
        child.arg("--").arg(&job.path).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let started = jiff::Timestamp::now();
        let mut process = child.spawn().or_fail(format_args!("starting {}", program.display()))?;
        let (log, name) = (process.stderr.take(), job.name.clone());
        let relay = std::thread::spawn(move || log.map(|log| relay(log, &name, format)).unwrap_or_default());
        let output = process.stdout.take();
        let summary =
            std::thread::spawn(|| output.and_then(|mut it| io::copy(&mut it, &mut io::sink()).ok()) > Some(0));
        log::info!("{}: started `{}`", job.name, command.join(" "));
        Ok(Self { heading: job.clone(), window, started, process, relay, summary })
    }

    pub fn status(&mut self) -> Option<ExitStatus> {
        self.process.try_wait().ok().flatten()
    }

    /// Logs what came of a child that has ended.
    pub fn end(self, site: &Site, status: ExitStatus) -> End {
        let (name, latest) = (&self.heading.name, site.read_state(&self.heading).and_then(|it| it.ledger.latest_run()));
        let run = latest.ok().flatten().filter(|run| run.ended.is_some_and(|ended| ended >= self.started));
        let (error, has_summary) = (self.relay.join().unwrap_or_default(), self.summary.join().unwrap_or_default());
        if let Some(run) = &run {
            let outcome = headline(&bydawn_engine::Summary::brief(name, run));
            log::info!("{name}: run {}, night of {}: {outcome}. {}", run.id, run.night, counts_in_words(&run.counts));
        }
        match status.code() {
            Some(0 | 3 | 4) => End::Ran(Ending::Settled),
            Some(1) if run.is_some() || has_summary => End::Ran(Ending::Failed),
            Some(5) if self.window.is_some() => End::Ran(Ending::Locked),
            Some(1 | 2 | 5) => End::Refused(error),
            _ => {
                log::error!("{name}: the run died ({status})");
                End::Died
            }
        }
    }

    /// In order, where the system has a signal for that.
    pub fn stop(&mut self) {
        #[cfg(unix)]
        if self.status().is_none() {
            use rustix::process::{Pid, Signal, kill_process};
            let _ = kill_process(Pid::from_child(&self.process), Signal::TERM);
        }
        #[cfg(not(unix))]
        self.kill();
    }

    pub fn kill(&mut self) {
        // It fails only for a process that has ended.
        let _ = self.process.kill();
    }
}

/// Copies a child's log to ours, with the job's name on each entry.
fn relay(log: impl Read, job: &str, format: LogFormat) -> String {
    let (mut error, mut in_error) = (String::new(), false);
    for line in BufReader::new(log).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        let timed = line.split_once(' ').filter(|(time, _)| time.parse::<jiff::Timestamp>().is_ok());
        let line = if format == LogFormat::Json {
            let entry = serde_json::from_str(&line).ok().filter(Value::is_object);
            let mut entry = entry.unwrap_or_else(|| serde_json::json!({ "level": "error", "message": line }));
            if entry["level"] == "error" {
                error = entry["message"].as_str().unwrap_or_default().to_owned();
            }
            entry["job"] = job.into();
            entry.to_string()
        } else if let Some((time, message)) = timed {
            in_error = message.strip_prefix("error: ").map(|text| error = text.to_owned()).is_some();
            format!("{time} {job}: {message}")
        } else {
            error.extend(in_error.then(|| format!("\n{line}")));
            line.into_owned()
        };
        drop(writeln!(std::io::stderr(), "{line}"));
    }
    error
}
