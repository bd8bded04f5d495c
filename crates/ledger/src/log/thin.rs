//! Drops old changes that later ones have replaced, so that the log does not grow with the nights.

use bydawn_core::Result;

use super::deliveries::{Log, Logged};
use super::history::Position;
use crate::encoding::Decoder;
use crate::scratch::{Scratch, Sorter};

impl Log {
    /// Whether the runs up to `last` have sent enough since the last thinning to pay for reading all that is older.
    pub fn is_worth_thinning(&self, last: u64) -> Result<bool> {
        let thinned = self.destination.thinned_through;
        let new = self.size_of_runs(thinned + 1, last)?;
        Ok(new > 0 && new * 4 >= self.size_of_runs(0, thinned)?)
    }

    /// Drops from the runs up to `last` what those runs themselves made obsolete. What later runs replaced stays,
    /// since they can still be undone. No row's state or values change, even if this is cut short.
    pub fn thin(&self, last: u64, scratch: &Scratch) -> Result<()> {
        let mut needed = Sorter::new(scratch);
        self.histories(last, scratch, |history| {
            history.needed_positions().iter().try_for_each(|position| needed.push(&position.0, &position.0))
        })?;

        let mut deliveries = self.deliveries_of_runs(0, last)?.into_iter().peekable();
        let mut kept = Vec::new();
        needed.drain(|position| {
            let position = Position(Decoder(position).array()?);
            while let Some(id) = deliveries.next_if(|&id| id < position.delivery()) {
                self.thin_delivery(&self.delivery(id)?, std::mem::take(&mut kept))?;
            }
            kept.push(position.index());
            Ok(())
        })?;
        deliveries.try_for_each(|id| self.thin_delivery(&self.delivery(id)?, std::mem::take(&mut kept)))
    }

    fn thin_delivery(&self, logged: &Logged, mut kept: Vec<usize>) -> Result<()> {
        // Nobody can tell which keys of a write that the job no longer has are the same, so its changes all stay.
        let is_foreign: Vec<_> =
            logged.layout.names.iter().map(|name| self.key_rules().write_named(name).is_none()).collect();
        let changes = logged.delivery.batch.iter().enumerate();
        kept.extend(changes.filter(|(_, change)| is_foreign[change.write]).map(|(index, _)| index));
        kept.sort_unstable();
        // Rewriting only what is half dead bounds both the waste and the work.
        let is_half_dead = kept.len() * 2 <= logged.outcomes.len();
        let awaits_answer = !logged.settled && logged.reference.is_some();
        if is_half_dead && !awaits_answer { self.keep_only(logged, &kept) } else { Ok(()) }
    }
}
