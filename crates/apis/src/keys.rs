//! Joining what a service sends back to the keys that were asked about.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use bydawn_core::target::{Batch, Change, Found, MOST_FETCHED_BYTES, Presence};
use bydawn_core::{Cell, Collation, KeyRule, Kind, Result, Row, RowBuf, Rows};

use crate::common::ReplyTooLarge;
use crate::spelling::canonical;

/// A key column's type in the job and in the service.
#[derive(Clone, Copy, Debug)]
pub struct KeyKind {
    pub job: Kind,
    pub target: Kind,
}

impl KeyKind {
    /// How the column is compared, given how the service compares it if it is text.
    pub fn collation(self, of_text: Collation) -> Collation {
        match (self.job, self.target) {
            (_, Kind::Text) => of_text,
            (Kind::Text | Kind::Decimal, Kind::Integer | Kind::Decimal) => Collation::NUMBER,
            (Kind::Text, Kind::Datetime) => Collation::INSTANT,
            // The job has one spelling for each value.
            _ => Collation::EXACT,
        }
    }

    /// A value that the service sent, spelt as the job would, and so that it finds the same row again.
    ///
    /// The service's text stays as it is whatever the job's type: the row `007` is not the row `7`.
    fn in_jobs_spelling(self, sent: &str) -> Cow<'_, str> {
        let Some(value) = canonical(self.target, sent).filter(|_| self.target != Kind::Text) else {
            return sent.into();
        };
        canonical(self.job, &value).map(|value| value.into_owned().into()).unwrap_or(value)
    }
}

/// The key of a row that a service sent, from the text of each of its columns.
pub fn key_of(kinds: &[KeyKind], sent: impl IntoIterator<Item = Option<String>>) -> RowBuf {
    let mut key = RowBuf::default();
    for (kind, sent) in kinds.iter().zip(sent) {
        let value = sent.as_deref().map(|sent| kind.in_jobs_spelling(sent));
        key.push(value.as_deref().map_or(Cell::Null, Cell::Value));
    }
    key
}

/// The positions of the keys that were asked about, by their folded form.
pub struct KeyIndex {
    rule: KeyRule,
    places: HashMap<String, Vec<usize>>,
}

impl KeyIndex {
    pub fn new<'a>(rule: KeyRule, keys: impl Iterator<Item = (usize, Row<'a>)>) -> Self {
        let mut places: HashMap<String, Vec<usize>> = HashMap::new();
        for (place, key) in keys {
            places.entry(rule.fold(&key).into_owned()).or_default().push(place);
        }
        Self { rule, places }
    }

    /// The positions of the keys that name the same row as `key`.
    pub fn places(&self, key: &RowBuf) -> &[usize] {
        self.places.get(&*self.rule.fold(&key.row())).map_or(&[], Vec::as_slice)
    }

    /// Records a row that a look-up gave as the answer to each key that names it.
    pub fn answer(&self, found: &mut [Found], key: &RowBuf, handle: &str, values: &RowBuf) {
        for &place in self.places(key) {
            found[place] = match found[place] {
                Found::Nothing => Found::Row { handle: handle.to_owned(), values: values.clone() },
                _ => Found::Several,
            };
        }
    }
}

/// Has `ask` look up one run of keys after the other, until the values found pass [`MOST_FETCHED_BYTES`].
///
/// The runs cover all keys in order, and `ask` fills in the answers at its run's positions. A run whose reply is too
/// large is asked about again in parts.
pub fn read_runs(
    mut runs: Vec<Range<usize>>,
    mut ask: impl FnMut(Range<usize>, &mut [Found]) -> Result<()>,
) -> Result<Vec<Found>> {
    const PARTS: usize = 8;
    let size = |found: &Found| if let Found::Row { values, .. } = found { values.row().packed().len() } else { 0 };
    let mut found = Vec::new();
    let mut bytes = 0;
    runs.reverse();
    while let Some(run) = runs.pop().filter(|_| bytes < MOST_FETCHED_BYTES) {
        found.resize(run.end, Found::Nothing);
        match ask(run.clone(), &mut found) {
            Ok(()) => bytes += found[run].iter().map(size).sum::<usize>(),
            Err(error) if run.len() > 1 && error.source_as::<ReplyTooLarge>().is_some() => {
                found.truncate(run.start);
                let step = run.len().div_ceil(PARTS);
                runs.extend(run.clone().step_by(step).rev().map(|start| start..run.end.min(start + step)));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(found)
}

/// Cuts a list of terms into runs of at most `most` terms and `room` bytes. A longer term goes alone.
pub fn runs(sizes: impl IntoIterator<Item = usize>, most: usize, room: usize) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    let mut used = 0;
    for (place, size) in sizes.into_iter().enumerate() {
        match runs.last_mut() {
            Some(run) if run.len() < most && used + size <= room => {
                run.end = place + 1;
                used += size;
            }
            _ => {
                runs.push(place..place + 1);
                used = size;
            }
        }
    }
    runs
}

/// Each change's row: what its presence says, or what `read` finds now for the changes that are to be `looked_up`.
///
/// `read` answers for the first keys that it is given, and is asked again for the rest.
pub fn locate(
    batch: &Batch,
    looked_up: impl Fn(usize, &Change<'_>) -> bool,
    mut read: impl FnMut(&Rows) -> Result<Vec<Found>>,
) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    let mut places = Vec::new();
    for (place, change) in batch.iter().enumerate() {
        found.push(match change.presence {
            Presence::Present(handle) => Found::Row { handle: handle.to_owned(), values: RowBuf::default() },
            _ => Found::Nothing,
        });
        if looked_up(place, &change) {
            places.push(place);
        }
    }
    while !places.is_empty() {
        let mut keys = Rows::default();
        places.iter().for_each(|&place| keys.push(&batch.get(place).key));
        let answers = read(&keys)?;
        places.drain(..answers.len()).zip(answers).for_each(|(place, row)| found[place] = row);
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn places(job: Kind, target: Kind, asked: &[&str], answer: &str) -> Vec<usize> {
        let kind = KeyKind { job, target };
        let mut keys = Rows::default();
        asked.iter().for_each(|key| keys.push_cells([Cell::Value(key)]));
        let index = KeyIndex::new(KeyRule::new([kind.collation(Collation::EXACT)]), keys.iter().enumerate());
        index.places(&key_of(&[kind], [Some(answer.to_owned())])).to_vec()
    }

    #[test]
    fn an_answer_goes_to_the_key_that_it_means() {
        use Kind::{Date, Datetime, Decimal, Integer, Text};
        assert_eq!(places(Decimal, Decimal, &["64", "640"], "640.0"), [1]);
        assert_eq!(places(Integer, Decimal, &["64", "640"], "6.4E2"), [1]);
        assert_eq!(places(Text, Decimal, &["64", "640"], "640.0"), [1]);
        assert_eq!(places(Text, Text, &["640", "640.0"], "640.0"), [1]);
        assert_eq!(places(Text, Text, &["a-1", "A-1"], "A-1"), [1]);
        assert_eq!(places(Integer, Text, &["7"], "007"), [0; 0]);
        assert_eq!(places(Date, Datetime, &["9999-12-31"], "9999-12-31T00:00:00.000+0000"), [0]);
    }

    #[test]
    fn runs_keep_to_both_limits() {
        assert_eq!(runs([1, 1, 1, 1, 9, 20, 1], 3, 10), [0..3, 3..5, 5..6, 6..7]);
    }
}
