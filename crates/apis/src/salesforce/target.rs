//! Salesforce as a [`Target`].

use std::sync::Arc;
use std::time::Duration;

use bydawn_core::target::{
    Abilities, Batch, Change, Connection, Found, KeyPage, Lookup, Pace, Presence, Schema, ServerFacts, Staged, Target,
    Ticket, Verdict,
};
use bydawn_core::{Column, Context, Result, Rows};

use super::describe::{self, Object};
use super::job::Job;
use super::org::Org;
use super::soql;
use super::upload::{Upload, goes_by_id};
use crate::changes::may_create;
use crate::keys::locate;

/// What the batches in flight may hold together. Each is there twice while it is uploaded.
const BYTES_IN_FLIGHT: usize = 8 << 20;

/// A clone serves as a connection.
#[derive(Clone)]
pub struct Salesforce {
    pub org: Arc<Org>,
    pub objects: Arc<[Object]>,
    pub batch_rows: usize,
    pub concurrency: usize,
    pub poll: Duration,
}

impl Salesforce {
    /// The object that all of a batch's changes go to.
    fn object_of(&self, batch: &Batch) -> &Object {
        &self.objects[batch.iter().next().map_or(0, |change| change.write)]
    }

    /// Takes the job to its end from wherever it stands, and reads its results.
    fn finish(&self, cx: &Context, job: &mut Job<'_>, batch: &Batch, verdicts: &mut [Verdict]) -> Result<()> {
        let object = self.object_of(batch);
        let lacks_row =
            |_, change: &Change<'_>| change.presence == Presence::Unknown && !may_create(&object.write, change);
        let rows = locate(batch, lacks_row, |keys| soql::read(&self.org, cx, object, keys, &[]))?;
        let upload = Upload::new(object, batch, &rows, verdicts);
        job.finish(cx, &upload, self.poll, verdicts)
    }
}

impl Target for Salesforce {
    fn identity(&self) -> String {
        format!("salesforce {}", self.org.origin())
    }

    fn server(&self) -> ServerFacts {
        ServerFacts { id: self.org.id(), ..ServerFacts::default() }
    }

    fn abilities(&self) -> Abilities {
        Abilities { transactional: false, readable: true, undoable: false }
    }

    fn inspect(&self, cx: &Context) -> Result<Schema> {
        self.org.identify(cx)?;
        let writes = self.objects.iter().map(|object| describe::inspect(&self.org, cx, object));
        let pace = Pace {
            batch_rows: self.batch_rows,
            batch_bytes: BYTES_IN_FLIGHT / self.concurrency,
            concurrency: self.concurrency,
            // Create, upload, close, some ten polls and the results.
            calls_per_batch: 15,
            any_order: false,
        };
        Ok(Schema { writes: writes.collect::<Result<_>>()?, pace })
    }

    fn connect(&self, _: &Context) -> Result<Box<dyn Connection>> {
        Ok(Box::new(self.clone()))
    }
}

impl Connection for Salesforce {
    fn stage<'a>(&'a mut self, cx: &Context, batch: &'a Batch) -> Result<Box<dyn Staged + 'a>> {
        let object = self.object_of(batch);
        let external_id = (!goes_by_id(object, batch)).then(|| object.write.key[0].name.as_str());
        let job = Job::create(&self.org, cx, &object.write.to, external_id)?;
        let ticket = Ticket { reference: Some(job.id().to_owned()), ..Ticket::default() };
        Ok(Box::new(StagedJob { target: self, batch, job, ticket }))
    }

    fn recover(&mut self, cx: &Context, batch: &Batch, reference: &str, verdicts: &mut [Verdict]) -> Result<()> {
        self.finish(cx, &mut Job::inherit(&self.org, reference), batch, verdicts)
    }

    fn lookup(&mut self) -> Option<&mut dyn Lookup> {
        Some(self)
    }
}

/// A batch, and the job that was created for it.
struct StagedJob<'a> {
    target: &'a Salesforce,
    batch: &'a Batch,
    job: Job<'a>,
    ticket: Ticket,
}

impl Staged for StagedJob<'_> {
    fn changes(&self) -> usize {
        self.batch.len()
    }

    fn ticket(&self) -> &Ticket {
        &self.ticket
    }

    fn commit(&mut self, cx: &Context, verdicts: &mut [Verdict]) -> Result<()> {
        self.target.finish(cx, &mut self.job, self.batch, verdicts)
    }
}

impl Lookup for Salesforce {
    fn read(&mut self, cx: &Context, write: usize, keys: &Rows, columns: &[Column]) -> Result<Vec<Found>> {
        soql::read(&self.org, cx, &self.objects[write], keys, columns)
    }

    fn active_keys(&mut self, cx: &Context, write: usize, after: Option<&str>) -> Result<KeyPage> {
        soql::active_keys(&self.org, cx, &self.objects[write], after)
    }
}
