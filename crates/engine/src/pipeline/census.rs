//! Counts which fields the feed has, so that a renamed field stops the run and does not null a column.

use std::collections::BTreeMap;

use bydawn_core::format::RawRecord;
use bydawn_core::mapper::Mapped;
use bydawn_core::{Error, Result};

use crate::job::{Feed, Job};

/// A few changed records say little about which fields are usual.
const FEWEST_CHANGES: u64 = 20;

pub(crate) struct Census<'a> {
    job: &'a Job,
    /// Each field that is at stake, its input, and how many records lacked it.
    lacking: Vec<(usize, usize, u64)>,
    records: u64,
    degraded: Vec<u64>,
}

impl<'a> Census<'a> {
    pub fn new(job: &'a Job) -> Self {
        let fields = job.mapper.columns().len();
        let lacking = (0..fields).filter_map(|field| Some((field, job.mapper.input_at_stake(field)?, 0))).collect();
        Self { job, lacking, records: 0, degraded: vec![0; fields] }
    }

    pub fn count(&mut self, raw: &RawRecord, mapped: &Mapped) {
        if raw.fault.is_none() {
            self.records += 1;
            self.lacking.iter_mut().for_each(|(_, input, count)| *count += u64::from(raw.is_missing(*input)));
            mapped.degraded.iter().for_each(|&field| self.degraded[field] += 1);
        }
    }

    fn name(&self, field: usize) -> &'a String {
        &self.job.mapper.columns()[field].name
    }

    /// Fails if no record so far has one of the `expected` fields.
    pub fn require(&self, expected: &[String]) -> Result<()> {
        let gone = self.lacking.iter().filter(|it| it.2 == self.records && expected.contains(self.name(it.0)));
        let gone: Vec<_> = gone.collect();
        if gone.is_empty() || self.records == 0 {
            return Ok(());
        }
        let described =
            |it: &&(usize, usize, u64)| format!("`{}` (for {})", self.job.mapper.inputs()[it.1].path, self.name(it.0));
        let described: Vec<_> = gone.iter().map(described).collect();
        let names: Vec<_> = gone.iter().map(|it| self.name(it.0).as_str()).collect();
        Err(Error::lasting(format!(
            "none of tonight's first {} records has {}, which nearly all had on the last complete night",
            self.records,
            described.join(", "),
        ))
        .with_hint(format!(
            "Nothing was written. If the source renamed it, change the field's `from`; if it is really gone, run once \
             with --accept-missing {}, or give the field an `on_missing`",
            names.join(","),
        )))
    }

    /// The fields that 95% of the records had, if there were enough records to tell.
    pub fn usual_fields(&self) -> Option<Vec<String>> {
        let fewest = if self.job.item.feed == Feed::Changes { FEWEST_CHANGES } else { 1 };
        let usual = self.lacking.iter().filter(|it| it.2 * 20 <= self.records).map(|it| self.name(it.0).clone());
        (self.records >= fewest).then(|| usual.collect())
    }

    pub fn warnings(&self) -> BTreeMap<String, u64> {
        let counted = self.degraded.iter().enumerate().filter(|(_, count)| **count > 0);
        counted.map(|(field, count)| (self.name(field).clone(), *count)).collect()
    }
}
