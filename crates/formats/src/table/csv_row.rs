//! Splits CSV text into one row's cells.

use std::ops::Range;

use super::header::Header;
use super::names::is_blank;
use crate::limits::Limits;
use crate::options::Options;
use crate::scan::{ScanError, ScanResult, after_line_break};
use crate::simd::{self, Chunk, LANES};

/// The delimiters that are tried where a job names none.
pub(super) const DELIMITERS: [u8; 4] = *b",;\t|";

#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    pub delimiter: u8,
    pub has_quotes: bool,
    pub escape: Option<u8>,
    /// From this column on, a quote that is not closed on its own line is unclosed.
    pub single_line_from: usize,
    pub limits: Limits,
}

impl Dialect {
    /// A dialect in which any value may span lines.
    pub fn new(delimiter: u8, options: &Options) -> Self {
        let Options { has_quotes, escape, limits, .. } = *options;
        Self { delimiter, has_quotes, escape, single_line_from: usize::MAX, limits }
    }

    /// If `is_single_line`, no value may span lines.
    pub fn with_single_line(self, is_single_line: bool) -> Self {
        Self { single_line_from: if is_single_line { 0 } else { usize::MAX }, ..self }
    }

    /// The usual delimiters, but for its own.
    pub(super) fn other_delimiters(self) -> impl Iterator<Item = char> {
        DELIMITERS.into_iter().filter(move |&other| other != self.delimiter).map(char::from)
    }

    /// Overwrites `out` with the value of a cell that has escapes or doubled quotes in it.
    pub(super) fn unescape(&self, cell: &Cell, text: &str, out: &mut String) {
        let mut written = &text[cell.span.clone()];
        let escape = self.escape.unwrap_or(b'"');
        let is_quoted = self.has_quotes && cell.is_quoted(text);
        out.clear();
        while let Some(at) = simd::find(written.as_bytes(), 0, [b'"', escape]) {
            let is_escape = match written.as_bytes()[at..] {
                [b'"', ..] => is_quoted,
                [_, next, ..] => self.is_escapable(next),
                _ => false,
            };
            out.push_str(&written[..at]);
            let kept = at + usize::from(is_escape);
            out.push_str(&written[kept..=kept]);
            written = &written[kept + 1..];
        }
        out.push_str(written);
    }

    /// Before any other character, as in `C:\temp`, the escape character stands for itself.
    fn is_escapable(&self, byte: u8) -> bool {
        byte == b'"' || byte == self.delimiter || Some(byte) == self.escape
    }
}

/// How many cells a table's rows must have.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub width: usize,
    /// The width without the unnamed columns at the end.
    pub named_width: usize,
    /// How many delimiters the rows have at their end, and the header has not.
    pub closing: usize,
}

impl Shape {
    pub fn new(header: &Header, closing: usize) -> Self {
        Self { width: header.width(), named_width: header.named_width(), closing }
    }
}

pub(super) struct Cell {
    /// Without its quotes.
    pub span: Range<usize>,
    /// Whether it has doubled quotes or escapes, so that its value is not its text.
    pub is_escaped: bool,
}

impl Cell {
    fn plain(span: Range<usize>) -> Self {
        Self { span, is_escaped: false }
    }

    pub fn is_quoted(&self, text: &str) -> bool {
        text[..self.span.start].ends_with('"')
    }

    /// Exports write `="0041"` so that a spreadsheet keeps the zeros. `quote` is how the cell spells a quote.
    #[inline]
    fn without_formula(self, text: &str, quote: &str) -> Self {
        let formula = text[self.span.clone()].strip_prefix('=');
        match formula.and_then(|rest| rest.strip_prefix(quote)?.strip_suffix(quote)) {
            Some(code) if !code.contains('"') => {
                Self::plain(self.span.start + 1 + quote.len()..self.span.end - quote.len())
            }
            _ => self,
        }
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
        // Files that were joined together have a byte-order mark at the start of a row.
        let mut start = if bytes.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        if dialect.escape.is_some() || !dialect.has_quotes {
            return self.split_unusual(text, start, is_last, dialect);
        }
        loop {
            let mut end = self.push_plain_cells(bytes, &mut start, dialect)?;
            if bytes.get(end) != Some(&b'"') {
                self.cells.push(Cell::plain(start..end));
            } else if let Some(quoted_end) = self.push_quoted_cell(text, start, is_last, dialect, *b"\"\n\r")? {
                end = quoted_end;
            } else {
                end = simd::find(bytes, end, [dialect.delimiter, b'\n', b'\r']).unwrap_or(bytes.len());
                self.cells.push(Cell::plain(start..end).without_formula(text, "\""));
            }
            if bytes.get(end) != Some(&dialect.delimiter) {
                self.end = end;
                self.length = after_line_break(bytes, end, is_last)?;
                return Ok(());
            }
            start = end + 1;
        }
    }

