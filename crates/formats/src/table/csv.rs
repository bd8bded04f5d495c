//! CSV's scanner and parser.
//!
//! The scanner decides where each row ends, which takes the lines around it if a quote is not closed. The text that it
//! cuts out then gives the same cells, and the same fault, when it is split alone.

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;

use bydawn_core::format::{Input, Parser, Raw, RawRecord, SourceText};
use bydawn_core::{Problem, Result};

use super::csv_header::pass_header;
use super::csv_quotes::RowRules;
use super::csv_row::{Dialect, Row};
use super::header::Header;
use crate::blocks::Scanner;
use crate::buffer::TextBuffer;
use crate::context::RecordContext;
use crate::last_line::LastLine;
use crate::limits::Limits;
use crate::options::Options;
use crate::position::locate_in_record;
use crate::simd;

pub(crate) struct CsvScanner<R> {
    buffer: TextBuffer<R>,
    rules: RowRules,
    last_line: LastLine,
    row: Row,
    /// The line on which `row` begins.
    line: u64,
}

impl<R: Read> CsvScanner<R> {
    pub fn new(body: R, inputs: &[Input], options: &Options) -> Result<Self> {
        let mut buffer = options.buffer(body)?;
        let rules = pass_header(&mut buffer, inputs, options)?;
        let mut last_line = LastLine::new(|cut| RecordContext::Csv {
            delimiter: rules.dialect.delimiter.into(),
            header: rules.header.names().to_vec(),
            single_line: options.multiline == Some(false),
            cut,
        });
        last_line.pass(buffer.taken());
        Ok(Self { buffer, rules, last_line, row: Row::default(), line: 0 })
    }
}

impl<R: Read> Scanner for CsvScanner<R> {
    fn advance(&mut self) -> Result<bool> {
        loop {
            self.buffer.scan(|text, is_last| self.rules.read_row(&mut self.row, text, is_last))?;
            let row = &self.row;
            self.line = self.buffer.take_lines(row.length, row.lines)?;
            let text = self.buffer.taken();
            if text.is_empty() {
                return Ok(false);
            }
            self.last_line.pass(text);
            if !row.is_blank_from(text, 0) && !self.rules.header.is_repeated_by(|column| row.written(text, column)) {
                return Ok(true);
            }
        }
    }

    fn record(&self) -> SourceText<'_> {
        SourceText::new(&self.buffer.taken()[..self.row.end], Some(self.line))
    }

    fn context(&self) -> &Arc<str> {
        self.last_line.context()
    }

    fn require_line_end(&mut self) {
        self.last_line.require_end();
    }

    fn has_line_end(&self) -> Option<bool> {
        self.last_line.has_end()
    }
}

pub(crate) struct CsvParser {
    header: Header,
    dialect: Dialect,
    row: Row,
    scratch: String,
}

impl CsvParser {
    pub fn new(header: Header, delimiter: u8, is_single_line: bool, limits: Limits) -> Self {
        let dialect = Dialect::new(delimiter, is_single_line, limits);
        Self { header, dialect, row: Row::default(), scratch: String::new() }
    }

    fn fault(&self, text: &str) -> Option<Problem> {
        if let Some(column) = self.row.bad_quote {
            let message = format!(
                "the quote that opens column {} is not closed at the value's end; a quote within must be doubled",
                column + 1
            );
            return Some(Problem::new("unclosed_quote", message));
        }
        if self.row.fits(&self.header, text) {
            return None;
        }
        let found = self.row.cells.len();
        let expected = self.header.width();
        let cause = if found > expected { "the delimiter" } else { "a line break" };
        let message = format!("expected {expected} columns, found {found}; a value with {cause} in it needs quotes");
        Some(Problem::new("ragged_row", message))
    }
}

impl Parser for CsvParser {
    fn parse(&mut self, record: SourceText<'_>, out: &mut RawRecord) -> Result<()> {
        let text = record.text;
        self.row.split(text, true, &self.dialect).map_err(|error| locate_in_record(record, error))?;
        out.reset_with(self.header.columns().len(), text);
        for (input, column) in self.header.columns().iter().enumerate() {
            match column.and_then(|column| self.row.cells.get(column)) {
                Some(cell) if cell.has_doubled_quotes => {
                    undouble(&text[cell.span.clone()], &mut self.scratch);
                    out.set(input, Raw::Text(&self.scratch));
                }
                Some(cell) => out.set_span(input, cell.span.clone()),
                None => {}
            }
        }
        out.line = record.line;
        out.fault = self.fault(text);
        Ok(())
    }

    fn original<'a>(&mut self, record: SourceText<'a>) -> Cow<'a, str> {
        record.text.into()
    }

    fn paths(&mut self, record: SourceText<'_>, each: &mut dyn FnMut(&str)) {
        if self.row.split(record.text, true, &self.dialect).is_ok() {
            let names = self.header.names().iter().take(self.row.cells.len());
            names.filter(|name| !name.is_empty()).for_each(|name| each(name));
        }
    }
}

/// Overwrites `out` with a quoted cell's value, in which two quotes stand for one.
fn undouble(mut written: &str, out: &mut String) {
    out.clear();
    while let Some(quote) = simd::find(written.as_bytes(), 0, *b"\"") {
        out.push_str(&written[..=quote]);
        written = &written[quote + 2..];
    }
    out.push_str(written);
}
