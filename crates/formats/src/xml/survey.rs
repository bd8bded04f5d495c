//! Checks a whole XML page, and reports what is in and around its records.

use std::io::Read;

use bydawn_core::Result;
use bydawn_core::format::Survey;

use super::envelope::Envelope;
use super::outer_values::OuterValueObserver;
use super::path::Path;
use super::statistics::Statistics;
use super::walker::Walker;
use crate::options::Options;
use crate::survey::{RecordDigest, parse_probes};

pub(crate) fn survey(body: impl Read, records: Option<Path>, probes: &[String], options: &Options) -> Result<Survey> {
    let probes = parse_probes(probes, Path::probe)?;
    let mut walker = Walker::new(body, records, options)?;
    if walker.records().is_none() {
        // This fails, with the path that the job should set.
        let mut statistics = Statistics::default();
        walker.reach_record(&mut statistics)?;
        statistics.accept_as_empty(None)?;
    }
    let mut envelope = Envelope::new(&probes, options.limits);
    let mut digest = RecordDigest::default();
    let mut outer = OuterValueObserver::default();
    while walker.reach_record(&mut (&mut envelope, &mut outer))?.is_some() {
        digest.add(walker.take_checked_record()?);
        envelope.leave_out();
        outer.pass_record();
    }
    Ok(Survey { outer_values: outer.finish(), ..digest.finish(walker.root().to_owned(), envelope.found()?) })
}
