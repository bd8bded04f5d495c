//! Takes a part's bytes from its source into the retained parts.

use std::io::{self, Read};
use std::sync::Arc;

use bydawn_core::format::{Format, Survey};
use bydawn_core::source::Spool;
use bydawn_core::{Error, ErrorKind, Result, Stop};
use bydawn_ledger::{IncomingPart, Parts};

pub(super) struct PartSpool<'a> {
    parts: &'a Parts,
    format: &'a Arc<dyn Format>,
    stop: &'a Stop,
    received: Option<(String, IncomingPart)>,
}

impl<'a> PartSpool<'a> {
    pub fn new(parts: &'a Parts, format: &'a Arc<dyn Format>, stop: &'a Stop) -> Self {
        Self { parts, format, stop, received: None }
    }

    /// The body that was received last, and the name that tells its format.
    pub fn take(&mut self) -> Result<(String, IncomingPart)> {
        self.received.take().ok_or_else(|| Error::lasting("the source sent no body"))
    }

    /// Lets `look` read as much as it likes of the body, and stores all of it.
    fn store<T>(
        &mut self,
        file_name: &str,
        body: &mut dyn Read,
        look: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        self.received = None;
        let mut tee = Tee { body, incoming: self.parts.receive()?, stop: self.stop, failure: None };
        let outcome = look(&mut tee).and_then(|found| {
            let mut buffer = vec![0; 256 << 10];
            while tee.read(&mut buffer)? > 0 {}
            Ok(found)
        });
        // A body that broke off explains whatever the reader then made of it.
        let found = tee.failure.map_or(outcome, Err)?;
        self.received = Some((file_name.to_owned(), tee.incoming));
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

/// Stores what is read through it.
struct Tee<'a> {
    body: &'a mut dyn Read,
    incoming: IncomingPart,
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
                Ok(read) => return self.incoming.append(&buffer[..read]).map(|()| read),
            }
        };
        step().map_err(|error| self.failure.insert(error).clone().into())
    }
}
