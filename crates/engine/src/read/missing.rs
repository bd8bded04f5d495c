//! Judges, once the whole feed is known, whether a field that a part lacks is a fault or is merely rare.

use std::collections::{BTreeMap, BTreeSet};

use bydawn_core::format::Block;
use bydawn_core::settings::nearest;
use bydawn_core::{Error, Result};
use bydawn_ledger::{MissingField, PartRecord, Parts};

use super::census::{Census, PartId, input_name};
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
        let names: Vec<_> = faults.keys().map(|&input| input_name(&*self.job.mapper, input)).collect();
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
        self.usual.is_some_and(|usual| usual.iter().any(|name| name == input_name(&*self.job.mapper, input)))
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
        let mut fields = self.census.absent_from(tonight);
        fields.retain(|&input| !self.is_sample || self.is_usual(input));
        let paths = if fields.is_empty() { BTreeSet::new() } else { self.unread_paths(first)? };
        Ok(fields.into_iter().map(|input| self.with_nearest(input, &paths)).collect())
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
        MissingField { field: input_name(mapper, input).to_owned(), nearest: nearest_path(&from, paths), from }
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
        for input in self.job.mapper.inputs() {
            paths.remove(&input.path);
        }
        Ok(paths)
    }
}

/// The path that differs from `wanted` in one misspelt step, or else one that ends in the same name.
fn nearest_path(wanted: &str, paths: &BTreeSet<String>) -> Option<String> {
    fn steps(path: &str) -> Vec<&str> {
        path.split(['/', '.']).collect()
    }
    let wanted = steps(wanted);
    for (place, step) in wanted.iter().enumerate().rev() {
        let differs_only_here = |other: &Vec<&str>| {
            let same = |it: usize| it == place || other[it].eq_ignore_ascii_case(wanted[it]);
            other.len() == wanted.len() && (0..wanted.len()).all(same)
        };
        let rivals: Vec<_> =
            paths.iter().map(|path| (path, steps(path))).filter(|it| differs_only_here(&it.1)).collect();
        if let Some(found) = nearest(step, rivals.iter().map(|(_, steps)| steps[place])) {
            return rivals.iter().find(|(_, steps)| steps[place] == found).map(|(path, _)| (*path).clone());
        }
    }
    let name = wanted.last()?.trim_start_matches('@');
    let has_moved =
        |path: &&String| steps(path).last().is_some_and(|it| it.trim_start_matches('@').eq_ignore_ascii_case(name));
    paths.iter().find(has_moved).cloned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_near_if_one_step_is_misspelt_or_its_name_has_moved() {
        let paths = ["attributes.size", "attributes.colour", "Pricing/Net", "head.weight"].map(String::from).into();
        let nearest = |wanted| nearest_path(wanted, &paths);
        assert_eq!(nearest("attributes.color").unwrap(), "attributes.colour");
        assert_eq!(nearest("pricng/net").unwrap(), "Pricing/Net");
        assert_eq!(nearest("weight").unwrap(), "head.weight");
        assert_eq!(nearest("attributes.brand"), None);
    }
}
