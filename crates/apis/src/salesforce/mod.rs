//! Salesforce, through Bulk API 2.0: a batch is a job, and its ticket the job's id.

mod describe;
mod job;
mod org;
mod results;
mod settings;
mod soql;
mod upload;

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use bydawn_core::target::{Batch, Change, Found, KeyPage, Pace, Presence, Target, Ticket, Verdict, WriteFacts};
use bydawn_core::{Column, Context, Kind, Result, Rows};
use bydawn_net::http::Request;
use serde_json::json;

use job::{Info, Job, Stage};
use org::Org;
pub use settings::{SalesforceSettings, SalesforceWrite};
use upload::{Upload, goes_by_id};

use crate::changes::{lock, may_create};
use crate::common::{Destination, LARGEST_REPLY};
use crate::keys::locate;

/// What the batches in flight may hold together. Each is there twice while it is uploaded.
const BYTES_IN_FLIGHT: usize = 8 << 20;

type Object = Destination<SalesforceWrite, describe::Schema>;

impl Object {
    fn key_kinds(&self) -> Vec<Kind> {
        self.write.key.iter().map(|column| self.schema().kind(column)).collect()
    }
}

struct Salesforce {
    org: Org,
    objects: Vec<Object>,
    batch_rows: usize,
    concurrency: usize,
    poll: Duration,
    /// The jobs that this process created and has yet to collect.
    jobs: Mutex<HashMap<String, Stage>>,
}

impl Target for Salesforce {
    fn identity(&self) -> String {
        format!("salesforce {}", self.org.origin())
    }

    fn pace(&self) -> Pace {
        Pace {
            transactional: false,
            batch_rows: self.batch_rows,
            batch_bytes: BYTES_IN_FLIGHT / self.concurrency,
            concurrency: self.concurrency,
            readable: true,
            // Create, upload, close, some ten polls and the results.
            calls_per_batch: 15,
        }
    }

    fn inspect(&self, cx: &Context) -> Result<Vec<WriteFacts>> {
        let inspect = |object: &Object| {
            let (schema, facts) = describe::inspect(&self.org, cx, &object.write)?;
            object.learn(schema);
            Ok(facts)
        };
        self.objects.iter().map(inspect).collect()
    }

    fn submit(&self, cx: &Context, batch: &Batch) -> Result<Ticket> {
        let Some(object) = batch.iter().next().map(|change| &self.objects[change.write]) else {
            return Ok(Ticket::default());
        };
        let mut job =
            json!({ "object": object.write.to, "operation": "update", "contentType": "CSV", "lineEnding": "LF" });
        if !goes_by_id(object, batch) {
            job["operation"] = "upsert".into();
            job["externalIdFieldName"] = object.write.key[0].name.as_str().into();
        }
        let request = Request::post(self.org.url(cx, "jobs/ingest")?).json(&job);
        let Info { id, .. } = self.org.success(self.org.send(cx, &request)?)?.json(LARGEST_REPLY)?;
        lock(&self.jobs).insert(id.clone(), Stage::Empty);
        Ok(Ticket { reference: Some(id), ..Ticket::default() })
    }

    fn collect(&self, cx: &Context, batch: &Batch, ticket: &Ticket, verdicts: &mut [Verdict]) -> Result<()> {
        let (Some(id), Some(first)) = (&ticket.reference, batch.iter().next()) else { return Ok(()) };
        let object = &self.objects[first.write];
        let lacks_row =
            |_, change: &Change<'_>| change.presence == Presence::Unknown && !may_create(&object.write, change);
        let rows = locate(batch, lacks_row, |keys| soql::read(&self.org, cx, object, keys, &[]))?;
        let upload = Upload::new(object, batch, &rows, verdicts);
        Job { target: self, cx, id }.collect(&upload, verdicts)?;
        lock(&self.jobs).remove(id);
        Ok(())
    }

    fn read(&self, cx: &Context, write: usize, keys: &Rows, columns: &[Column]) -> Result<Vec<Found>> {
        soql::read(&self.org, cx, &self.objects[write], keys, columns)
    }

    fn active_keys(&self, cx: &Context, write: usize, after: Option<&str>) -> Result<KeyPage> {
        soql::active_keys(&self.org, cx, &self.objects[write], after)
    }
}
