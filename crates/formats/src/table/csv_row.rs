//! Splits CSV text into one row's cells.

use std::borrow::Cow;
use std::ops::Range;

use super::header::{Header, is_blank};
use crate::limits::Limits;
use crate::scan::{ScanError, ScanResult, after_line_break};
use crate::simd::{self, Chunk, LANES};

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

impl Cell {
    fn plain(span: Range<usize>) -> Self {
        Self { span, has_doubled_quotes: false }
    }
}

#[derive(Default)]
pub(super) struct Row {
    pub cells: Vec<Cell>,
    /// The offset of its line break.
    pub end: usize,
    /// Including its line break.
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
        self.bad_quote = None;
        self.lines = 1;
        let bytes = text.as_bytes();
        let mut start = 0;
        loop {
            let mut end = self.push_plain_cells(bytes, &mut start, dialect)?;
            if bytes.get(end) != Some(&b'"') {
                self.cells.push(Cell::plain(start..end));
            } else if let Some(quoted_end) = self.push_quoted_cell(text, start, is_last, dialect)? {
                end = quoted_end;
            } else {
                end = simd::find(bytes, end, [dialect.delimiter, b'\n', b'\r']).unwrap_or(bytes.len());
                self.cells.push(Cell::plain(start..end));
            }
            if bytes.get(end) != Some(&dialect.delimiter) {
                self.end = end;
                self.length = after_line_break(bytes, end, is_last)?;
                return Ok(());
            }
            start = end + 1;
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

    /// Adds the cells from `start` on that end before the next quote or line break, and moves `start` past them.
    /// Gives the offset of that quote or line break, or else the end of the text.
    #[inline(always)]
    fn push_plain_cells(&mut self, text: &[u8], start: &mut usize, dialect: &Dialect) -> ScanResult<usize> {
        self.check_width(*start, dialect)?;
        let mut at = *start;
        while at < text.len() {
            let chunk = Chunk::at(text, at);
            let stops = chunk.matches(*b"\"\n\r");
            let before_first_stop = stops.wrapping_sub(1) & !stops;
            for offset in simd::offsets(chunk.matches([dialect.delimiter]) & before_first_stop) {
                self.cells.push(Cell::plain(*start..at + offset));
                *start = at + offset + 1;
                self.check_width(*start, dialect)?;
            }
            if stops != 0 {
                return Ok(at + stops.trailing_zeros() as usize);
            }
            at += LANES;
        }
        Ok(text.len())
    }

    /// Fails if the cell that begins at `start` would be one too many.
    #[inline(always)]
    fn check_width(&self, start: usize, dialect: &Dialect) -> ScanResult<()> {
        if self.cells.len() >= dialect.limits.columns {
            return Err(ScanError::Invalid(start, dialect.limits.too_wide()));
        }
        Ok(())
    }

    /// Adds the cell at `start` if it is properly quoted, and gives the offset of what ends it.
    #[inline]
    fn push_quoted_cell(
        &mut self,
        text: &str,
        start: usize,
        is_last: bool,
        dialect: &Dialect,
    ) -> ScanResult<Option<usize>> {
        let bytes = text.as_bytes();
        let pass_spaces =
            |at: usize| at + bytes[at..].iter().take_while(|&&byte| byte == b' ' && dialect.delimiter != b' ').count();
        // Files that were joined together have a byte-order mark at the start of a row.
        let open = pass_spaces(if start == 0 && text.starts_with('\u{feff}') { 3 } else { start });
        if bytes.get(open) != Some(&b'"') {
            return Ok(None);
        }
        if let Some(Quoted { cell, line_breaks }) = Quoted::read(bytes, open, is_last, dialect)? {
            let end = pass_spaces(cell.span.end + 1);
            let ends_cell = match bytes.get(end) {
                None if !is_last => return Err(ScanError::Incomplete),
                next => next.is_none_or(|&byte| byte == dialect.delimiter || byte == b'\n' || byte == b'\r'),
            };
            if ends_cell && (line_breaks == 0 || self.cells.len() < dialect.single_line_from) {
                if line_breaks > 0 {
                    self.lines += line_breaks;
                    self.multiline.push(self.cells.len());
                }
                self.cells.push(cell);
                return Ok(Some(end));
            }
        }
        self.bad_quote.get_or_insert(self.cells.len());
        Ok(None)
    }
}

/// What lies between an opening quote and the next one that is not doubled.
struct Quoted {
    cell: Cell,
    line_breaks: u64,
}

impl Quoted {
    /// Gives nothing if the quote at `open` is not closed within the limit on a record's size.
    #[inline]
    fn read(text: &[u8], open: usize, is_last: bool, dialect: &Dialect) -> ScanResult<Option<Self>> {
        let within_limit = &text[..text.len().min(dialect.limits.record)];
        let mut has_doubled_quotes = false;
        let mut line_breaks = 0;
        let mut at = open + 1;
        while let Some(found) = simd::find(within_limit, at, *b"\"\n\r") {
            at = found + 1;
            match text[found..] {
                [b'"', b'"', ..] => {
                    has_doubled_quotes = true;
                    at += 1;
                }
                [b'"', ..] => {
                    return Ok(Some(Self { cell: Cell { span: open + 1..found, has_doubled_quotes }, line_breaks }));
                }
                [b'\r', b'\n', ..] => {}
                _ => line_breaks += 1,
            }
        }
        if is_last || within_limit.len() < text.len() { Ok(None) } else { Err(ScanError::Incomplete) }
    }
}
