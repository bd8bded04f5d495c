//! The life of one Bulk job, from its upload to its results.

use std::time::{Duration, Instant};

use bydawn_core::target::Verdict;
use bydawn_core::{Context, Error, ErrorKind, Result};
use bydawn_net::http::{Method, Request, percent_encode, quote};
use serde::Deserialize;
use serde_json::json;

use super::describe::Object;
use super::org::{Org, quota_spent};
use super::results::File;
use super::upload::{Operation, Upload};
use crate::changes::try_later;
use crate::common::LARGEST_REPLY;

/// What a job's message holds, not always at its start, when no other job with such an upload would fare better.
const LASTING_FAILURES: [&str; 6] =
    ["InvalidBatch", "ClientInputError", "InvalidEntity", "InvalidJob", "InvalidUser", "FeatureNotEnabled"];

/// How far this process has come with a job.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// A run that died created it, so nothing more is sent to it.
    Inherited,
    Empty,
    /// An upload had no answer. A job takes only one, so this job is of no more use.
    Unusable,
    Uploaded,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Info {
    id: String,
    state: State,
    error_message: Option<String>,
    #[serde(default)]
    number_records_processed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
enum State {
    Open,
    UploadComplete,
    InProgress,
    JobComplete,
    Failed,
    Aborted,
}

pub struct Job<'a> {
    org: &'a Org,
    id: String,
    stage: Stage,
}

impl<'a> Job<'a> {
    /// Creates an empty job.
    pub fn create(org: &'a Org, cx: &Context, object: &Object, operation: Operation) -> Result<Self> {
        let write = &object.write;
        let (name, external_id) = match operation {
            Operation::Upsert => ("upsert", Some(write.key[0].name.as_str())),
            Operation::UpsertById => ("upsert", Some("Id")),
            Operation::Update => ("update", None),
            Operation::Delete => ("delete", None),
        };
        let mut job = json!({ "object": write.to, "operation": name, "contentType": "CSV", "lineEnding": "LF" });
        if let Some(field) = external_id {
            job["externalIdFieldName"] = field.into();
        }
        let request = Request::post(org.url(cx, "jobs/ingest")?).json(&job);
        let Info { id, .. } = org.success(org.send(cx, &request)?)?.json(LARGEST_REPLY)?;
        Ok(Self { org, id, stage: Stage::Empty })
    }

    /// Takes over the job of a run that died.
    pub fn inherit(org: &'a Org, id: &str) -> Self {
        Self { org, id: id.to_owned(), stage: Stage::Inherited }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    fn path(&self, rest: &str) -> String {
        format!("jobs/ingest/{}{rest}", percent_encode(&self.id))
    }

    fn set_state(&self, cx: &Context, state: &str) -> Result<()> {
        let org = self.org;
        let request = Request::new(Method::PATCH, org.url(cx, &self.path(""))?).json(&json!({ "state": state }));
        org.success(org.send(cx, &request)?)?.bytes(LARGEST_REPLY).map(drop)
    }

    /// `None` if Salesforce has forgotten the job.
    fn info(&self, cx: &Context) -> Result<Option<Info>> {
        let response = self.org.get(cx, &self.path(""))?;
        (response.status() != 404).then(|| self.org.success(response)?.json(LARGEST_REPLY)).transpose()
    }

    fn upload(&mut self, cx: &Context, upload: &Upload<'_>) -> Result<()> {
        let org = self.org;
        let request = Request::new(Method::PUT, org.url(cx, &self.path("/batches"))?).body("text/csv", upload.csv()?);
        let outcome = org.send(cx, &request).and_then(|response| org.success(response)).map(drop);
        match outcome.as_ref().map_err(Error::kind) {
            Ok(()) => self.stage = Stage::Uploaded,
            Err(ErrorKind::Throttled) => {}
            Err(_) => self.stage = Stage::Unusable,
        }
        outcome
    }

    /// Goes on from wherever the job stands, so it can be called again after any error.
    pub fn finish(
        &mut self,
        cx: &Context,
        upload: &Upload<'_>,
        poll: Duration,
        verdicts: &mut [Verdict],
    ) -> Result<()> {
        let began = Instant::now();
        if self.stage == Stage::Empty && !upload.is_empty() {
            cx.stop.check()?;
            self.upload(cx, upload)?;
            self.set_state(cx, "UploadComplete")?;
            cx.stop.sleep(poll)?;
        }
        while let Some(info) = self.info(cx)? {
            match info.state {
                State::Open if self.stage == Stage::Uploaded => self.set_state(cx, "UploadComplete")?,
                State::Open => return self.set_state(cx, "Aborted").map(|()| settle_rest(verdicts, &Verdict::NotSent)),
                State::UploadComplete | State::InProgress => {}
                State::JobComplete | State::Failed | State::Aborted => {
                    cx.meter.note_duration(format_args!("job {}", self.id), began.elapsed());
                    return self.report(cx, &info, upload, verdicts);
                }
            }
            // Each poll costs an API call, so the next one comes after a tenth of the time waited so far.
            cx.stop.sleep((began.elapsed() / 10).clamp(poll, poll.saturating_mul(15)))?;
        }
        Ok(())
    }

    /// Reads the results of any job that has ended: one that failed or was aborted takes nothing back.
    fn report(&self, cx: &Context, info: &Info, upload: &Upload<'_>, verdicts: &mut [Verdict]) -> Result<()> {
        let reason = quote(info.error_message.as_deref().unwrap_or("it gave no reason"));
        let failure = format!("Salesforce failed the job {}: {reason}", self.id);
        // A dead run's job must not fail this run, whose mapping or quota may be in order again.
        let failed_here = info.state == State::Failed && self.stage != Stage::Inherited;
        let unprocessed = if failed_here { try_later(&failure) } else { Verdict::NotSent };
        let joins = upload.joins();
        for file in [File::Successful, File::Failed, File::Unprocessed(&unprocessed)] {
            if !verdicts.contains(&Verdict::Open) {
                break;
            }
            let response = self.org.get(cx, &self.path(&format!("/{}/", file.name())))?;
            // A job that never ran has no results, and those of any job expire.
            if response.status() != 404 && (response.status() != 400 || info.state == State::JobComplete) {
                file.join(self.org.success(response)?, upload, &joins, verdicts)?;
            }
        }
        if !failed_here {
            return Ok(());
        }
        if ["limitexceeded", "limit exceeded", "exceededquota"].iter().any(|sign| reason.to_lowercase().contains(sign))
        {
            return Err(quota_spent(&failure));
        }
        if info.number_records_processed == 0 && LASTING_FAILURES.iter().any(|sign| reason.contains(sign)) {
            return Err(Error::lasting(failure).with_hint("Check the write's fields, and the user's permissions"));
        }
        log::warn!("{failure}; its unprocessed rows are sent again");
        settle_rest(verdicts, &unprocessed);
        Ok(())
    }
}

fn settle_rest(verdicts: &mut [Verdict], with: &Verdict) {
    verdicts.iter_mut().filter(|verdict| **verdict == Verdict::Open).for_each(|verdict| *verdict = with.clone());
}
