//! Counts which fields each part has, so that a misspelt or renamed field does not clear a column.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::map::BlockCensus;
use crate::job::{Feed, Job};

/// A few changed records say little about which fields are usual.
const FEWEST_CHANGES: u64 = 20;

/// A part: the run that fetched it, and its number.
pub(super) type PartId = (u64, u32);

/// For each part, the fields that none of its records has had so far. Parts that have them all are left out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Gaps(BTreeMap<PartId, Arc<[usize]>>);

impl Gaps {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn of(&self, part: PartId) -> &[usize] {
        self.0.get(&part).map_or(&[], |fields| fields)
    }
}

pub(crate) struct Census {
    /// The fields that some write sends, and whose absence nothing allows.
    watched: Vec<usize>,
    /// The fields whose absence would overwrite the target's value, even if tonight allows that.
    at_stake: Vec<usize>,
    gaps: Gaps,
    /// Every part that has a readable record, in order.
    parts: Vec<PartId>,
    /// Of the run's own parts.
    own: BlockCensus,
}

impl Census {
    pub(super) fn new(job: &Job, accepted: &[String]) -> Self {
        let fields = job.mapper.columns();
        let at_stake: Vec<_> = (0..fields.len()).filter(|&field| job.mapper.input_at_stake(field).is_some()).collect();
        let is_sent = |field: &usize| job.routes.iter().any(|route| route.fields.contains(field));
        let watched =
            at_stake.iter().copied().filter(|field| is_sent(field) && !accepted.contains(&fields[*field].name));
        let own = BlockCensus { records: 0, lacking: vec![0; fields.len()], degraded: vec![0; fields.len()] };
        Self { watched: watched.collect(), at_stake, gaps: Gaps::default(), parts: Vec::new(), own }
    }

    /// Takes the blocks of each part in order.
    pub(super) fn add(&mut self, part: PartId, is_own: bool, block: &BlockCensus) {
        if block.records == 0 {
            return;
        }
        let is_new = self.parts.last() != Some(&part);
        let so_far = if is_new { &self.watched } else { self.gaps.of(part) };
        let lacking: Vec<_> = so_far.iter().copied().filter(|&field| block.lacking[field] == block.records).collect();
        if lacking.is_empty() {
            self.gaps.0.remove(&part);
        } else {
            // Page after page mostly lacks the same fields.
            let shared = self.gaps.0.values().next_back().filter(|last| ***last == *lacking).cloned();
            self.gaps.0.insert(part, shared.unwrap_or_else(|| lacking.into()));
        }
        if is_new {
            self.parts.push(part);
        }
        if is_own {
            self.own.records += block.records;
            self.own.lacking.iter_mut().zip(&block.lacking).for_each(|(sum, more)| *sum += more);
            self.own.degraded.iter_mut().zip(&block.degraded).for_each(|(sum, more)| *sum += more);
        }
    }

    /// The gaps of the parts from `first` on.
    pub(super) fn gaps_from(&self, first: PartId) -> Gaps {
        Gaps(self.gaps.0.range(first..).map(|(part, fields)| (*part, fields.clone())).collect())
    }

    pub(super) fn lacks(&self, part: PartId, field: usize) -> bool {
        self.gaps.of(part).contains(&field)
    }

    /// The parts of a run's feed that have records.
    pub(super) fn parts_of(&self, run: u64) -> impl Iterator<Item = PartId> {
        self.parts.iter().copied().filter(move |part| part.0 == run)
    }

    /// The fields that no record of a run's feed has.
    pub(super) fn absent_from(&self, run: u64) -> Vec<usize> {
        let first = self.parts_of(run).next().map_or(&[][..], |part| self.gaps.of(part));
        first.iter().copied().filter(|&field| self.parts_of(run).all(|part| self.lacks(part, field))).collect()
    }

    /// The fields that 95% of the run's own records had, if there were enough records to tell.
    pub fn usual_fields(&self, job: &Job) -> Option<Vec<String>> {
        let fewest = if job.item.feed == Feed::Changes { FEWEST_CHANGES } else { 1 };
        let usual = self.at_stake.iter().filter(|&&field| self.own.lacking[field] * 20 <= self.own.records);
        (self.own.records >= fewest).then(|| usual.map(|&field| job.mapper.columns()[field].name.clone()).collect())
    }

    /// By field, how many values `on_invalid = "null"` turned to null.
    pub fn warnings(&self, job: &Job) -> BTreeMap<String, u64> {
        let counted = job.mapper.columns().iter().zip(&self.own.degraded).filter(|(_, count)| **count > 0);
        counted.map(|(field, count)| (field.name.clone(), *count)).collect()
    }
}
