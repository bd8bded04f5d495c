//! Gathers the records that a format's scanner finds into blocks.

use std::sync::Arc;

use bydawn_core::format::{Block, SourceText, Splitter};
use bydawn_core::{Error, Result};

/// Finds a part's records, one at a time. It is not called again after the end or an error.
pub(crate) trait Scanner {
    /// Moves to the next record, or returns false at the proper end of the part.
    fn advance(&mut self) -> Result<bool>;

    /// The record that `advance` found last.
    fn record(&self) -> SourceText<'_>;

    /// That record's context, in its stored form. A block ends where the scanner gives another `Arc`.
    fn context(&self) -> &Arc<str>;

    /// As [`Splitter::require_line_end`].
    fn require_line_end(&mut self) {}

    /// As [`Splitter::has_line_end`].
    fn has_line_end(&self) -> Option<bool> {
        None
    }
}

enum State {
    /// The scanner's record, if it has one, is in a block already.
    Scanning,
    /// The scanner's record did not fit the last block, and begins the next.
    HoldingRecord,
    Ended,
    Failed(Error),
}

pub(crate) struct BlockSplitter<S> {
    scanner: S,
    state: State,
}

impl<S: Scanner> BlockSplitter<S> {
    pub fn new(scanner: S) -> Self {
        Self { scanner, state: State::Scanning }
    }

    /// Whether the scanner has a record that is in no block yet. An error is kept for the next call of `next`.
    #[inline]
    fn has_record(&mut self) -> bool {
        if matches!(self.state, State::Scanning) {
            self.state = match self.scanner.advance() {
                Ok(true) => State::HoldingRecord,
                Ok(false) => State::Ended,
                Err(error) => State::Failed(error),
            };
        }
        matches!(self.state, State::HoldingRecord)
    }
}

impl<S: Scanner + Send> Splitter for BlockSplitter<S> {
    fn next(&mut self, out: &mut Block) -> Result<bool> {
        if !self.has_record() {
            return match &self.state {
                State::Failed(error) => Err(error.clone()),
                _ => Ok(false),
            };
        }
        out.reset(Arc::clone(self.scanner.context()));
        while self.has_record() {
            let record = self.scanner.record();
            if !out.has_room_for(record) || !Arc::ptr_eq(out.context(), self.scanner.context()) {
                break;
            }
            out.push(record);
            self.state = State::Scanning;
        }
        Ok(true)
    }

    fn require_line_end(&mut self) {
        self.scanner.require_line_end();
    }

    fn has_line_end(&self) -> Option<bool> {
        self.scanner.has_line_end()
    }
}
