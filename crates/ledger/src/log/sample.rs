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
/// No more than so many deliveries are opened for each write, however few of their rows are still current.
const MOST_DELIVERIES: usize = 12;
/// So many of a delivery's changes are unpacked for each write, since they may be of another write or refused.
const CANDIDATES: usize = 2 * SIZE;
/// So many of a run's deliveries are searched for its deactivations.
const LAST_DELIVERIES: usize = 4;

impl Log {
    /// Gives, for each write, some rows to which one of these `runs` delivered values, each with that change's values.
    ///
    /// They come from at least `spread` deliveries, where there are as many, and another `seed` gives other rows.
    /// `state_of` may look a write's row up in the index, and the row is then given only
    /// if nothing has happened to it since.
    pub fn sample(
        &self,
        runs: RangeInclusive<u64>,
        seed: u64,
        spread: usize,
        mut state_of: impl FnMut(usize, &Row<'_>) -> Result<Option<RowState>>,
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
            let logged = self.excerpt(ids[place], |outcomes| {
                let mut indexes: Vec<_> =
                    scattered(outcomes.len(), seed).take(CANDIDATES * rules.write_count()).collect();
                indexes.sort_unstable();
                indexes
            })?;
            // Where a delivery holds one write only, each write has fewer deliveries to draw on.
            let left = (ids.len() - opened).div_ceil(rules.write_count()).min(spread.clamp(1, SIZE));
            for (logged_write, write) in self.current_writes(&logged).into_iter().enumerate() {
                let Some(write) = write else { continue };
                let columns = &logged.layout.writes.get(logged_write).ok_or_else(damaged)?.values;
                let wanted = (SIZE / left).min(SIZE - taken[write].len());
                let written = written_changes(&logged, logged_write);
                for index in scattered(written.len(), seed ^ logged.id).take(wanted).map(|place| written[place]) {
                    let (change, event) = (logged.delivery.batch.get(index), logged.event(index));
                    let mut after_change = RowState::default();
                    after_change.apply(&event);
                    let state = state_of(write, &change.key)?.unwrap_or(after_change);
                    if is_current(&logged, index, &state) && taken[write].insert(rules.row_id(write, &change.key)) {
                        let mut values = DeliveredValues::default();
                        values.apply(&event, columns, change.values);
                        each(DeliveredRow { write, key: change.key, state, values: &values })?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Gives some of the rows that a run has deactivated and that are to be inactive still, without their values.
    ///
    /// `state_of` looks a write's row up in the index.
    pub fn sample_deactivations(
        &self,
        run: u64,
        mut state_of: impl FnMut(usize, &Row<'_>) -> Result<RowState>,
        mut each: impl FnMut(DeliveredRow<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut taken = 0;
        // A run deactivates after it has delivered its feed.
        for id in self.deliveries_of_runs(run, run)?.into_iter().rev().take(LAST_DELIVERIES) {
            let logged = self.excerpt(id, |outcomes| {
                let mut indexes: Vec<_> = scattered(outcomes.len(), run).take(SIZE - taken).collect();
                indexes.sort_unstable();
                indexes
            })?;
            let writes = self.current_writes(&logged);
            for change in logged.delivery.batch.iter().filter(|change| !change.action.writes_values()) {
                let Some(&Some(write)) = writes.get(change.write) else { continue };
                let state = state_of(write, &change.key)?;
                if state.was_deactivated_by(run) && state.is_off() && !state.is_accepted() {
                    taken += 1;
                    each(DeliveredRow { write, key: change.key, state, values: &DeliveredValues::default() })?;
                }
            }
            if taken == SIZE {
                break;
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
