//! The rows that a list of keys names.

use bydawn_core::{Row, Rows};

/// What one key names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Match<T> {
    Absent,
    One(T),
    Several,
}

/// The answers for the first keys of a look-up, by the keys' positions.
#[derive(Default)]
pub struct Matches {
    rows: Rows,
    slots: Vec<Match<usize>>,
}

impl Matches {
    /// How many keys have an answer.
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// The size of all rows that were added.
    pub fn bytes(&self) -> usize {
        self.rows.bytes()
    }

    /// Drops the answers past the first `keys`, or else answers that the further keys name no row.
    pub fn resize(&mut self, keys: usize) {
        self.slots.resize(keys, Match::Absent);
    }

    /// Notes that a key, which has an answer already, names this row too.
    pub fn add(&mut self, key: usize, row: &Row<'_>) {
        if self.slots[key] == Match::Absent {
            self.slots[key] = Match::One(self.rows.len());
            self.rows.push(row);
        } else {
            self.slots[key] = Match::Several;
        }
    }

    /// Adds the answers for the keys that follow these.
    pub fn append(&mut self, next: Matches) {
        if self.slots.is_empty() {
            *self = next;
            return;
        }
        for key in 0..next.len() {
            self.slots.push(match next.get(key) {
                Match::Absent => Match::Absent,
                Match::Several => Match::Several,
                Match::One(row) => {
                    self.rows.push(&row);
                    Match::One(self.rows.len() - 1)
                }
            });
        }
    }

    pub fn get(&self, key: usize) -> Match<Row<'_>> {
        match self.slots[key] {
            Match::Absent => Match::Absent,
            Match::One(row) => Match::One(self.rows.get(row)),
            Match::Several => Match::Several,
        }
    }
}
