//! Splits CSV text into one row's cells.

use std::borrow::Cow;
use std::ops::Range;

use bydawn_core::text::count_line_breaks;
use memchr::{memchr, memchr2};

use super::header::{Header, is_blank};
use crate::limits::Limits;
use crate::scan::{ScanError, ScanResult, after_line_break};
use crate::simd;

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub delimiter: u8,
    /// From this column on, a quote that is not closed on its own line is unclosed.
    pub single_line_from: usize,
    pub limits: Limits,
}

impl Dialect {
    /// If `is_single_line`, no value may span lines.
    pub fn new(delimiter: u8, is_single_line: bool, limits: Limits) -> Self {
        Self { delimiter, single_line_from: if is_single_line { 0 } else { usize::MAX }, limits }
    }
}

pub(super) struct Cell {
    /// Without its quotes.
    pub span: Range<usize>,
    pub has_doubled_quotes: bool,
}

#[derive(Default)]
pub(super) struct Row {
    pub cells: Vec<Cell>,
    /// Up to its line break, and including it.
    pub end: usize,
    pub length: usize,
    /// How many lines it takes.
    pub lines: u64,
    /// The columns whose values span lines.
    pub multiline: Vec<usize>,
    /// The first column whose opening quote is not properly closed. It is read as if it had none.
    pub bad_quote: Option<usize>,
}

impl Row {
    /// Reads the row at the start of `text`.
    pub fn split(&mut self, text: &str, is_last: bool, dialect: &Dialect) -> ScanResult<()> {
        self.cells.clear();
        self.multiline.clear();
        (self.bad_quote, self.lines) = (None, 1);
        let (bytes, mut at) = (text.as_bytes(), 0);
        loop {
            if self.cells.len() >= dialect.limits.columns {
                return Err(ScanError::Invalid(at, dialect.limits.too_wide()));
            }
            let quoted_end = match bytes.get(at) {
                Some(b'"' | b' ' | 0xef) => self.quoted(text, at, is_last, dialect)?,
                _ => None,
            };
            at = quoted_end.unwrap_or_else(|| {
                let end = simd::find(bytes, at, [dialect.delimiter, b'\n', b'\r']).unwrap_or(bytes.len());
                self.cells.push(Cell { span: at..end, has_doubled_quotes: false });
                end
            });
            if bytes.get(at) != Some(&dialect.delimiter) {
                self.end = at;
                self.length = after_line_break(bytes, at, is_last)?;
                return Ok(());
            }
            at += 1;
        }
    }

    /// A cell with its quotes still doubled. Past the row's end it is empty.
    #[inline]
    pub fn written<'a>(&self, text: &'a str, column: usize) -> &'a str {
        self.cells.get(column).map_or("", |cell| &text[cell.span.clone()])
    }

    pub fn value<'a>(&self, text: &'a str, column: usize) -> Cow<'a, str> {
        let written = self.written(text, column);
        if self.cells[column].has_doubled_quotes { written.replace("\"\"", "\"").into() } else { written.into() }
    }

    /// Whether the row has the header's columns. Unnamed columns at the end may be left off.
    #[inline]
    pub fn fits(&self, header: &Header, text: &str) -> bool {
        let count = self.cells.len();
        let named = header.named_width();
        count == header.width() || ((named..header.width()).contains(&count) && self.is_blank_from(text, named))
    }

    pub fn is_blank_from(&self, text: &str, first: usize) -> bool {
        (first..self.cells.len()).all(|column| is_blank(self.written(text, column)))
    }

    /// Adds the cell at `start` if it is properly quoted, and gives the offset of what ends it.
    fn quoted(&mut self, text: &str, start: usize, is_last: bool, dialect: &Dialect) -> ScanResult<Option<usize>> {
        let bytes = text.as_bytes();
        let pass_spaces =
            |at: usize| at + bytes[at..].iter().take_while(|&&byte| byte == b' ' && dialect.delimiter != b' ').count();
        let open = pass_spaces(if start == 0 && text.starts_with('\u{feff}') { 3 } else { start });
        if bytes.get(open) != Some(&b'"') {
            return Ok(None);
        }
        let (mut at, mut has_doubled_quotes) = (open + 1, false);
        // A quote that is still open at the limit on a record's size is unclosed, wherever the buffer ends.
        let within = &bytes[..bytes.len().min(dialect.limits.record)];
        let close = loop {
            match within.get(at..).and_then(|rest| memchr(b'"', rest)) {
                Some(found) if bytes.get(at + found + 1) == Some(&b'"') => {
                    (at, has_doubled_quotes) = (at + found + 2, true)
                }
                Some(found) => break Some(at + found),
                None if is_last || within.len() < bytes.len() => break None,
                None => return Err(ScanError::Incomplete),
            }
        };
        if let Some(close) = close {
            let (end, content) = (pass_spaces(close + 1), &text[open + 1..close]);
            let ends_cell = match bytes.get(end) {
                None if !is_last => return Err(ScanError::Incomplete),
                next => next.is_none_or(|&byte| byte == dialect.delimiter || byte == b'\n' || byte == b'\r'),
            };
            let spans_lines = memchr2(b'\n', b'\r', content.as_bytes()).is_some();
            if ends_cell && !(spans_lines && self.cells.len() >= dialect.single_line_from) {
                if spans_lines {
                    self.lines += count_line_breaks(content);
                    self.multiline.push(self.cells.len());
                }
                self.cells.push(Cell { span: open + 1..close, has_doubled_quotes });
                return Ok(Some(end));
            }
        }
        self.bad_quote.get_or_insert(self.cells.len());
        Ok(None)
    }
}
