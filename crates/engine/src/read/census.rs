//! Counts which of the job's paths each part has, so that a misspelt or renamed field does not clear a column.

use std::collections::BTreeMap;
use std::sync::Arc;

use bydawn_core::mapper::Mapper;

use super::map::BlockCensus;
use crate::job::{Feed, Job};

/// A few changed records say little about which fields are usual.
const FEWEST_CHANGES: u64 = 20;

/// A part: the run that fetched it, and its number.
pub(super) type PartId = (u64, u32);

/// For each part, the inputs that none of its records has had so far. Parts that have them all are left out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Gaps(BTreeMap<PartId, Arc<[usize]>>);

impl Gaps {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn of(&self, part: PartId) -> &[usize] {
        self.0.get(&part).map_or(&[], |inputs| inputs)
    }
}

/// What users call an input: the first field that is read from it, or else its path.
pub(crate) fn input_name(mapper: &dyn Mapper, input: usize) -> &str {
    let field = (0..mapper.columns().len()).find(|&field| mapper.own_input(field) == Some(input));
    field.map_or(&mapper.inputs()[input].path, |field| &mapper.columns()[field].name)
}

pub(crate) struct Census {
    /// The inputs that the filter or a sent field needs, and whose absence tonight's options do not accept.
    needed: Vec<usize>,
    gaps: Gaps,
    /// Every part that has a readable record, in order.
    parts: Vec<PartId>,
    /// The parts in which the filter has left a record out.
    filtered_parts: Vec<PartId>,
    /// Of the run's own parts.
    own: BlockCensus,
}

impl Census {
    pub(super) fn new(job: &Job, accepted: &[String]) -> Self {
        let mapper = &*job.mapper;
        let is_accepted = |name: &str| accepted.iter().any(|it| it == name);
        let sent = job.routes.iter().flat_map(|route| &route.fields);
        let sent = sent.filter(|&&field| !is_accepted(&mapper.columns()[field].name));
        let mut needed: Vec<_> =
            sent.flat_map(|&field| mapper.needed_inputs(field)).chain(mapper.filter_inputs()).copied().collect();
        needed.sort_unstable();
        needed.dedup();
        needed.retain(|&input| !is_accepted(input_name(mapper, input)));
        let own = BlockCensus::new(mapper);
        Self { needed, gaps: Gaps::default(), parts: Vec::new(), filtered_parts: Vec::new(), own }
    }

    /// Takes the blocks of each part in order.
    pub(super) fn add(&mut self, part: PartId, is_own: bool, block: &BlockCensus) {
        if block.records == 0 {
            return;
        }
        let is_new = self.parts.last() != Some(&part);
        let so_far = if is_new { &self.needed } else { self.gaps.of(part) };
        let lacking: Vec<_> = so_far.iter().copied().filter(|&input| block.lacking[input] == block.records).collect();
        if lacking.is_empty() {
            self.gaps.0.remove(&part);
        } else {
            // Page after page mostly lacks the same inputs.
            let shared = self.gaps.0.values().next_back().filter(|last| ***last == *lacking).cloned();
            self.gaps.0.insert(part, shared.unwrap_or_else(|| lacking.into()));
        }
        if is_new {
            self.parts.push(part);
        }
        if block.has_filtered && self.filtered_parts.last() != Some(&part) {
            self.filtered_parts.push(part);
        }
        if is_own {
            self.own.records += block.records;
            self.own.lacking.iter_mut().zip(&block.lacking).for_each(|(sum, more)| *sum += more);
            self.own.degraded.iter_mut().zip(&block.degraded).for_each(|(sum, more)| *sum += more);
        }
    }

    /// The gaps of the parts from `first` on.
    pub(super) fn gaps_from(&self, first: PartId) -> Gaps {
        Gaps(self.gaps.0.range(first..).map(|(part, inputs)| (*part, inputs.clone())).collect())
    }

    pub(super) fn lacks(&self, part: PartId, input: usize) -> bool {
        self.gaps.of(part).contains(&input)
    }

    pub(super) fn filtered_parts(&self) -> &[PartId] {
        &self.filtered_parts
    }

    /// The parts of a run's feed that have records.
    pub(super) fn parts_of(&self, run: u64) -> impl Iterator<Item = PartId> {
        self.parts.iter().copied().filter(move |part| part.0 == run)
    }

    /// The inputs that no record of a run's feed has.
    pub(super) fn absent_from(&self, run: u64) -> Vec<usize> {
        let first = self.parts_of(run).next().map_or(&[][..], |part| self.gaps.of(part));
        first.iter().copied().filter(|&input| self.parts_of(run).all(|part| self.lacks(part, input))).collect()
    }

    /// Whether the run's own records are too few for the lack of a rare field to mean anything.
    pub fn has_few_records(&self) -> bool {
        self.own.records < FEWEST_CHANGES
    }

    /// The names of the inputs that 95% of the run's own records had, if there were enough records to tell.
    pub fn usual_fields(&self, job: &Job) -> Option<Vec<String>> {
        let fewest = if job.item.feed == Feed::Changes { FEWEST_CHANGES } else { 1 };
        let inputs = job.mapper.inputs();
        let is_usual = |&input: &usize| !inputs[input].optional && self.own.lacking[input] * 20 <= self.own.records;
        let names = (0..inputs.len()).filter(is_usual).map(|input| input_name(&*job.mapper, input).to_owned());
        (self.own.records >= fewest).then(|| names.collect())
    }

    /// By field, how many values `on_invalid = "null"` turned to null.
    pub fn warnings(&self, job: &Job) -> BTreeMap<String, u64> {
        let counted = job.mapper.columns().iter().zip(&self.own.degraded).filter(|(_, count)| **count > 0);
        counted.map(|(field, count)| (field.name.clone(), *count)).collect()
    }
}
