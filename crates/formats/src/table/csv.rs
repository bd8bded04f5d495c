//! The CSV reader.

use std::borrow::Cow;
use std::io::Read;

use bydawn_core::format::{Input, Raw, RawRecord, Reader};
use bydawn_core::{Problem, Result};

use super::csv_header::pass_header;
use super::csv_quotes::Rules;
use super::csv_row::Row;
use crate::loaded::Options;
use crate::window::Window;

pub(crate) struct CsvReader<R> {
    window: Window<R>,
    rules: Rules,
    row: Row,
    /// The line after the current row.
    next_line: u64,
    scratch: String,
}

impl<R: Read> CsvReader<R> {
    pub fn new(body: R, inputs: &[Input], options: &Options) -> Result<Self> {
        let mut window = options.window(body)?;
        let (rules, next_line) = pass_header(&mut window, inputs, options)?;
        Ok(Self { window, rules, row: Row::default(), next_line, scratch: String::new() })
    }

    /// Moves to the next record and gives its text.
    pub fn advance(&mut self) -> Result<Option<&str>> {
        loop {
            self.window.parse(|text, is_last| self.rules.read_row(&mut self.row, text, is_last))?;
            let (row, text) = (&self.row, self.window.take(self.row.length)?);
            if text.is_empty() {
                return Ok(None);
            }
            self.next_line += row.lines;
            if !row.is_blank_from(text, 0) && !self.rules.header.is_repeated_by(|column| row.written(text, column)) {
                return Ok(Some(self.text()));
            }
        }
    }

    fn text(&self) -> &str {
        self.window.taken().get(..self.row.end).unwrap_or_default()
    }

    fn fault(&self) -> Option<Problem> {
        if let Some(column) = self.row.bad_quote {
            let message = format!(
                "the quote that opens column {} is not closed at the value's end; a quote within must be doubled",
                column + 1
            );
            return Some(Problem::new("unclosed_quote", message));
        }
        (!self.rules.fits(&self.row, self.text())).then(|| {
            let (found, expected) = (self.row.cells.len(), self.rules.header.width);
            let cause = if found > expected { "the delimiter" } else { "a line break" };
            let message =
                format!("expected {expected} columns, found {found}; a value with {cause} in it needs quotes");
            Problem::new("ragged_row", message)
        })
    }
}

impl<R: Read + Send> Reader for CsvReader<R> {
    fn next(&mut self, record: &mut RawRecord) -> Result<bool> {
        let inputs = self.rules.header.columns.len();
        let Some(text) = self.advance()? else { return Ok(false) };
        record.reset_with(inputs, text);
        for (input, column) in self.rules.header.columns.iter().enumerate() {
            match column.and_then(|column| self.row.cells.get(column)) {
                Some(cell) if cell.has_doubled_quotes => {
                    undouble(&self.window.taken()[cell.span.clone()], &mut self.scratch);
                    record.set(input, Raw::Text(&self.scratch));
                }
                Some(cell) => record.set_span(input, cell.span.clone()),
                None => {}
            }
        }
        record.line = Some(self.next_line - self.row.lines);
        record.fault = self.fault();
        Ok(true)
    }

    fn original(&self) -> Cow<'_, str> {
        self.text().into()
    }
}

fn undouble(mut written: &str, out: &mut String) {
    out.clear();
    while let Some(quote) = memchr::memchr(b'"', written.as_bytes()) {
        out.push_str(&written[..=quote]);
        written = &written[quote + 2..];
    }
    out.push_str(written);
}
