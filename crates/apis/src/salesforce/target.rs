//! Salesforce as a [`Target`].

use std::sync::Arc;
use std::time::Duration;

use bydawn_core::target::{
    Abilities, Batch, Change, Connection, Found, KeyPage, Lookup, Mode, Pace, Presence, Schema, ServerFacts, Staged,
    Target, Ticket, Verdict,
};
use bydawn_core::{Column, Context, Result, Rows};

use super::describe::{self, Object};
use super::job::Job;
use super::org::Org;
use super::results::resend_children;
use super::soql;
use super::stored_form::Null;
use super::upload::{Operation, Upload};
use crate::changes::may_create;
use crate::keys::locate;

/// What the batches in flight may hold together. Each is there twice while it is uploaded.
const BYTES_IN_FLIGHT: usize = 3 << 20;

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
        let schema = object.schema();
        let needs_row = |_, change: &Change<'_>| {
            let lacks_id = change.presence == Presence::Unknown && !may_create(&object.write, change);
            // Nothing in Salesforce stops a child from being created twice, so an earlier look-up is not enough for one.
            let may_double = object.creates_children() && !matches!(change.presence, Presence::Present(_));
            lacks_id || (change.action.writes_values() && (may_double || !schema.set_once.is_empty()))
        };
        let rows = locate(batch, needs_row, |keys| soql::read(&self.org, cx, object, keys, &schema.set_once))?;
        let mut upload = Upload::new(object, batch, &rows, verdicts);
        let is_parent = |other: &Object| schema.parents.iter().any(|name| name.eq_ignore_ascii_case(&other.write.to));
        upload.may_create_parents =
            self.objects.iter().any(|other| other.write.mode == Mode::Upsert && is_parent(other));
        job.finish(cx, &upload, self.poll, verdicts)?;
        if is_parent(object) {
            resend_children(verdicts);
        }
        Ok(())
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

    fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for object in self.objects.iter() {
            let defaulted = object.write.values.iter().filter(|column| object.schema().null(column) == Null::LeftOut);
            warnings.extend(defaulted.map(|Column { name, .. }| {
                format!("`{name}` cannot be null: with no value, a new row gets Salesforce's default, and another keeps its own")
            }));
        }
        warnings
    }

    fn is_stored_form(&self, write: usize, column: &str, delivered: Option<&str>, found: Option<&str>) -> bool {
        self.objects[write].schema().form(column).is_some_and(|form| form.matches(delivered, found))
    }

    fn connect(&self, _: &Context) -> Result<Box<dyn Connection>> {
        Ok(Box::new(self.clone()))
    }
}

impl Connection for Salesforce {
    fn stage<'a>(&'a mut self, cx: &Context, batch: &'a Batch) -> Result<Box<dyn Staged + 'a>> {
        let object = self.object_of(batch);
        let job = Job::create(&self.org, cx, object, Operation::of(object, batch))?;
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
