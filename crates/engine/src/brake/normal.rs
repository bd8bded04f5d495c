//! What the last nights were like.

use std::collections::{BTreeMap, BTreeSet};

use bydawn_ledger::{ChangeCounts, Counts, RunCounts};
use jiff::civil::Date;

/// How many complete nights it takes to know what is normal.
const NIGHTS_TO_LEARN: usize = 5;
/// A share of bad records is held against that of so many nights.
const NIGHTS_FOR_JUMPS: usize = 7;
const FEWEST_FOR_JUMP: u64 = 50;

#[derive(Debug, Default)]
pub(crate) struct Normal {
    /// What each night has delivered in all of its runs. That includes the present night's earlier runs.
    nights: BTreeMap<Date, ChangeCounts>,
    /// The counts of each complete night, newest first.
    complete: Vec<Counts>,
    tonight: Date,
}

/// A share of bad records that is far above that of the last nights. Both are in percent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Jump {
    pub share: f64,
    pub highest: f64,
}

impl std::fmt::Display for Jump {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "which is {:.1}%; the last nights had at most {:.1}%", self.share, self.highest)
    }
}

impl Normal {
    /// `runs` are newest first.
    pub fn new(runs: &[RunCounts], tonight: Date) -> Self {
        let mut normal = Self { tonight, ..Self::default() };
        let mut complete_nights = BTreeSet::new();
        let first_complete = runs.iter().rposition(|run| run.is_complete_night).unwrap_or(0);
        for (age, run) in runs.iter().enumerate() {
            // What a first load adds, in however many runs, says nothing about later nights.
            let new_keys = if age < first_complete { run.changes.new_keys } else { 0 };
            normal.nights.entry(run.night).or_default().add(&ChangeCounts { new_keys, ..run.changes.clone() });
            if run.is_complete_night && complete_nights.insert(run.night) {
                normal.complete.push(run.counts);
            }
        }
        normal
    }

    pub fn is_learnt(&self) -> bool {
        self.complete.len() >= NIGHTS_TO_LEARN
    }

    /// The most that any night has delivered.
    pub fn most(&self, count: impl Fn(&ChangeCounts) -> u64) -> u64 {
        self.nights.values().map(count).max().unwrap_or(0)
    }

    /// What the present night's earlier runs have delivered.
    pub fn earlier_tonight(&self, count: impl Fn(&ChangeCounts) -> u64) -> u64 {
        self.nights.get(&self.tonight).map_or(0, count)
    }

    /// By field, the most items in which a night has changed or cleared it. `None` until a night has followed a first.
    pub fn by_field(&self) -> Option<BTreeMap<String, u64>> {
        let fields = self.nights.values().flat_map(|night| night.fields.keys());
        let most =
            fields.map(|field| (field.clone(), self.most(|night| night.of(field).total() + night.of(field).missing)));
        (self.complete.len() > 1).then(|| most.collect())
    }

    /// Whether the records that `bad` counts are a far greater share of tonight's than of any recent night's.
    pub fn jump(&self, tonight: &Counts, bad: impl Fn(&Counts) -> u64) -> Option<Jump> {
        let share_of = |counts: &Counts| 100.0 * bad(counts) as f64 / counts.read.max(1) as f64;
        let highest = self.complete.iter().take(NIGHTS_FOR_JUMPS).map(share_of).fold(0.0, f64::max);
        let share = share_of(tonight);
        let is_jump = bad(tonight) >= FEWEST_FOR_JUMP && share > 2.0 * highest && share >= highest + 5.0;
        (self.is_learnt() && is_jump).then_some(Jump { share, highest })
    }
}
