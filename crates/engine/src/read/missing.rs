//! Judges, once the whole feed is known, whether a field that a part lacks is a fault or is merely rare.

use std::collections::{BTreeMap, BTreeSet};

use bydawn_core::format::Block;
use bydawn_core::{Error, Result};
use bydawn_ledger::{MissingField, PartRecord, Parts};

use super::census::{Census, PartId};
use super::nearest::nearest_for;
use crate::job::Job;

/// How many of a part's first records, and how many of their names, are searched for a similar name.
const SEARCHED: usize = 5000;

/// The inputs for whose lack the deferred items would clear a value, by the part that lacks them.
pub(crate) type AtRisk = BTreeMap<(PartId, usize), Loss>;

/// Whether the lack of an input would do harm.
#[derive(Clone, Copy)]
pub(crate) enum Loss {
    Certain,
    /// Nobody can tell, as when the target cannot be read and the rows are new to the ledger.
    Possible,
}

pub(crate) struct MissingFields<'a> {
    pub job: &'a Job,
    pub census: &'a Census,
    /// The parts that were read, each with where it is retained.
    pub parts: &'a BTreeMap<PartId, (PartRecord, Parts)>,
    /// The fields that nearly every record had on the last complete night. `None` if there has been none.
    pub usual: Option<&'a [String]>,
    /// Whether the feed is only a few of the records that `usual` was learnt from, and so may well lack a rare field.
    pub is_sample: bool,
}

impl MissingFields<'_> {
    /// Fails if a value would be cleared, or a record left out, only because a field is misspelt, renamed or gone.
    pub fn check(&self, tonight: u64, mut at_risk: AtRisk) -> Result<()> {
        for &input in self.job.mapper.filter_inputs() {
            let loss = if self.is_usual(input) { Loss::Certain } else { Loss::Possible };
            for &part in self.census.filtered_parts() {
                at_risk.entry((part, input)).or_insert(loss);
            }
        }
        at_risk.retain(|(part, input), _| self.census.lacks(*part, *input));
        let mut is_of_earlier_run = false;
        let mut faults: BTreeMap<usize, String> = BTreeMap::new();
        for ((part, input), loss) in at_risk {
            if !faults.contains_key(&input)
                && let Some(fault) = self.fault(tonight, part, input, loss)?
            {
                faults.insert(input, fault);
                is_of_earlier_run |= part.0 != tonight;
            }
        }
        if faults.is_empty() {
            return Ok(());
        }
        let names: Vec<_> = faults.keys().map(|&input| self.job.mapper.input_name(input)).collect();
        let mut hint = format!(
            "No value was cleared. If the path is misspelt or the source renamed it, change the field's `from`; if it is \
             really gone, run once with --accept-missing {}, or give the field an `on_missing`",
            names.join(","),
        );
        if is_of_earlier_run {
            hint += ". If that run's feed has another name for it than tonight's, read both for one run, with \
                     `expr = \"coalesce(source.new, source.old)\"` and --accept-missing";
        }
        Err(Error::lasting(faults.into_values().collect::<Vec<_>>().join("; ")).with_hint(hint))
    }

    fn is_usual(&self, input: usize) -> bool {
        self.usual.is_some_and(|usual| usual.iter().any(|name| name == self.job.mapper.input_name(input)))
    }

    fn fault(&self, tonight: u64, part: PartId, input: usize, loss: Loss) -> Result<Option<String>> {
        let missing = self.describe(part, input)?;
        let is_absent = self.census.parts_of(part.0).all(|other| self.census.lacks(other, input));
        let is_usual = self.is_usual(input);
        let is_fault = match loss {
            Loss::Certain => missing.nearest.is_some() || (is_absent && !self.is_sample) || is_usual,
            Loss::Possible => missing.nearest.is_some() || (is_absent && self.usual.is_none()),
        };
        let mut scope = if is_absent { "the feed".to_owned() } else { self.parts[&part].0.part.name.clone() };
        if part.0 != tonight {
            scope += &format!(" of run {}", part.0);
        }
        let for_field = if missing.from == missing.field { String::new() } else { format!(" (for {})", missing.field) };
        let usually = if is_usual { ", which nearly all had on the last complete night" } else { "" };
        let nearest = missing.nearest.map(|path| format!(" (did you mean `{path}`?)")).unwrap_or_default();
        Ok(is_fault.then(|| format!("no record of {scope} has `{}`{for_field}{usually}{nearest}", missing.from)))
    }

    /// The fields that no record of tonight's feed has.
    pub fn absent(&self, tonight: u64) -> Result<Vec<MissingField>> {
        let Some(first) = self.census.parts_of(tonight).next() else { return Ok(Vec::new()) };
        let mapper = &*self.job.mapper;
        let mut fields = self.census.absent_from(tonight);
        fields.retain(|&input| !self.is_sample || self.is_usual(input));
        fields.retain(|&input| mapper.inputs()[input].within.is_none_or(|list| self.census.has_children(list)));
        let paths = if fields.is_empty() { BTreeSet::new() } else { self.unread_paths(first)? };
        // Many feeds have a mark for removal only on the records that are removed.
        let only_removes = |input: usize| {
            let setting = &mapper.inputs()[input].setting;
            mapper.removal_inputs().contains(&input) && setting.last().is_some_and(|key| key == "remove_if")
        };
        let missing = fields.into_iter().map(|input| (input, self.with_nearest(input, &paths)));
        Ok(missing.filter(|(input, it)| it.nearest.is_some() || !only_removes(*input)).map(|it| it.1).collect())
    }

    /// The field, with a name close to it that `part` has and that the parts which have the field do not.
    fn describe(&self, part: PartId, input: usize) -> Result<MissingField> {
        let mut paths = self.unread_paths(part)?;
        if self.with_nearest(input, &paths).nearest.is_some()
            && let Some(other) = self.census.parts_of(part.0).find(|&other| !self.census.lacks(other, input))
        {
            paths = &paths - &self.unread_paths(other)?;
        }
        Ok(self.with_nearest(input, &paths))
    }

    fn with_nearest(&self, input: usize, paths: &BTreeSet<String>) -> MissingField {
        let mapper = &*self.job.mapper;
        let from = mapper.inputs()[input].path.clone();
        MissingField {
            field: mapper.input_name(input).to_owned(),
            nearest: nearest_for(mapper.inputs(), input, paths),
            from,
        }
    }

    /// The paths that a part's first records have, and that the job does not read.
    fn unread_paths(&self, part: PartId) -> Result<BTreeSet<String>> {
        let (record, store) = &self.parts[&part];
        let mut splitter = self.job.format.split(&record.file_name, store.open(record)?)?;
        let (mut block, mut paths, mut records) = (Block::default(), BTreeSet::new(), 0);
        while records < SEARCHED && splitter.next(&mut block)? {
            let mut parser = self.job.format.parser(block.context())?;
            for index in 0..block.len() {
                parser.paths(block.get(index), &mut |path| {
                    if paths.len() < SEARCHED && !paths.contains(path) {
                        paths.insert(path.to_owned());
                    }
                });
            }
            records += block.len();
        }
        for input in self.job.mapper.inputs().iter().filter(|input| input.within.is_none()) {
            paths.remove(&input.path);
        }
        Ok(paths)
    }
}
