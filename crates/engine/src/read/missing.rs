//! Judges, once the whole feed is known, whether a field that a part lacks is a fault or is merely rare.

use std::collections::{BTreeMap, BTreeSet};

use bydawn_core::format::Block;
use bydawn_core::settings::nearest;
use bydawn_core::{Error, Result};
use bydawn_ledger::{MissingField, PartRecord, Parts};

use super::census::{Census, PartId};
use crate::job::Job;

/// How many of a part's first records, and how many of their names, are searched for a similar name.
const SEARCHED: usize = 5000;

/// The fields that would be cleared if the deferred items were sent, by the part that lacks them.
///
/// The flag is false if the target cannot be read and the rows are new to the ledger, so that nobody can tell.
pub(crate) type AtRisk = BTreeMap<(PartId, usize), bool>;

pub(crate) struct MissingFields<'a> {
    pub job: &'a Job,
    pub census: &'a Census,
    /// The parts that were read, each with where it is retained.
    pub parts: &'a BTreeMap<PartId, (PartRecord, Parts)>,
    /// The fields that nearly every record had on the last complete night. `None` if there has been none.
    pub usual: Option<&'a [String]>,
}

impl MissingFields<'_> {
    /// Fails if a value that is at risk would be cleared only because a field is misspelt, renamed or gone.
    pub fn check(&self, tonight: u64, at_risk: &AtRisk) -> Result<()> {
        let mut faults: BTreeMap<usize, String> = BTreeMap::new();
        for (&(part, field), &is_sure) in at_risk.iter().filter(|((part, field), _)| self.census.lacks(*part, *field)) {
            if !faults.contains_key(&field)
                && let Some(fault) = self.fault(tonight, part, field, is_sure)?
            {
                faults.insert(field, fault);
            }
        }
        if faults.is_empty() {
            return Ok(());
        }
        let names: Vec<_> = faults.keys().map(|&field| self.job.mapper.columns()[field].name.as_str()).collect();
        let hint = format!(
            "No value was cleared. If the path is misspelt or the source renamed it, change the field's `from`; if it is \
             really gone, run once with --accept-missing {}, or give the field an `on_missing`",
            names.join(","),
        );
        Err(Error::lasting(faults.into_values().collect::<Vec<_>>().join("; ")).with_hint(hint))
    }

    fn fault(&self, tonight: u64, part: PartId, field: usize, is_sure: bool) -> Result<Option<String>> {
        let missing = self.describe(part, field)?;
        let is_absent = self.census.parts_of(part.0).all(|other| self.census.lacks(other, field));
        let is_usual = self.usual.is_some_and(|usual| usual.contains(&missing.field));
        let is_fault = match is_sure {
            true => missing.nearest.is_some() || is_absent || is_usual,
            false => missing.nearest.is_some() || (is_absent && self.usual.is_none()),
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
        let fields = self.census.absent_from(tonight);
        let paths = if fields.is_empty() { BTreeSet::new() } else { self.unread_paths(first)? };
        Ok(fields.into_iter().map(|field| self.with_nearest(field, &paths)).collect())
    }

    /// The field, with a name close to it that `part` has and that the parts which have the field do not.
    fn describe(&self, part: PartId, field: usize) -> Result<MissingField> {
        let mut paths = self.unread_paths(part)?;
        if self.with_nearest(field, &paths).nearest.is_some()
            && let Some(other) = self.census.parts_of(part.0).find(|&other| !self.census.lacks(other, field))
        {
            paths = &paths - &self.unread_paths(other)?;
        }
        Ok(self.with_nearest(field, &paths))
    }

    fn with_nearest(&self, field: usize, paths: &BTreeSet<String>) -> MissingField {
        let mapper = &self.job.mapper;
        let from = mapper.input_at_stake(field).map(|input| mapper.inputs()[input].path.clone()).unwrap_or_default();
        MissingField { field: mapper.columns()[field].name.clone(), nearest: nearest_path(&from, paths), from }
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
