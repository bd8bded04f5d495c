//! Targets take batches of changes, and read rows back in bulk.

mod batch;
mod fit;
mod write;

use std::path::Path;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

pub use batch::{Action, Batch, Change, Presence};
pub use fit::Fit;
pub use write::{ActiveFlag, Mode, Write};

use crate::settings::Mistakes;
use crate::{Column, Context, Error, Problem, Result, RowBuf, Rows};

/// One kind of target, as `[target]` describes it. `type`, `retry` and the common keys of a write are read elsewhere.
pub trait TargetSettings: DeserializeOwned + JsonSchema {
    /// The keys that only this kind of target takes in a `[[target.write]]`.
    type WriteSettings: DeserializeOwned + JsonSchema + Clone;

    /// Checks the settings and builds the target, without reaching it. Paths are relative to `folder`.
    ///
    /// Returns `None` only with a mistake noted. A write's mistakes go under `["write", write.position]`.
    fn load(
        self,
        writes: Vec<(Write, Self::WriteSettings)>,
        folder: &Path,
        mistakes: &mut Mistakes,
    ) -> Option<Box<dyn Target>>;
}

/// A system that takes the job's writes, which it knows by their index.
///
/// The engine calls `inspect` first, and `prepare` before any `submit`. It has at most [`Pace::concurrency`] calls
/// under way, counting a `submit` and its `collect` as one, so each call makes one request at a time. Any call may be
/// repeated after an error that can pass, and connects again if it must. A target never retries by itself.
pub trait Target: Send + Sync {
    /// Which system this is, readably and without credentials. What the ledger knows belongs to one identity.
    fn identity(&self) -> String;

    fn pace(&self) -> Pace;

    /// Connects, and holds each write against the target's schema where one is offered. Changes nothing.
    fn inspect(&self, cx: &Context) -> Result<Vec<WriteFacts>>;

    /// Creates what the writes may create and is missing.
    fn prepare(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    /// Gets ready to deliver a batch: opens a transaction and writes into it, or creates an empty job.
    ///
    /// Nothing may land yet. The ledger stores the ticket durably, and notes the batch as in doubt, before `collect`.
    fn submit(&self, _cx: &Context, _batch: &Batch) -> Result<Ticket> {
        Ok(Ticket::default())
    }

    /// Makes the batch land, and sets a verdict for each change. All start as [`Verdict::Open`].
    ///
    /// After an `Err` that can pass, it is called again with the same ticket and verdicts, and goes on with the open
    /// ones. A ticket that has a `reference` is also collected by the next run if this one dies first. That call
    /// sends nothing new: it reports on what the target had taken, and the rest is [`Verdict::NotSent`].
    fn collect(&self, cx: &Context, batch: &Batch, ticket: &Ticket, verdicts: &mut [Verdict]) -> Result<()>;

    /// Reads `columns` of a write's rows, in bulk, and gives one answer per key, in order.
    ///
    /// Values come in the canonical spelling of the column's kind where they can, and else as the target has them.
    /// After `inspect` alone, a table that is yet to be created has no rows.
    fn read(&self, cx: &Context, write: usize, keys: &Rows, columns: &[Column]) -> Result<Vec<Found>>;

    /// How `read` would give these values back, had they just been written to `column`. For `verify`.
    fn respell(&self, _cx: &Context, _write: usize, _column: &Column, values: Vec<String>) -> Result<Vec<String>> {
        Ok(values)
    }

    /// Lists, a page at a time, the keys of the rows whose [`ActiveFlag`] is active. `after` is the last page's `next`.
    fn active_keys(&self, cx: &Context, write: usize, after: Option<&str>) -> Result<KeyPage>;

    /// Takes a batch back in one transaction, last change first, from its ticket's `before`. Safe to repeat.
    ///
    /// It holds only the changes that may have landed, and `before` their rows. With `rehearse`, nothing is kept.
    fn undo(&self, _cx: &Context, _batch: &Batch, _before: &Rows, _rehearse: bool) -> Result<Vec<Undone>> {
        Err(Error::usage("only a SQL target can take a run back"))
    }
}

/// How a target likes to be fed.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// Whether an item's changes land all together or not at all. A batch then holds whole items, each with its
    /// changes side by side and in order; otherwise it holds changes of one write only.
    pub transactional: bool,
    /// The most changes in a batch, and the most bytes of keys and values. One item may exceed either.
    pub batch_rows: usize,
    pub batch_bytes: usize,
    pub concurrency: usize,
    /// Whether `read` and `active_keys` work.
    pub readable: bool,
    /// Roughly how many API calls a full batch costs, for estimates. Zero for a database.
    pub calls_per_batch: usize,
}

/// What `inspect` learnt about one write.
#[derive(Default)]
pub struct WriteFacts {
    /// The table is missing or has no rows, so whatever was delivered to it is gone.
    pub vacant: bool,
    /// Keys that differ only in letter case name the same row.
    pub keys_ignore_case: bool,
    /// The engine must `read` each key before it sends a change, and pass the answer on as its [`Presence`].
    pub needs_presence: bool,
    /// Values that the target would round, cut or misread, by the target's name for the column.
    pub fits: Vec<(String, Fit)>,
}

/// What `submit` leaves for the ledger to keep.
#[derive(Clone, Debug, Default)]
pub struct Ticket {
    /// The target's own id for the batch, if it has one that outlives this process.
    pub reference: Option<String>,
    /// For `undo`: one row per change, in a form of the target's choosing, or none at all.
    pub before: Rows,
}

/// The target's answer to one change.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Verdict {
    /// No answer: it may have landed or not. If `collect` ends so, the change is sent again in another batch.
    #[default]
    Open,
    /// It landed durably. `created` is `None` where the target does not tell.
    Landed { created: Option<bool> },
    /// It did not land, and would not if it were sent again. In a transaction, every change of the item is refused.
    Refused(Problem),
    /// It did not land, or may not have, for a reason of its own that can pass (a row lock). It is sent again, and
    /// fails with this problem when the attempts are spent.
    TryLater(Problem),
    /// It surely did not land, through no fault of its own. It is sent again.
    NotSent,
}

/// What a target has under one key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Found {
    Nothing,
    /// `handle` is the target's own note on how to reach the row, such as an internal id. It may be empty.
    Row {
        handle: String,
        values: RowBuf,
    },
    Several,
}

#[derive(Clone, Debug, Default)]
pub struct KeyPage {
    pub keys: Rows,
    pub next: Option<String>,
}

/// What `undo` did about one change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Undone {
    /// The row is as it was before the change, or is gone if the change made it.
    Restored,
    /// The row was left alone: someone has edited it since, or the database would not have it. The text says which.
    LeftAlone(String),
}
