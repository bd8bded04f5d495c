//! The first stage: brings whole parts from the source into the state folder.

use std::io::{self, Read};
use std::sync::Arc;

use bydawn_core::format::{Format, Survey};
use bydawn_core::source::{Source, Spool};
use bydawn_core::{Error, ErrorKind, Result, Stop};
use jiff::Timestamp;

use crate::attempt::Attempt;
use crate::ledger::finding::QueueChanges;
use crate::ledger::run::{PartRecord, PartStatus};
use crate::state::{Arrival, Parts};

/// Fetches the parts that follow the `fetched` ones, and hands each on once it is stored.
pub(crate) fn fetch_rest(
    attempt: &Attempt,
    source: &mut dyn Source,
    fetched: u32,
    mut hand_on: impl FnMut(PartRecord),
) -> Result<()> {
    let (cx, parts, stage) = (&attempt.source_cx, &attempt.present.parts, &attempt.stages.fetch);
    let mut spool = PartSpool { parts, format: &attempt.job.format, stop: &cx.stop, received: None };
    let retry = source.retry();
    for number in fetched + 1.. {
        cx.stop.check()?;
        let mut record = PartRecord { number, started: Timestamp::now(), ..PartRecord::default() };
        let outcome = stage.time(|| {
            let Some(part) = retry.run(cx, || source.fetch(cx, &mut spool))? else { return Ok(false) };
            let (file_name, arrival) =
                spool.received.take().ok_or_else(|| Error::lasting("the source sent no body"))?;
            (record.part, record.file_name, record.bytes) = (part, file_name, arrival.bytes);
            (record.stored_as, record.status) = (Some(parts.keep(arrival)?), PartStatus::Fetched);
            Ok::<_, Error>(true)
        });
        record.ended = Timestamp::now();
        let commit = |record: &PartRecord| {
            let total = record.part.total;
            attempt
                .journal
                .commit(std::slice::from_ref(record), &QueueChanges::default(), |run| run.total = total.or(run.total))
        };
        match outcome {
            Ok(true) => {
                crate::fail::point("part stored");
                commit(&record)?;
                stage.count(1);
                hand_on(record);
            }
            Ok(false) => break,
            Err(error) => {
                if error.kind() == ErrorKind::Lasting {
                    record.part.name = format!("part {number}");
                    commit(&record)?;
                }
                return Err(error);
            }
        }
    }
    stage.end();
    attempt.journal.update(|run| run.progress.fetched_all = true)
}

struct PartSpool<'a> {
    parts: &'a Parts,
    format: &'a Arc<dyn Format>,
    stop: &'a Stop,
    received: Option<(String, Arrival)>,
}

impl PartSpool<'_> {
    /// Lets `look` read as much as it likes of the body, and stores all of it.
    fn store<T>(
        &mut self,
        file_name: &str,
        body: &mut dyn Read,
        look: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        self.received = None;
        let mut tee = Tee { body, arrival: self.parts.receive()?, stop: self.stop, failure: None };
        let outcome = look(&mut tee).and_then(|found| {
            let mut buffer = vec![0; 256 << 10];
            while tee.read(&mut buffer)? > 0 {}
            Ok(found)
        });
        // A body that broke off explains whatever the reader then made of it.
        let found = tee.failure.map_or(outcome, Err)?;
        self.received = Some((file_name.to_owned(), tee.arrival));
        Ok(found)
    }
}

impl Spool for PartSpool<'_> {
    fn receive(&mut self, file_name: &str, body: &mut dyn Read) -> Result<()> {
        self.store(file_name, body, |_| Ok(()))
    }

    fn receive_and_survey(&mut self, file_name: &str, body: &mut dyn Read, probes: &[String]) -> Result<Survey> {
        let format = self.format;
        self.store(file_name, body, |body| {
            let may_pass =
                |error: Error| if error.is_past_limit() { error } else { error.with_kind(ErrorKind::Passing) };
            format.survey(file_name, body, probes).map_err(may_pass)
        })
    }
}

struct Tee<'a> {
    body: &'a mut dyn Read,
    arrival: Arrival,
    stop: &'a Stop,
    failure: Option<Error>,
}

impl Read for Tee<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut step = || loop {
            self.stop.check()?;
            match self.body.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(Error::from(error)),
                Ok(read) => return self.arrival.append(&buffer[..read]).map(|()| read),
            }
        };
        step().map_err(|error| self.failure.insert(error).clone().into())
    }
}
