use std::sync::{PoisonError, RwLock};

use super::record::Place;
use crate::ledger::finding::Origin;
use crate::ledger::run::PartRecord;

/// A retained part that a run reads.
#[derive(Clone, Debug)]
pub(crate) struct Shelved {
    /// The run that lists it among its parts.
    pub run: u64,
    pub part: PartRecord,
    /// Set for a part that is carried over from an earlier run.
    pub only: Option<Wanted>,
}

#[derive(Clone, Debug)]
pub(crate) enum Wanted {
    All,
    /// The records' ordinals, sorted.
    Only(Vec<u64>),
}

impl Wanted {
    pub fn lacks(&self, ordinal: u64) -> bool {
        matches!(self, Self::Only(ordinals) if ordinals.binary_search(&ordinal).is_err())
    }
}

/// The parts that a run has begun to read, so that a record's place can be named.
#[derive(Default)]
pub(crate) struct Shelf(RwLock<Vec<(u64, PartRecord)>>);

impl Shelf {
    pub fn add(&self, shelved: &Shelved) -> u32 {
        let mut parts = self.0.write().unwrap_or_else(PoisonError::into_inner);
        parts.push((shelved.run, shelved.part.clone()));
        parts.len() as u32 - 1
    }

    fn with<T: Default>(&self, part: u32, read: impl FnOnce(u64, &PartRecord) -> T) -> T {
        let parts = self.0.read().unwrap_or_else(PoisonError::into_inner);
        parts.get(part as usize).map(|(run, part)| read(*run, part)).unwrap_or_default()
    }

    pub fn is_page(&self, part: u32) -> bool {
        self.with(part, |_, it| it.part.is_page)
    }

    /// `page 3, record 17` or `line 6200`, and which run fetched the part if that is not `tonight`.
    pub fn position(&self, place: Place, tonight: u64) -> String {
        self.with(place.part, |run, it| match position(it, place) {
            position if run == tonight || position.is_empty() => position,
            position => format!("{position} (run {run})"),
        })
    }

    pub fn origin(&self, place: Place) -> Origin {
        match place.ordinal {
            0 => Origin::default(),
            ordinal => self.with(place.part, |run, it| Origin { run, part: it.number, ordinal }),
        }
    }
}

pub(crate) fn position(part: &PartRecord, place: Place) -> String {
    let within = match place {
        Place { ordinal: 0, .. } => return String::new(),
        Place { line: 0, ordinal, .. } => format!("record {ordinal}"),
        Place { line, .. } => format!("line {line}"),
    };
    if part.part.one_of_many { format!("{}, {within}", part.part.name) } else { within }
}