    /// Reads a row of a dialect with escapes or without quotes, a cell at a time.
    fn split_unusual(&mut self, text: &str, mut start: usize, is_last: bool, dialect: &Dialect) -> ScanResult<()> {
        let bytes = text.as_bytes();
        let escape = dialect.escape.unwrap_or(b'\n');
        loop {
            self.check_width(start, dialect)?;
            let quoted_end = match dialect.has_quotes {
                true => self.push_quoted_cell(text, start, is_last, dialect, [b'"', b'\n', b'\r', escape])?,
                false => None,
            };
            let end = quoted_end.unwrap_or_else(|| self.push_unquoted_cell(text, start, dialect));
            if bytes.get(end) != Some(&dialect.delimiter) {
                self.end = end;
                self.length = after_line_break(bytes, end, is_last)?;
                return Ok(());
            }
            start = end + 1;
        }
    }

    /// Adds the cell at `start`, which ends at the first line break or delimiter that is not escaped, and gives its end.
    fn push_unquoted_cell(&mut self, text: &str, start: usize, dialect: &Dialect) -> usize {
        let bytes = text.as_bytes();
        let stops = [dialect.delimiter, b'\n', b'\r', dialect.escape.unwrap_or(b'\n')];
        let mut is_escaped = false;
        let mut at = start;
        loop {
            let end = simd::find(bytes, at, stops).unwrap_or(bytes.len());
            if end == bytes.len() || Some(bytes[end]) != dialect.escape {
                let cell = Cell { span: start..end, is_escaped };
                self.cells.push(if is_escaped { cell } else { cell.without_formula(text, "\"") });
                return end;
            }
            is_escaped = true;
            at = end + 1 + usize::from(bytes.get(end + 1).is_some_and(|&next| dialect.is_escapable(next)));
        }
    }

