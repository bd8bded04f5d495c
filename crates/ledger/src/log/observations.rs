//! Brings the log in line with what the target was found to hold, without sending anything.

use bydawn_core::target::{Action, Change, Presence};
use bydawn_core::{Result, Row};

use super::deliveries::Log;
use super::delivery::{Delivery, Layout, Mark};

const MOST_ROWS: usize = 5000;
const MOST_BYTES: usize = 2 << 20;

/// Adds deliveries whose outcome is [`Observed`](super::Outcome::Observed). No batch may be under way meanwhile.
pub struct Observations {
    log: Log,
    run: u64,
    layout: String,
    pending: Delivery,
}

impl Observations {
    pub fn new(log: &Log, layout: &Layout, run: u64) -> Result<Self> {
        Ok(Self { log: log.clone(), run, layout: log.save_layout(layout)?, pending: Delivery::default() })
    }

    /// The row counts as never sent from now on, so the next record for it is sent whatever its values.
    pub fn forget(&mut self, write: usize, key: &Row<'_>) -> Result<()> {
        self.push(write, Action::Delete, key, Row::default(), Mark::default())
    }

    /// These count as the row's delivered values. With its earlier `mark`, its record stays unchanged.
    pub fn accept_values(&mut self, write: usize, key: &Row<'_>, values: Row<'_>, mark: Mark) -> Result<()> {
        self.push(write, Action::Write, key, values, mark)
    }

    /// The row may stay missing, or active though it was deactivated, until it is next sent.
    pub fn accept_presence(&mut self, write: usize, key: &Row<'_>) -> Result<()> {
        self.push(write, Action::Deactivate, key, Row::default(), Mark::default())
    }

    fn push(&mut self, write: usize, action: Action, key: &Row<'_>, values: Row<'_>, mark: Mark) -> Result<()> {
        let change = Change { item: 0, write, action, presence: Presence::Unknown, key: key.clone(), values };
        self.pending.push(&change, mark);
        let batch = &self.pending.batch;
        if batch.len() >= MOST_ROWS || batch.bytes() >= MOST_BYTES { self.flush() } else { Ok(()) }
    }

    /// Stores what is still pending.
    pub fn flush(&mut self) -> Result<()> {
        let pending = std::mem::take(&mut self.pending);
        if pending.batch.is_empty() { Ok(()) } else { self.log.note_observed(self.run, &self.layout, &pending) }
    }
}
