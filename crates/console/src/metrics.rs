//! Gauges in Prometheus's text format.

use std::collections::BTreeMap;

use bydawn_core::Result;
use bydawn_ledger::{FindingKind, Status};
use jiff::Timestamp;

use crate::console::Console;
use crate::job::Job;

/// By name: the help text, and the samples' lines.
#[derive(Default)]
struct Gauges(BTreeMap<&'static str, (&'static str, String)>);

impl Gauges {
    fn set(&mut self, name: &'static str, help: &'static str, labels: &str, value: impl std::fmt::Display) {
        self.0.entry(name).or_insert((help, String::new())).1 += &format!("bydawn_{name}{{{labels}}} {value}\n");
    }
}

/// Prometheus keeps the label `job` for itself.
fn label(job: &str) -> String {
    format!("sync=\"{}\"", job.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

pub fn render(console: &Console) -> String {
    let mut gauges = Gauges::default();
    for job in console.jobs() {
        let (name, is_readable) = match &job {
            Ok(job) => (job.name(), measure(job, &mut gauges).is_ok()),
            Err(broken) => (broken.name.as_str(), false),
        };
        gauges.set("job_ok", "Whether the job's file and state can be read.", &label(name), u8::from(is_readable));
    }
    let family =
        |(name, (help, samples))| format!("# HELP bydawn_{name} {help}\n# TYPE bydawn_{name} gauge\n{samples}");
    gauges.0.into_iter().map(family).collect()
}

fn measure(job: &Job, gauges: &mut Gauges) -> Result<()> {
    let sync = &label(job.name());
    let seconds = |time: Timestamp| time.as_second();
    let success = job.last_success()?.and_then(|run| run.ended).map_or(0, seconds);
    gauges.set("last_success_timestamp_seconds", "When the latest complete night ended, or 0.", sync, success);
    gauges.set("running", "Whether a run is queued or live.", sync, u8::from(job.is_busy()));
    gauges.set("open_errors", "Records that wait to be mended.", sync, job.count(FindingKind::ERRORS)?);
    gauges.set("blocked_deactivations", "Rows that wait for approval.", sync, job.count(&[FindingKind::Absent])?);
    let held = job.count(&[FindingKind::Abnormal])?;
    gauges.set("blocked_changes", "Records that the brake holds until they are approved.", sync, held);
    if let Some(start) = job.served.next_start {
        gauges.set("next_start_timestamp_seconds", "When the schedule next starts the job.", sync, seconds(start));
    }
    let ended = |run: &&bydawn_ledger::Run| run.kind == bydawn_ledger::RunKind::Night && run.status != Status::Running;
    let Some(run) = job.runs.iter().find(ended) else { return Ok(()) };
    gauges.set("last_run_duration_seconds", "How long the latest night took.", sync, run.effort.seconds);
    gauges.set("last_run_alerts", "Alerts of the latest night.", sync, run.alerts.len());
    if let Some(megabytes) = run.effort.peak_memory_mb {
        gauges.set("last_run_peak_memory_bytes", "The latest night's peak memory.", sync, megabytes << 20);
    }
    for status in [Status::Complete, Status::Incomplete, Status::Failed] {
        let labels = format!("{sync},status=\"{}\"", status.name());
        gauges.set(
            "last_run_status",
            "1 for the way that the latest night ended.",
            &labels,
            u8::from(run.status == status),
        );
    }
    let totals = [("read", run.counts.read), ("deactivated", run.counts.deactivated)];
    for (outcome, count) in totals.into_iter().chain(run.counts.outcomes()) {
        gauges.set("last_run_records", "The latest night's counts.", &format!("{sync},outcome=\"{outcome}\""), count);
    }
    Ok(())
}
