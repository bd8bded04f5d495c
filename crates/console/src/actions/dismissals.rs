//! Closing errors without mending them, and opening them again.

use bydawn_core::{ErrorKind, Result};
use bydawn_report::counted;

use super::{back_to_queue, reason};
use crate::context::RequestContext;
use crate::http::{HttpError, HttpResult};
use crate::job::Job;
use crate::messages::Message;

pub fn dismiss(cx: &RequestContext, job: &Job) -> HttpResult {
    let key = key(cx)?;
    let count = cx.annotate(job)?.ledger.dismiss(job.destination(), key, &reason(cx)?, &cx.visitor.name);
    back_to_queue(cx, job, outcome(count, key, "dismissed", "open")?)
}

pub fn reopen(cx: &RequestContext, job: &Job) -> HttpResult {
    let key = key(cx)?;
    let count = cx.annotate(job)?.ledger.reopen(job.destination(), key, &cx.visitor.name);
    back_to_queue(cx, job, outcome(count, key, "opened again", "dismissed")?)
}

fn key(cx: &RequestContext) -> HttpResult<&str> {
    cx.params.field("key").ok_or_else(|| HttpError::bad("`key` is missing."))
}

/// The ledger refuses a key with nothing to act on, as after a second tap or someone else's.
fn outcome(count: Result<u64>, key: &str, done: &str, before: &str) -> HttpResult<Message> {
    let item = if key.is_empty() { "Without a key" } else { key };
    match count {
        Ok(count) => Ok(Message::good(format!("{item}: {} {done}.", counted(count, "error")))),
        Err(error) if error.kind() == ErrorKind::Usage => {
            Ok(Message::good(format!("{item}: no error is {before} any more.")))
        }
        Err(error) => Err(error.into()),
    }
}
