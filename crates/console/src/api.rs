//! The console's data as JSON. It only reads.

use bydawn_core::Result;
use bydawn_engine::Summary;
use bydawn_ledger::FindingKind;
use serde_json::{Value, json};

use crate::console::Console;
use crate::http::{HttpError, HttpResult, Request};
use crate::job::{Job, page_of};
use crate::queue::{Filter, PAGE_SIZE};

pub fn jobs(console: &Console) -> HttpResult<Value> {
    let jobs = console.jobs().map(|job| match job {
        Ok(job) => status(&job),
        Err(broken) => Ok(json!({ "name": broken.name, "error": broken.why })),
    });
    Ok(jobs.collect::<Result<_>>()?)
}

fn status(job: &Job) -> Result<Value> {
    Ok(json!({
        "name": job.name(),
        "error": job.served.refusal,
        "running": job.is_busy(),
        "next_start": job.served.next_start,
        "deadline": job.served.deadline,
        "last_success": job.last_success()?.and_then(|run| run.ended),
        "open_errors": job.count(FindingKind::ERRORS)?,
        "awaiting_approval": job.count(&[FindingKind::Absent])?,
        "latest_run": job.runs.first().map(|run| Summary::brief(job.name(), run)),
    }))
}

pub fn of_job(console: &Console, job: &Job, request: &Request, path: &[&str]) -> HttpResult<Value> {
    let ledger = &job.state.ledger;
    let page = request.page()?;
    Ok(match path {
        [] => status(job)?,
        ["runs"] => job.runs.iter().map(|run| json!(Summary::brief(job.name(), run))).collect(),
        ["runs", id] => json!(Summary::of(job.name(), &job.run(id)?, ledger)?),
        ["errors"] => {
            let filter = Filter::of(job, request)?;
            let groups = ledger.finding_groups(&filter.query())?;
            let entries = page_of(ledger, &filter.query(), PAGE_SIZE, page)?.into_iter().map(|finding| {
                let mut entry = json!(finding);
                entry["escalated"] = finding.is_escalated(job.info.alerts.escalation_night()).into();
                entry
            });
            let total: u64 = groups.iter().map(|group| group.count).sum();
            let entries: Value = entries.collect();
            json!({ "total": total, "page": page, "page_size": PAGE_SIZE, "groups": groups, "entries": entries })
        }
        ["explain"] => {
            json!(console.explain(job, request.text("key").ok_or_else(|| HttpError::bad("`key` is missing."))?)?)
        }
        ["activity"] => json!(ledger.audit_trail(PAGE_SIZE, (page - 1) * PAGE_SIZE)?),
        _ => return Err(HttpError::missing("There is nothing at this address.")),
    })
}
