//! Shows how far a run has come: a bar on a terminal, and otherwise a line in the log now and then.

use std::time::{Duration, Instant};

use bydawn_engine::Progress;
use bydawn_report::{counted, grouped};
use indicatif::{ProgressBar, ProgressStyle};

use crate::logging::{is_watched, set_bar};

const BETWEEN_LINES: Duration = Duration::from_secs(30);

pub struct ProgressDisplay {
    bar: Option<ProgressBar>,
    last_line: Instant,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner())
}

impl ProgressDisplay {
    pub fn start() -> Self {
        let bar = is_watched().then(|| ProgressBar::no_length().with_style(style("{spinner} {elapsed} {wide_msg}")));
        set_bar(bar.clone());
        Self { bar, last_line: Instant::now() }
    }

    pub fn show(&mut self, progress: Progress) {
        let done = progress.committed;
        let words = format!(
            "{} fetched, {} read, {} done: {} written, {} with errors",
            counted(progress.parts_fetched, "part"),
            counted(progress.read, "record"),
            grouped(done.read),
            grouped(done.written()),
            grouped(done.invalid + done.failed),
        );
        if let Some(bar) = &self.bar {
            if let (Some(total), None) = (progress.total, bar.length()) {
                bar.set_length(total);
                bar.set_style(style("{bar:24} {percent:>3}% {elapsed} {wide_msg}"));
            }
            bar.set_position(done.read);
            bar.set_message(words);
        } else if self.last_line.elapsed() >= BETWEEN_LINES {
            self.last_line = Instant::now();
            log::info!("run {}: {words}", progress.run);
        }
    }
}

impl Drop for ProgressDisplay {
    fn drop(&mut self) {
        set_bar(None);
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
