//! Joining what a service sends back to the keys that were asked about.

use std::collections::HashMap;
use std::ops::Range;

use bydawn_core::target::{Batch, Change, Found, Presence};
use bydawn_core::{Cell, Kind, Result, Row, RowBuf, Rows};

use crate::spelling::canonical;

/// Finds keys by what they mean: services respell numbers and instants, and some ignore case.
pub struct KeyIndex {
    kinds: Vec<Kind>,
    ignore_case: bool,
    by_folded: HashMap<String, Vec<(usize, RowBuf)>>,
}

impl KeyIndex {
    /// `kinds` are those of the target's columns.
    pub fn new<'a>(kinds: Vec<Kind>, ignore_case: bool, keys: impl Iterator<Item = (usize, Row<'a>)>) -> Self {
        let mut index = Self { kinds, ignore_case, by_folded: HashMap::new() };
        for (place, key) in keys {
            let (exact, folded) = index.meaning(key);
            index.by_folded.entry(folded).or_default().push((place, exact));
        }
        index
    }

    fn meaning(&self, key: Row<'_>) -> (RowBuf, String) {
        let (mut exact, mut folded) = (RowBuf::default(), String::new());
        for (kind, cell) in self.kinds.iter().zip(key) {
            let text = cell.value().unwrap_or_default();
            let spelt = canonical(*kind, text);
            let essence = spelt.as_deref().map_or(text, |spelt| kind.essence(spelt));
            exact.push(Cell::Value(essence));
            folded.extend([&essence.trim().to_lowercase(), "\0"]);
        }
        (exact, folded)
    }

    /// The places of the keys that `key` answers.
    ///
    /// A service that answers with a key which nobody asked for, but for its case or padding, holds the two equal.
    pub fn places(&self, key: Row<'_>) -> Vec<usize> {
        let (exact, folded) = self.meaning(key);
        let alike = self.by_folded.get(&folded).map_or(&[][..], Vec::as_slice);
        let strict = !self.ignore_case && alike.iter().any(|(_, other)| *other == exact);
        alike.iter().filter(|(_, other)| !strict || *other == exact).map(|(place, _)| *place).collect()
    }

    /// Files a row that a look-up gave under each key that it answers.
    pub fn file(&self, found: &mut [Found], key: &RowBuf, handle: &str, values: &RowBuf) {
        for place in self.places(key.row()) {
            found[place] = match found[place] {
                Found::Nothing => Found::Row { handle: handle.to_owned(), values: values.clone() },
                _ => Found::Several,
            };
        }
    }
}

/// Cuts a list of terms into runs of at most `most` terms and `room` bytes. A longer term goes alone.
pub fn runs(sizes: impl IntoIterator<Item = usize>, most: usize, room: usize) -> Vec<Range<usize>> {
    let (mut runs, mut used) = (Vec::<Range<usize>>::new(), 0);
    for (place, size) in sizes.into_iter().enumerate() {
        match runs.last_mut() {
            Some(run) if run.len() < most && used + size <= room => (run.end, used) = (place + 1, used + size),
            _ => {
                runs.push(place..place + 1);
                used = size;
            }
        }
    }
    runs
}

/// Each change's row: what its presence says, or what `read` finds now for the changes that are to be `looked_up`.
pub fn locate(
    batch: &Batch,
    looked_up: impl Fn(usize, &Change<'_>) -> bool,
    read: impl FnOnce(&Rows) -> Result<Vec<Found>>,
) -> Result<Vec<Found>> {
    let (mut found, mut places, mut keys) = (Vec::new(), Vec::new(), Rows::default());
    for (place, change) in batch.iter().enumerate() {
        found.push(match change.presence {
            Presence::Present(handle) => Found::Row { handle: handle.to_owned(), values: RowBuf::default() },
            _ => Found::Nothing,
        });
        if looked_up(place, &change) {
            places.push(place);
            keys.push(&change.key);
        }
    }
    if !keys.is_empty() {
        places.into_iter().zip(read(&keys)?).for_each(|(place, row)| found[place] = row);
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn places(kind: Kind, asked: &[&str], answer: &str) -> Vec<usize> {
        let mut keys = Rows::default();
        asked.iter().for_each(|key| keys.push_cells([Cell::Value(key)]));
        KeyIndex::new(vec![kind], false, keys.iter().enumerate()).places(RowBuf::from_iter([Cell::Value(answer)]).row())
    }

    #[test]
    fn an_answer_goes_to_the_key_that_it_means() {
        assert_eq!(places(Kind::Decimal, &["64", "640"], "640.0"), [1]);
        assert_eq!(places(Kind::Text, &["640", "640.0"], "640.0"), [1]);
        assert_eq!(places(Kind::Text, &["a-1", "A-1"], "A-1"), [1]);
        assert_eq!(places(Kind::Text, &["a-1", "b-1"], "A-1"), [0]);
    }

    #[test]
    fn runs_keep_to_both_limits() {
        assert_eq!(runs([1, 1, 1, 1, 9, 20, 1], 3, 10), [0..3, 3..5, 5..6, 6..7]);
    }
}
