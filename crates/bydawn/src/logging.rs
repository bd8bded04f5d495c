//! The log on standard error: for people on a terminal, with times otherwise, or as JSON lines.

use std::io::{IsTerminal, Write};
use std::sync::OnceLock;

use bydawn_core::settings::redact;
use indicatif::ProgressBar;
use jiff::Timestamp;
use log::{Level, LevelFilter, Log, Metadata, Record};
use parking_lot::Mutex;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

struct Logger(LogFormat);

static LOGGER: OnceLock<Logger> = OnceLock::new();

pub fn start(format: LogFormat) {
    if log::set_logger(LOGGER.get_or_init(|| Logger(format))).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}

/// Whether a person is watching standard error.
pub fn is_watched() -> bool {
    std::io::stderr().is_terminal() && LOGGER.get().is_some_and(|logger| logger.0 == LogFormat::Text)
}

static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Names the progress bar that is on the terminal now, so that log lines are written above it.
pub fn set_bar(bar: Option<ProgressBar>) {
    *BAR.lock() = bar;
}

/// Lets `write` use standard error without garbling the bar.
fn above_the_bar(write: impl FnOnce()) {
    let bar = BAR.lock().clone();
    match bar {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

impl Log for Logger {
    /// Libraries log URLs and payloads, so only our own lines pass.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("bydawn")
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let time = format!("{:.0}", Timestamp::now());
        let message = redact(&record.args().to_string());
        let level =
            if record.level() == Level::Warn { "warning".to_owned() } else { record.level().as_str().to_lowercase() };
        let line = match self.0 {
            LogFormat::Json => serde_json::json!({ "time": time, "level": level, "message": message }).to_string(),
            LogFormat::Text => {
                let message = message.lines().map(bydawn_report::one_line).collect::<Vec<_>>().join("\n");
                let time = if is_watched() { String::new() } else { time + " " };
                if record.level() == Level::Info {
                    format!("{time}{message}")
                } else {
                    format!("{time}{level}: {message}")
                }
            }
        };
        // A closed log must not end a run.
        above_the_bar(|| drop(writeln!(std::io::stderr(), "{line}")));
    }

    fn flush(&self) {}
}
