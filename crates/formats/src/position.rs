//! Lines and columns, as an editor shows them.

use bydawn_core::Error;
use bydawn_core::format::{Origin, SourceText};
use bydawn_core::text::count_line_breaks;
use memchr::{memchr2, memrchr2};

use crate::scan::ScanError;

#[derive(Clone, Copy)]
pub(crate) struct Position {
    line: u64,
    column: u64,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };

    /// The position at the end of `text`, which begins here and does not end between a CR and its LF.
    pub fn after(self, text: &str) -> Self {
        let bytes = text.as_bytes();
        let Some(last_break) = memrchr2(b'\n', b'\r', bytes) else {
            return Self { line: self.line, column: self.column + text.chars().count() as u64 };
        };
        // The count begins at the first break, since a search for it is much quicker and a record often has no other.
        let first_break = memchr2(b'\n', b'\r', &bytes[..last_break]);
        let breaks = first_break.map_or(1, |first| count_line_breaks(&text[first..]));
        Self { line: self.line + breaks, column: text[last_break..].chars().count() as u64 }
    }

    /// The start of the line that is `lines` further down.
    pub fn lines_down(self, lines: u64) -> Self {
        Self { line: self.line + lines, column: 1 }
    }

    pub fn line(self) -> u64 {
        self.line
    }

    /// The origin of a record that begins here.
    pub fn origin(self, depth: usize) -> Origin {
        Origin { line: self.line, column: self.column, depth }
    }

    /// Puts the line and column before the error's message.
    pub fn locate(self, error: Error) -> Error {
        error.context(format_args!("line {}, column {}", self.line, self.column))
    }
}

/// Why a record's text is not one whole XML element or JSON value, with the place in its document if that is known.
#[cold]
pub(crate) fn locate_in_record(record: SourceText<'_>, error: ScanError) -> Error {
    let (at, error) = match error {
        ScanError::Invalid(at, error) => (at, error),
        ScanError::Incomplete => (record.text.len(), Error::lasting("the record ends before it is complete")),
    };
    let Some(Origin { line, column, .. }) = record.origin else { return error };
    let before = &record.text[..record.text.floor_char_boundary(at)];
    Position { line, column }.after(before).locate(error)
}
