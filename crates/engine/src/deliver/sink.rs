use bydawn_core::{Result, Row};

use super::chunk::{Chunk, Sizes};

/// Where decided changes go. A run delivers them, and a plan describes them. Either commits each chunk in order.
pub(crate) trait Sink {
    fn sizes(&self) -> Sizes;

    /// Gets the target ready for its first change. Nothing may be under way.
    fn prepare(&mut self) -> Result<()>;

    /// Takes a chunk, and blocks while the target is behind. `before_handover` runs when the chunk is ready to go.
    fn send_after(&mut self, chunk: Chunk, before_handover: &mut dyn FnMut() -> Result<()>) -> Result<()>;

    fn send(&mut self, chunk: Chunk) -> Result<()> {
        self.send_after(chunk, &mut || Ok(()))
    }

    /// Waits until every chunk has been committed, or fails with the reason why one never will be.
    fn flush(&mut self) -> Result<()>;

    /// How many more active rows a write has by now than the target shows.
    fn unseen_active_rows(&self, _write: usize) -> u64 {
        0
    }

    /// Whether a night that compares every row has had a change to this one which neither the log nor the target shows.
    fn has_unseen_change(&self, _write: usize, _key: &Row<'_>) -> Result<bool> {
        Ok(false)
    }
}
