//! The console's data as JSON. It only reads.

use bydawn_core::Result;
use bydawn_engine::Summary;
use bydawn_ledger::{Correction, FindingKind};
use serde_json::{Value, json};

use crate::context::RequestContext;
use crate::http::{HttpError, HttpResult};
use crate::job::{Job, page_of};
use crate::queue::{Filter, PAGE_SIZE};

pub fn jobs(cx: &RequestContext) -> HttpResult<Value> {
    let jobs = cx.jobs().into_iter().map(|served| match (&served.problem, cx.console.open(served.clone())) {
        (Some(problem), _) => Ok(json!({ "name": served.info.path.to_string_lossy(), "error": problem })),
        (None, Err(error)) => Ok(json!({ "name": served.info.name, "error": error.to_string() })),
        (None, Ok(job)) => status(&job),
    });
    Ok(jobs.collect::<Result<_>>()?)
}

fn status(job: &Job) -> Result<Value> {
    Ok(json!({
        "name": job.name(),
        "error": job.served.problem.as_deref().or(job.served.standing_refusal(job.runs.first())),
        "running": job.is_busy(),
        "next_start": job.served.outlook.next_start,
        "retry_at": job.served.pending_retry(job.last_night()),
        "deadline": job.served.deadline,
        "last_success": job.last_success()?.and_then(|run| run.ended),
        "open_errors": job.count(FindingKind::ERRORS)?,
        "awaiting_approval": job.count(&[FindingKind::Absent])?,
        "latest_run": job.runs.first().map(|run| Summary::brief(job.name(), run)),
    }))
}

pub fn job(_: &RequestContext, job: &Job) -> HttpResult<Value> {
    Ok(status(job)?)
}

pub fn runs(_: &RequestContext, job: &Job) -> HttpResult<Value> {
    Ok(job.runs.iter().map(|run| json!(Summary::brief(job.name(), run))).collect())
}

pub fn run(cx: &RequestContext, job: &Job) -> HttpResult<Value> {
    Ok(json!(Summary::of(job.name(), &job.run(cx.capture("run"))?, &job.state.ledger)?))
}

pub fn errors(cx: &RequestContext, job: &Job) -> HttpResult<Value> {
    let ledger = &job.state.ledger;
    let page = cx.params.page()?;
    let filter = Filter::of(job, &cx.params)?;
    let groups = ledger.finding_groups(&filter.query())?;
    let entries = page_of(ledger, &filter.query(), PAGE_SIZE, page)?.into_iter().map(|finding| {
        let mut entry = json!(finding);
        entry["escalated"] = finding.is_escalated(job.info.alerts.escalation_night()).into();
        entry
    });
    let total = ledger.count_findings(&filter.query())?;
    let entries: Value = entries.collect();
    Ok(json!({ "total": total, "page": page, "page_size": PAGE_SIZE, "groups": groups, "entries": entries }))
}

pub fn corrections(_: &RequestContext, job: &Job) -> HttpResult<Value> {
    let object = |it: Correction| {
        json!({
            "key": it.key, "locale": it.locale, "field": it.field, "column": it.column, "was": it.was.shown,
            "value": it.value, "reason": it.reason, "by": it.by, "at": it.at,
            "lapsed_by": it.lapsed_by.map(|run| run.to_string()),
        })
    };
    Ok(job.state.ledger.corrections()?.into_iter().map(object).collect())
}

pub fn explain(cx: &RequestContext, job: &Job) -> HttpResult<Value> {
    let key =
        cx.params.field("key").filter(|key| !key.is_empty()).ok_or_else(|| HttpError::bad("`key` is missing."))?;
    Ok(json!(cx.console.explain(job, key)?))
}

pub fn activity(cx: &RequestContext, job: &Job) -> HttpResult<Value> {
    Ok(json!(job.state.ledger.audit_trail(PAGE_SIZE, (cx.params.page()? - 1) * PAGE_SIZE)?))
}
