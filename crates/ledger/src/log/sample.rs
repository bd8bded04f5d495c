//! Picks a few delivered rows, at a cost that does not grow with the number of rows in the log.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use bydawn_core::{Result, Row};

use super::deliveries::{Log, Logged};
use super::fold::{DeliveredValues, RowState};
use super::rows::DeliveredRow;
use crate::encoding::damaged;
use crate::id::Id;

/// A write's sample has at most so many rows.
const SIZE: usize = 48;
/// It comes from at least so many deliveries, where there are as many.
const FEWEST_DELIVERIES: usize = 4;
/// No more than so many deliveries are opened for each write, however few of their rows are still current.
const MOST_DELIVERIES: usize = 12;

impl Log {
    /// Gives, for each write, some active rows whose present values one of these `runs` delivered.
    ///
    /// Another `seed` gives other rows. `state_of` looks a write's row up in the index. A row has only the values of
    /// its last change.
    pub fn sample(
        &self,
        runs: RangeInclusive<u64>,
        seed: u64,
        mut state_of: impl FnMut(usize, &Row<'_>) -> Result<RowState>,
        mut each: impl FnMut(DeliveredRow<'_>) -> Result<()>,
    ) -> Result<()> {
        let rules = self.key_rules();
        let ids = self.deliveries_of_runs(*runs.start(), *runs.end())?;
        let mut taken = vec![HashSet::new(); rules.write_count()];
        let places = scattered(ids.len(), seed).take(MOST_DELIVERIES * rules.write_count());
        for (opened, place) in places.enumerate() {
            if taken.iter().all(|rows| rows.len() >= SIZE) {
                break;
            }
            let logged = self.delivery(ids[place])?;
            // Where a delivery holds one write only, each write has fewer deliveries to draw on.
            let left = (ids.len() - opened).div_ceil(rules.write_count()).min(FEWEST_DELIVERIES);
            let mut chosen = Vec::new();
            for (logged_write, write) in self.current_writes(&logged).into_iter().enumerate() {
                let Some(write) = write else { continue };
                let wanted = (SIZE / left).min(SIZE - taken[write].len());
                let written = written_changes(&logged, logged_write);
                for place in scattered(written.len(), seed ^ logged.id).take(wanted) {
                    let index = written[place];
                    let key = logged.delivery.batch.get(index).key;
                    let state = state_of(write, &key)?;
                    if is_current(&logged, index, &state) && taken[write].insert(rules.row_id(write, &key)) {
                        chosen.push((index, write, state));
                    }
                }
            }
            if chosen.is_empty() {
                continue;
            }
            let batch = self.with_values(&logged)?.batch;
            for (index, write, state) in chosen {
                let change = batch.get(index);
                let columns = &logged.layout.writes.get(change.write).ok_or_else(damaged)?.values;
                let mut values = DeliveredValues::default();
                values.apply(&logged.event(index), columns, change.values);
                each(DeliveredRow { write, key: change.key, state, values: &values })?;
            }
        }
        Ok(())
    }
}

/// The indexes of a delivery's changes that gave a row of this write its values.
fn written_changes(logged: &Logged, write: usize) -> Vec<usize> {
    let changes = logged.delivery.batch.iter().zip(&logged.outcomes).enumerate();
    changes
        .filter(|(_, (change, outcome))| change.write == write && change.action.writes_values() && outcome.has_landed())
        .map(|(index, _)| index)
        .collect()
}

/// Whether nothing has happened to the row since this change.
fn is_current(logged: &Logged, index: usize, state: &RowState) -> bool {
    let is_last_write = state.was_written_by(logged.run) && state.mark().hash == logged.delivery.marks[index].hash;
    is_last_write && !state.is_in_doubt() && !state.is_off() && !state.is_accepted()
}

/// Each number below `count` once, in an order whose first few are spread over the whole range.
fn scattered(count: usize, seed: u64) -> impl Iterator<Item = usize> {
    let start = Id::of(seed.to_le_bytes()).0 as usize % count.max(1);
    // Steps of the golden ratio spread most evenly. One that shares no factor with the count reaches every number.
    let golden = (count as f64 * 0.618) as usize;
    let step = (golden..count).find(|&step| are_coprime(step, count)).unwrap_or(1);
    (0..count).map(move |n| (start + n * step) % count)
}

fn are_coprime(a: usize, b: usize) -> bool {
    if b == 0 { a == 1 } else { are_coprime(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_number_comes_once_and_the_first_few_reach_both_halves() {
        for count in 0..200 {
            let mut numbers: Vec<_> = scattered(count, count as u64).collect();
            if count >= 20 {
                assert!((1..=3).contains(&numbers[..4].iter().filter(|&&number| number < count / 2).count()));
            }
            numbers.sort_unstable();
            assert_eq!(numbers, (0..count).collect::<Vec<_>>());
        }
    }
}
