//! Gauges for Prometheus. They are read from the ledgers for each request, so they also tell of runs started elsewhere.

use std::collections::HashMap;

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use bydawn_core::{OrFail, Result};
use bydawn_ledger::{FindingKind, RunKind, Status};
use prometheus::{GaugeVec, Opts, Registry, TEXT_FORMAT, TextEncoder};

use crate::console::Console;
use crate::context::RequestHead;
use crate::http::{HttpResult, Params, blocking};
use crate::job::Job;
use crate::scheduler::ServedJob;

const WRITING: &str = "writing the metrics";
/// The label with the job's name. Prometheus keeps `job` for itself.
const SYNC: &str = "sync";

/// Each gauge's name without `bydawn_`, its labels and its help text.
const GAUGES: [(&str, &[&str], &str); 12] = [
    ("job_ok", &[SYNC], "Whether the job's file and state can be read."),
    ("last_success_timestamp_seconds", &[SYNC], "When the latest complete night ended, or 0."),
    ("next_start_timestamp_seconds", &[SYNC], "When the schedule next starts the job."),
    ("running", &[SYNC], "Whether a run is queued or live."),
    ("open_errors", &[SYNC], "Records that wait to be mended."),
    ("blocked_deactivations", &[SYNC], "Rows that wait for approval."),
    ("blocked_changes", &[SYNC], "Records that the brake holds until they are approved."),
    ("last_run_duration_seconds", &[SYNC], "How long the latest night took."),
    ("last_run_alerts", &[SYNC], "Alerts of the latest night."),
    ("last_run_peak_memory_bytes", &[SYNC], "The latest night's peak memory."),
    ("last_run_status", &[SYNC, "status"], "1 for the way that the latest night ended."),
    ("last_run_records", &[SYNC, "outcome"], "The latest night's counts."),
];

/// Without a users file, the metrics need no login.
pub async fn serve(head: RequestHead) -> HttpResult {
    blocking(move || {
        let console = head.console.clone();
        let is_open = console.authenticator.takes_token();
        let jobs = if is_open { console.scheduler.jobs() } else { head.with(Params::default())?.jobs() };
        Ok(([(CONTENT_TYPE, format!("{TEXT_FORMAT}; charset=utf-8"))], render(&console, jobs)?).into_response())
    })
    .await
}

struct Gauges(HashMap<&'static str, GaugeVec>);

impl Gauges {
    fn register(registry: &Registry) -> prometheus::Result<Self> {
        let mut gauges = HashMap::new();
        for (name, labels, help) in GAUGES {
            let gauge = GaugeVec::new(Opts::new(name, help).namespace("bydawn"), labels)?;
            registry.register(Box::new(gauge.clone()))?;
            gauges.insert(name, gauge);
        }
        Ok(Self(gauges))
    }

    fn set(&self, name: &str, labels: &[&str], value: f64) {
        self.0[name].with_label_values(labels).set(value);
    }
}

fn render(console: &Console, jobs: Vec<ServedJob>) -> Result<String> {
    let registry = Registry::new();
    let gauges = Gauges::register(&registry).or_fail(WRITING)?;
    for served in jobs {
        let info = served.info.clone();
        if served.problem.is_some() {
            gauges.set("job_ok", &[&info.path.to_string_lossy()], 0.0);
            continue;
        }
        let is_readable = console.open(served).and_then(|job| measure(&job, &gauges)).is_ok();
        gauges.set("job_ok", &[&info.name], is_readable.into());
    }
    TextEncoder::new().encode_to_string(&registry.gather()).or_fail(WRITING)
}

fn measure(job: &Job, gauges: &Gauges) -> Result<()> {
    let set = |name, value: f64| gauges.set(name, &[job.name()], value);
    let success = job.last_success()?.and_then(|run| run.ended);
    set("last_success_timestamp_seconds", success.map_or(0, |time| time.as_second()) as f64);
    set("running", job.is_busy().into());
    set("open_errors", job.count(FindingKind::ERRORS)? as f64);
    set("blocked_deactivations", job.count(&[FindingKind::Absent])? as f64);
    set("blocked_changes", job.count(&[FindingKind::Abnormal])? as f64);
    if let Some(start) = job.served.outlook.next_start {
        set("next_start_timestamp_seconds", start.as_second() as f64);
    }
    let ended = job.runs.iter().find(|run| run.kind == RunKind::Night && run.status != Status::Running);
    let Some(run) = ended else { return Ok(()) };
    set("last_run_duration_seconds", run.effort.seconds);
    set("last_run_alerts", run.alerts.len() as f64);
    if let Some(megabytes) = run.effort.peak_memory_mb {
        set("last_run_peak_memory_bytes", (megabytes << 20) as f64);
    }
    for status in [Status::Complete, Status::Incomplete, Status::Failed] {
        gauges.set("last_run_status", &[job.name(), status.name()], (run.status == status).into());
    }
    let totals = [("read", run.counts.read), ("deactivated", run.counts.deactivated)];
    for (outcome, count) in totals.into_iter().chain(run.counts.outcomes()) {
        gauges.set("last_run_records", &[job.name(), outcome], count as f64);
    }
    Ok(())
}