    /// A cell with its quotes still doubled. Past the row's end it is empty.
    #[inline]
    pub fn written<'a>(&self, text: &'a str, column: usize) -> &'a str {
        self.cells.get(column).map_or("", |cell| &text[cell.span.clone()])
    }

    /// Every cell's value.
    pub fn values(&self, text: &str, dialect: &Dialect) -> Vec<String> {
        let value = |cell: &Cell| {
            let mut value = text[cell.span.clone()].to_owned();
            if cell.is_escaped {
                dialect.unescape(cell, text, &mut value);
            }
            value
        };
        self.cells.iter().map(value).collect()
    }

    /// Whether the row has the header's columns. Unnamed columns at the end may be left off.
    #[inline]
    pub fn fits(&self, shape: Shape, text: &str) -> bool {
        let Shape { width, named_width, closing } = shape;
        let count = self.cells.len();
        if closing > 0 {
            // A row of the header's width that ends in a delimiter has lost a value.
            let is_closed = count == width + closing && self.is_blank_from(text, width);
            return is_closed || (count == width && !self.is_blank_from(text, width - 1));
        }
        count == width || ((named_width..width).contains(&count) && self.is_blank_from(text, named_width))
    }

    /// Whether it is a line such as `-----`, `+====+====+` or `├───┼───┤`, which reports draw around their rows.
    #[inline]
    pub fn is_rule(&self, text: &str) -> bool {
        let is_drawn = |cell: &Cell| text[cell.span.clone()].chars().all(is_drawing);
        self.cells.iter().all(is_drawn) && self.has_long_strokes(text)
    }

    /// Short strokes, as in `--,-` or `--:--`, are values: people write them for "none".
    #[cold]
    fn has_long_strokes(&self, text: &str) -> bool {
        let line = &text[..self.end];
        if !line.contains(is_box_drawing) && !["--", "==", "__"].iter().any(|stroke| line.contains(stroke)) {
            return false;
        }
        let stroke = |cell: &Cell| text[cell.span.clone()].split([' ', ':']).map(|part| part.chars().count()).max();
        let strokes = || self.cells.iter().filter_map(stroke).filter(|&length| length > 0);
        let is_tight_frame = line.starts_with('|') && !line.contains(' ');
        let least = if is_tight_frame { 2 } else { 3 };
        strokes().min().is_some_and(|shortest| shortest >= least) || strokes().any(|length| length > 3)
    }

    /// The usual delimiter that splits the first cell, and gives the row more cells than its own does. One with a space
    /// after it is prose.
    pub fn likelier_delimiter(&self, text: &str, dialect: &Dialect) -> Option<char> {
        let first = self.cells.first().filter(|cell| !cell.is_quoted(text))?;
        dialect.other_delimiters().find(|&other| {
            let splits = text[..self.end].split(other).skip(1).filter(|rest| !rest.starts_with(' ')).count();
            text[first.span.clone()].contains(other) && splits >= self.cells.len()
        })
    }

    /// How many of its lines are not empty.
    #[inline]
    pub fn filled_lines(&self, text: &str) -> u64 {
        if self.lines == 1 {
            return 1;
        }
        text[..self.end].split(['\n', '\r']).filter(|line| !is_blank(line)).count() as u64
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

    /// Adds the cell at `start` if it is properly quoted, and gives the offset of what ends it. `stops` are the quote, the
    /// line breaks and any escape character.
    #[inline]
    fn push_quoted_cell<const N: usize>(
        &mut self,
        text: &str,
        start: usize,
        is_last: bool,
        dialect: &Dialect,
        stops: [u8; N],
    ) -> ScanResult<Option<usize>> {
        let bytes = text.as_bytes();
        let pass_spaces =
            |at: usize| at + bytes[at..].iter().take_while(|&&byte| byte == b' ' && dialect.delimiter != b' ').count();
        let open = pass_spaces(start);
        if bytes.get(open) != Some(&b'"') {
            return Ok(None);
        }
        if let Some(Quoted { cell, line_breaks }) = Quoted::read(bytes, open, is_last, dialect, stops)? {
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
                self.cells.push(if cell.is_escaped { cell.without_formula(text, "\"\"") } else { cell });
                return Ok(Some(end));
            }
        }
        self.bad_quote.get_or_insert(self.cells.len());
        Ok(None)
    }
}

#[inline]
fn is_drawing(letter: char) -> bool {
    matches!(letter, '-' | '=' | '_' | '+' | '|' | ':' | ' ') || is_box_drawing(letter)
}

fn is_box_drawing(letter: char) -> bool {
    ('\u{2500}'..='\u{257f}').contains(&letter)
}

/// What lies between an opening quote and the next one that is not doubled or escaped.
struct Quoted {
    cell: Cell,
    line_breaks: u64,
}

impl Quoted {
    /// Gives nothing if the quote at `open` is not closed within the limit on a record's size.
    #[inline]
    fn read<const N: usize>(
        text: &[u8],
        open: usize,
        is_last: bool,
        dialect: &Dialect,
        stops: [u8; N],
    ) -> ScanResult<Option<Self>> {
        let within_limit = &text[..text.len().min(dialect.limits.record)];
        let mut is_escaped = false;
        let mut line_breaks = 0;
        let mut at = open + 1;
        while let Some(found) = simd::find(within_limit, at, stops) {
            at = found + 1;
            match text[found..] {
                [b'"', b'"', ..] => {
                    is_escaped = true;
                    at += 1;
                }
                [b'"', ..] => {
                    return Ok(Some(Self { cell: Cell { span: open + 1..found, is_escaped }, line_breaks }));
                }
                [b'\r', b'\n', ..] => {}
                [b'\r' | b'\n', ..] => line_breaks += 1,
                _ => {
                    is_escaped = true;
                    at += usize::from(text.get(at).is_some_and(|&next| dialect.is_escapable(next)));
                }
            }
        }
        if is_last || within_limit.len() < text.len() { Ok(None) } else { Err(ScanError::Incomplete) }
    }
}
