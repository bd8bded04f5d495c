//! XML. A [`Walker`] finds each record, a `Tree` parses it, and a [`Plan`] picks the job's values out of it.

mod census;
mod envelope;
mod outline;
mod path;
mod plan;
mod short;
mod token;
mod tree;
mod unescape;
mod view;
mod walker;

use std::borrow::Cow;
use std::io::Read;

use bydawn_core::Result;
use bydawn_core::format::{RawRecord, Reader, Survey};

use self::census::Census;
use self::envelope::Envelope;
pub(crate) use self::outline::{find_records, leaves};
pub(crate) use self::path::Path;
use self::plan::Plan;
use self::walker::Walker;
use crate::loaded::Options;
use crate::survey::{Tally, parse_probes};

pub(crate) struct XmlReader<R> {
    walker: Walker<R>,
    plan: Plan,
    /// Kept until a record is found.
    census: Option<Census>,
}

impl<R: Read> XmlReader<R> {
    pub fn new(body: R, records: Option<Path>, fields: Vec<Path>, options: &Options) -> Result<Self> {
        let walker = Walker::new(body, records, options.encoding, options.limits)?;
        Ok(Self { walker, plan: Plan::new(fields), census: Some(Census::default()) })
    }
}

impl<R: Read + Send> Reader for XmlReader<R> {
    fn next(&mut self, record: &mut RawRecord) -> Result<bool> {
        if self.walker.tree.forget_tags_if_many() {
            self.plan.forget_tags();
        }
        if !self.walker.next_record(&mut self.census)? {
            let census = self.census.as_ref();
            return census
                .map_or(Ok(()), |census| census.accept_as_empty(self.walker.records.as_ref()))
                .map(|()| false);
        }
        self.census = None;
        self.plan.fill(self.walker.view(), record);
        Ok(true)
    }

    fn original(&self) -> Cow<'_, str> {
        self.walker.view().text.into()
    }
}

pub(crate) fn survey(body: impl Read, records: Option<Path>, probes: &[String], options: &Options) -> Result<Survey> {
    let probes = parse_probes(probes, Path::probe)?;
    let mut walker = Walker::new(body, records, options.encoding, options.limits)?;
    if walker.records.is_none() {
        let mut census = Census::default();
        walker.next_record(&mut census)?;
        census.accept_as_empty(None)?;
    }
    let (mut envelope, mut tally) = (Envelope::new(&probes, options.limits), Tally::default());
    while walker.next_record(&mut envelope)? {
        tally.add(walker.view().text);
        envelope.leave_out();
        walker.tree.forget_tags_if_many();
    }
    Ok(tally.finish(walker.root.unwrap_or_default(), envelope.found()?))
}
