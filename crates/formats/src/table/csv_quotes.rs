//! Keeps an unclosed quote from swallowing later rows, even when a later quote happens to close it.

use bydawn_core::Error;

use super::csv_row::{Dialect, Row, Shape};
use crate::scan::{ScanError, ScanResult};
use crate::simd;

/// In a table of this many columns or more, a line with just the right number of delimiters is taken for a row.
const WIDE: usize = 5;
/// How many lines of a broken row are tried as rows of their own. The limit keeps the search linear.
const LINES_TRIED: usize = 200;

/// What decides where the rows of one file end.
pub(super) struct RowRules {
    pub dialect: Dialect,
    pub shape: Shape,
    /// Whether a short row is a record, and so not the rest of a broken value.
    pub pads_short_rows: bool,
    /// Whether the job vouches for every value that spans lines.
    pub trusts_multiline: bool,
    /// Whether the header has a space after its delimiters, as prose has.
    pub is_spaced: bool,
}

impl RowRules {
    /// Reads the row at the start of `text`. Where a quote seems to have swallowed later rows, the row ends before them.
    #[inline]
    pub fn read_row(&self, row: &mut Row, text: &str, is_last: bool) -> ScanResult<()> {
        row.split(text, is_last, &self.dialect)?;
        if !row.multiline.is_empty() {
            if row.bad_quote.is_some() || !row.fits(self.shape, text) {
                if let Some(column) = self.swallowing_column(row, text, is_last)? {
                    row.split(text, is_last, &Dialect { single_line_from: column, ..self.dialect })?;
                }
            } else if !self.trusts_multiline
                && let Some(&column) = row.multiline.iter().find(|&&column| self.holds_rows(row, text, column))
            {
                return Err(ScanError::Invalid(row.cells[column].span.start - 1, ambiguous()));
            }
        }
        if row.bad_quote.is_some() && !row.fits(self.shape, text) && !self.pads_short_rows {
            self.absorb_fragments(row, text, is_last)?;
        }
        Ok(())
    }

    /// Finds the column of a broken row whose quote is unclosed: its value has a line that begins a sound row.
    fn swallowing_column(&self, row: &Row, text: &str, is_last: bool) -> ScanResult<Option<usize>> {
        let line_starts = row.multiline.iter().flat_map(|&column| {
            let span = row.cells[column].span.clone();
            let breaks = memchr::memchr2_iter(b'\n', b'\r', text[span.clone()].as_bytes());
            breaks.map(move |at| (column, span.start + at + 1))
        });
        let mut later = Row::default();
        let mut doubtful = None;
        for (column, start) in line_starts.take(LINES_TRIED) {
            let text = &text[start..];
            later.split(text, is_last, &self.dialect)?;
            if later.bad_quote.is_none() && later.fits(self.shape, text) {
                // A first cell that ends in a quote is more likely the tail of a sound value.
                if !later.written(text, 0).ends_with('"') {
                    return Ok(Some(column));
                }
                doubtful = doubtful.or(Some(column));
            }
        }
        Ok(doubtful)
    }

    /// Whether a value that spans lines is also the end of one row and the start of another.
    fn holds_rows(&self, row: &Row, text: &str, column: usize) -> bool {
        let value = row.written(text, column);
        let width = row.cells.len();
        if width > 1 && memchr::memchr(self.dialect.delimiter, value.as_bytes()).is_none() {
            return false;
        }
        // A program that quotes every value would have quoted those rows too.
        if width > 1 && row.cells.iter().all(|cell| cell.is_quoted(text)) {
            return false;
        }
        // Excel ends a row with CRLF, and a line within a cell with LF alone.
        if text[row.end..].starts_with("\r\n") && !value.contains('\r') {
            return false;
        }
        let mut breaks = memchr::memchr2_iter(b'\n', b'\r', value.as_bytes());
        let Some(first_break) = breaks.next() else { return false };
        let last_break = breaks.next_back().unwrap_or(first_break);
        let first = &value[..first_break];
        let last = &value[last_break + 1..];
        let mut later = value.get(first_break + 1..last_break).into_iter().flat_map(lines);
        // The quote may have been opened for the sake of a delimiter in the value.
        let ends_row = self.delimiters(first) >= width - 1 - column;
        let starts_row = self.delimiters(last) == column && self.starts_like(last, row, text);
        let is_row = |line| self.delimiters(line) == width - 1 && self.starts_like(line, row, text);
        if ends_row == starts_row {
            ends_row && !self.is_prose(if column > 0 { last } else { first })
        } else {
            later.any(|line| is_row(line) && !self.is_prose(line))
        }
    }

    /// In a narrow table, a line is taken for a row only if it and the row both have digits in their first cell,
    /// or both have none.
    fn starts_like(&self, line: &str, row: &Row, text: &str) -> bool {
        let has_digit = |cell: &str| {
            cell.split([self.dialect.delimiter as char, '\n'])
                .next()
                .is_some_and(|cell| cell.contains(|letter: char| letter.is_ascii_digit()))
        };
        row.cells.len() >= WIDE || has_digit(line) == has_digit(row.written(text, 0))
    }

    /// Whether there are delimiters, and each is followed by a space.
    fn is_prose(&self, text: &str) -> bool {
        let mut pieces = text.split(self.dialect.delimiter as char).skip(1).peekable();
        !self.is_spaced && pieces.peek().is_some() && pieces.all(|piece| piece.starts_with(' '))
    }

    /// Joins the later lines of a broken value to its row, so that they do not count as records of their own.
    fn absorb_fragments(&self, row: &mut Row, text: &str, is_last: bool) -> ScanResult<()> {
        let mut next = Row::default();
        while row.length < text.len() || !is_last {
            next.split(&text[row.length..], is_last, &self.dialect)?;
            if next.bad_quote.is_some() || next.lines > 1 || next.cells.len() >= self.shape.named_width {
                break;
            }
            row.end = row.length + next.end;
            row.length += next.length;
            row.lines += 1;
        }
        Ok(())
    }

    fn delimiters(&self, line: &str) -> usize {
        simd::count(line.as_bytes(), self.dialect.delimiter)
    }
}

/// The pieces between line breaks. A CRLF leaves an empty one, which is like no row.
fn lines(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(['\n', '\r'])
}

fn ambiguous() -> Error {
    Error::lasting("a quoted value spans lines that look like rows, so it is either one value or several rows").with_hint(
        "Say which under [format]: `multiline = true` if values may have line breaks, or `multiline = false` if none \
         has and these quotes are stray ones",
    )
}
