//! The life of one Bulk job, from its upload to its results.

use std::time::Instant;

use bydawn_core::target::Verdict;
use bydawn_core::{Context, Error, ErrorKind, Result};
use bydawn_net::http::{Method, Request, percent_encode};
use serde::Deserialize;
use serde_json::json;

use super::Salesforce;
use super::org::quota_spent;
use super::results::File;
use super::upload::Upload;
use crate::changes::{lock, try_later};
use crate::common::{LARGEST_REPLY, quotable};

/// How a job's message starts when no other job with such an upload would fare better.
const HOPELESS: [&str; 6] =
    ["InvalidBatch", "ClientInputError", "InvalidEntity", "InvalidJob", "InvalidUser", "FeatureNotEnabled"];

/// How far this process has come with a job that it created.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Empty,
    /// An upload had no answer. A job takes only one, so this job is of no more use.
    Spoilt,
    Uploaded,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Info {
    pub id: String,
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
    pub target: &'a Salesforce,
    pub cx: &'a Context,
    pub id: &'a str,
}

impl Job<'_> {
    /// `None` for a job of a run that died.
    fn stage(&self) -> Option<Stage> {
        lock(&self.target.jobs).get(self.id).copied()
    }

    fn reach(&self, stage: Stage) {
        lock(&self.target.jobs).insert(self.id.to_owned(), stage);
    }

    fn path(&self, rest: &str) -> String {
        format!("jobs/ingest/{}{rest}", percent_encode(self.id))
    }

    fn set_state(&self, state: &str) -> Result<()> {
        let org = &self.target.org;
        let request = Request::new(Method::PATCH, org.url(self.cx, &self.path(""))?).json(&json!({ "state": state }));
        org.success(org.send(self.cx, &request)?)?.bytes(LARGEST_REPLY).map(drop)
    }

    /// `None` if Salesforce has forgotten the job.
    fn info(&self) -> Result<Option<Info>> {
        let response = self.target.org.get(self.cx, &self.path(""))?;
        (response.status() != 404).then(|| self.target.org.success(response)?.json(LARGEST_REPLY)).transpose()
    }

    fn upload(&self, upload: &Upload<'_>) -> Result<()> {
        let org = &self.target.org;
        let request =
            Request::new(Method::PUT, org.url(self.cx, &self.path("/batches"))?).body("text/csv", upload.csv()?);
        let outcome = org.send(self.cx, &request).and_then(|response| org.success(response)).map(drop);
        match outcome.as_ref().map_err(Error::kind) {
            Ok(()) => self.reach(Stage::Uploaded),
            Err(ErrorKind::Throttled) => {}
            Err(_) => self.reach(Stage::Spoilt),
        }
        outcome
    }

    /// Goes on from wherever the job stands, so it can be called again after any error.
    pub fn collect(&self, upload: &Upload<'_>, verdicts: &mut [Verdict]) -> Result<()> {
        let began = Instant::now();
        if self.stage() == Some(Stage::Empty) && !upload.is_empty() {
            self.cx.stop.check()?;
            self.upload(upload)?;
            self.set_state("UploadComplete")?;
            self.cx.stop.sleep(self.target.poll)?;
        }
        while let Some(info) = self.info()? {
            match info.state {
                State::Open if self.stage() == Some(Stage::Uploaded) => self.set_state("UploadComplete")?,
                State::Open => return self.set_state("Aborted").map(|()| settle_rest(verdicts, &Verdict::NotSent)),
                State::UploadComplete | State::InProgress => {}
                State::JobComplete | State::Failed | State::Aborted => {
                    self.cx.meter.note_duration(format_args!("job {}", self.id), began.elapsed());
                    return self.report(&info, upload, verdicts);
                }
            }
            // Each poll costs an API call, so a long wait is paid for with a tenth more of it.
            let poll = self.target.poll;
            self.cx.stop.sleep((began.elapsed() / 10).clamp(poll, poll.saturating_mul(15)))?;
        }
        Ok(())
    }

    /// Reads the results of any job that has ended: one that failed or was aborted takes nothing back.
    fn report(&self, info: &Info, upload: &Upload<'_>, verdicts: &mut [Verdict]) -> Result<()> {
        let reason = quotable(info.error_message.as_deref().unwrap_or("it gave no reason"));
        let failure = format!("Salesforce failed the job {}: {reason}", self.id);
        // A dead run's job must not fail this run, whose mapping or quota may be in order again.
        let failed_here = info.state == State::Failed && self.stage().is_some();
        let unprocessed = if failed_here { try_later(&failure) } else { Verdict::NotSent };
        let index = upload.index();
        for file in [File::Successful, File::Failed, File::Unprocessed(&unprocessed)] {
            if !verdicts.contains(&Verdict::Open) {
                break;
            }
            let response = self.target.org.get(self.cx, &self.path(&format!("/{}/", file.name())))?;
            // A job that never ran has no results, and those of any job expire.
            if response.status() != 404 && (response.status() != 400 || info.state == State::JobComplete) {
                file.join(self.target.org.success(response)?, &upload.identifier.name, &index, verdicts)?;
            }
        }
        if !failed_here {
            return Ok(());
        }
        if ["limitexceeded", "limit exceeded", "exceededquota"].iter().any(|sign| reason.to_lowercase().contains(sign))
        {
            return Err(quota_spent(&failure));
        }
        if info.number_records_processed == 0 && HOPELESS.iter().any(|start| reason.starts_with(start)) {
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
