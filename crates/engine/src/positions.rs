//! Says in words where a record stands.

use std::collections::HashMap;

use bydawn_ledger::PartRecord;
use parking_lot::RwLock;

use crate::record::Place;

/// The parts that a run has begun to read. The reader adds to it, and later stages name places by it.
#[derive(Default)]
pub(crate) struct Positions(RwLock<HashMap<(u64, u32), String>>);

/// The line in a position that [`Positions::name`] gave, if it has one.
pub(crate) fn line_in(position: &str) -> Option<u64> {
    position.rsplit(", ").next()?.strip_prefix("line ")?.parse().ok()
}

impl Positions {
    pub fn add(&self, run: u64, part: &PartRecord) {
        if part.part.one_of_many {
            self.0.write().insert((run, part.number), part.part.name.clone());
        }
    }

    /// `page 3, record 17` or `line 6200`. Empty for a change that comes from no record.
    pub fn name(&self, place: Place) -> String {
        let within = match (place.origin.ordinal, place.line) {
            (0, _) => return String::new(),
            (ordinal, 0) => format!("record {ordinal}"),
            (_, line) => format!("line {line}"),
        };
        match self.0.read().get(&(place.origin.run, place.origin.part)) {
            Some(part) => format!("{part}, {within}"),
            None => within,
        }
    }
}
