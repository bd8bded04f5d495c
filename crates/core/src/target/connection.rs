//! What one connection to a target does.

use super::answer::{Found, KeyPage, Ticket, Undone, Verdict};
use super::batch::Batch;
use super::reference::Resolved;
use crate::{Column, Context, Error, Result, Rows};

/// About how many bytes of a target's present values one call fetches before it answers for a part of its input.
pub const MOST_FETCHED_BYTES: usize = 3 << 20;

pub trait Connection: Send {
    /// Gets ready to deliver a batch: opens a transaction and writes into it, or creates an empty job.
    ///
    /// Nothing lands yet. Dropping the result without a commit rolls the batch back.
    fn stage<'a>(&'a mut self, cx: &Context, batch: &'a Batch) -> Result<Box<dyn Staged + 'a>>;

    /// Finds out what became of a batch that a dead run staged under the [`Ticket::reference`] `reference`.
    ///
    /// It sends nothing new. The changes that the target had taken get their verdicts, and the rest are
    /// [`Verdict::NotSent`]. A target that cannot tell leaves them all [`Verdict::Open`].
    fn recover(&mut self, _cx: &Context, _batch: &Batch, _reference: &str, _verdicts: &mut [Verdict]) -> Result<()> {
        Ok(())
    }

    /// `None` if the target cannot be read.
    fn lookup(&mut self) -> Option<&mut dyn Lookup> {
        None
    }

    /// `None` if the target cannot take a batch back.
    fn undoer(&mut self) -> Option<&mut dyn Undo> {
        None
    }
}

/// A batch that is ready to land. The engine stores its ticket durably before it commits.
pub trait Staged {
    /// How many of the batch's first changes were staged. The engine sends the rest as another batch.
    ///
    /// It is all of them, unless the rows' old values would pass [`MOST_FETCHED_BYTES`]. It always covers whole
    /// items, and at least one.
    fn changes(&self) -> usize;

    fn ticket(&self) -> &Ticket;

    /// Makes the staged changes land, and sets a verdict for each. All verdicts start as [`Verdict::Open`].
    ///
    /// After an error that can pass, it is called again with the same verdicts, and goes on with the unsettled ones.
    fn commit(&mut self, cx: &Context, verdicts: &mut [Verdict]) -> Result<()>;
}

/// Reads a target's rows. A table that is yet to be created has none.
pub trait Lookup {
    /// Reads `columns` of a write's rows in bulk, and answers for the first keys, in order.
    ///
    /// It answers for all keys, or for fewer (but at least one) once the values pass [`MOST_FETCHED_BYTES`]. The
    /// caller then asks again for the rest. Values come in the canonical spelling of the column's kind where they can,
    /// and else as the target has them.
    fn read(&mut self, cx: &Context, write: usize, keys: &Rows, columns: &[Column]) -> Result<Vec<Found>>;

    /// How `read` would give these values back, had they just been written to `column`. For `verify`.
    fn respell(&mut self, _cx: &Context, _write: usize, _column: &Column, values: Vec<String>) -> Result<Vec<String>> {
        Ok(values)
    }

    /// Searches the table of one of a write's references, and answers for each value. For `plan`.
    fn resolve(&mut self, _cx: &Context, _write: usize, _reference: usize, _values: &[&str]) -> Result<Vec<Resolved>> {
        Err(Error::usage("this kind of target cannot resolve references"))
    }

    /// Lists, a page at a time, the keys of the rows whose active flag is set, or of all rows if the write has no flag.
    /// `after` is the last page's `next`.
    ///
    /// Under the write's key rule, each key equals the feed's key for its row, and finds that row again. A row that no
    /// key of the job's types could find is left out.
    fn active_keys(&mut self, cx: &Context, write: usize, after: Option<&str>) -> Result<KeyPage>;
}

/// Takes batches back exactly.
pub trait Undo {
    /// Takes a batch back in one transaction, last change first, and answers for each change. It is safe to repeat.
    ///
    /// `batch` holds only the changes that may have landed, and `before` their rows of the ticket. With `rehearse`,
    /// nothing is kept.
    fn undo(&mut self, cx: &Context, batch: &Batch, before: &Rows, rehearse: bool) -> Result<Vec<Undone>>;
}
