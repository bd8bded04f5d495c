//! A request together with who sent it. Jobs are reached only through it, so a user's limits hold everywhere.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Path};
use axum::http::StatusCode;
use axum::http::request::Parts;
use bydawn_core::Result;
use bydawn_ledger::{AuditEntry, State};
use bydawn_store::Access;
use jiff::Timestamp;

use crate::access::Visitor;
use crate::console::Console;
use crate::http::{HttpError, HttpResult, Params, blocking};
use crate::job::Job;
use crate::scheduler::ServedJob;

/// What is known of a request before its form is read.
pub struct RequestHead {
    pub console: Arc<Console>,
    /// `None` if nobody is logged in.
    pub visitor: Option<Visitor>,
    /// The path as it was sent.
    pub path: String,
    /// The values of the route's placeholders.
    captures: HashMap<String, String>,
}

impl FromRequestParts<Arc<Console>> for RequestHead {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, console: &Arc<Console>) -> HttpResult<Self> {
        let captures = Path::from_request_parts(parts, &()).await;
        let Path(captures) = captures.map_err(|_| HttpError::missing("There is nothing at this address."))?;
        let path = parts.uri.path().to_owned();
        let headers = parts.headers.clone();
        let console = console.clone();
        blocking(move || Ok(Self { visitor: console.authenticator.visitor(&headers)?, console, path, captures })).await
    }
}

impl RequestHead {
    /// Fails with the status 401 if nobody is logged in.
    pub fn with(self, params: Params) -> HttpResult<RequestContext> {
        let Self { console, visitor, path, captures } = self;
        let wanted = match console.authenticator.takes_token() {
            true => "Send `Authorization: Bearer` and the token.",
            false => "Send a name and a password.",
        };
        let visitor = visitor.ok_or_else(|| HttpError::new(StatusCode::UNAUTHORIZED, wanted))?;
        Ok(RequestContext { console, visitor, path, captures, params })
    }

    /// The name of the job in the address, if there is one.
    pub fn job_name(&self) -> Option<&str> {
        self.captures.get("job").map(String::as_str)
    }
}

pub struct RequestContext {
    pub console: Arc<Console>,
    pub visitor: Visitor,
    pub path: String,
    captures: HashMap<String, String>,
    pub params: Params,
}

impl RequestContext {
    /// The value of one of the route's placeholders.
    pub fn capture(&self, name: &str) -> &str {
        self.captures.get(name).map_or("", String::as_str)
    }

    /// The jobs that the visitor may see.
    pub fn jobs(&self) -> Vec<ServedJob> {
        let mut jobs = self.console.scheduler.jobs();
        jobs.retain(|served| self.visitor.may_see(&served.info.name));
        jobs
    }

    /// The job that the address names. One that the visitor may not see does not seem to exist.
    pub fn job(&self) -> HttpResult<Job> {
        let name = self.capture("job");
        // Of several files with one name, at most one has no problem.
        let served = self.jobs().into_iter().filter(|it| it.info.name == name).min_by_key(|it| it.problem.is_some());
        let served = served.ok_or_else(|| HttpError::missing(format!("There is no job named “{name}”.")))?;
        Ok(self.console.open(served)?)
    }

    /// The job's state, for what people write into it while a run may be live.
    pub fn annotate(&self, job: &Job) -> Result<State> {
        let info = &job.info;
        let state = self.console.options.state.open(&info.folder, &info.name, Access::Annotate)?;
        Ok(state.for_job(&info.path, info.address.as_ref(), &info.tables))
    }

    /// Adds a line to the job's audit trail, in the visitor's name.
    pub fn audit(&self, job: &Job, action: &str, detail: impl Into<String>) -> Result<()> {
        let by = self.visitor.name.clone();
        let entry = AuditEntry { at: Timestamp::now(), by, action: action.to_owned(), detail: detail.into() };
        self.annotate(job)?.ledger.add_audit_entry(&entry)
    }
}
