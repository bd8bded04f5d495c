//! Finds the records of JSON Lines: every line that is not empty.

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;

use bydawn_core::format::{Parser, RawRecord, SourceText};
use bydawn_core::{Error, Problem, Result};

use crate::blocks::Scanner;
use crate::buffer::TextBuffer;
use crate::context::RecordContext;
use crate::last_line::LastLine;
use crate::limits::Limits;
use crate::options::Options;
use crate::scan::line_end;

/// How much of a line that is too large stands for it in the error queue.
const KEPT_OF_LONG_LINE: usize = 500;

pub(crate) struct LineScanner<R> {
    buffer: TextBuffer<R>,
    last_line: LastLine,
    has_found_record: bool,
    line: u64,
    /// The beginning of the current line, if that is too large.
    long_line: Option<String>,
    long_line_context: Arc<str>,
}

impl<R: Read> LineScanner<R> {
    pub fn new(body: R, options: &Options) -> Result<Self> {
        let last_line = LastLine::new(|cut| RecordContext::Jsonl { cut, too_large: false });
        let long_line_context = RecordContext::Jsonl { cut: false, too_large: true }.to_stored();
        let buffer = options.buffer(body)?;
        Ok(Self { buffer, last_line, has_found_record: false, line: 0, long_line: None, long_line_context })
    }

    #[cold]
    fn skip_long_line(&mut self) -> Result<()> {
        let rest = self.buffer.rest();
        self.long_line = Some(rest[..rest.floor_char_boundary(KEPT_OF_LONG_LINE)].to_owned());
        let (line, has_end) = self.buffer.skip_line()?;
        self.line = line;
        self.last_line.pass(if has_end { "…\n" } else { "…" });
        Ok(())
    }
}

impl<R: Read> Scanner for LineScanner<R> {
    fn advance(&mut self) -> Result<bool> {
        let most = self.buffer.limits().record;
        self.long_line = None;
        loop {
            let length = self.buffer.scan(|text, is_last| match line_end(text.as_bytes(), 0, is_last) {
                Err(_) if text.len() > most => Ok(text.len()),
                found => found.map(|(_, length)| length),
            })?;
            if length == 0 {
                return Ok(false);
            }
            if length > most {
                self.skip_long_line()?;
            } else {
                self.line = self.buffer.take_lines(length, 1)?;
                self.last_line.pass(self.buffer.taken());
            }
            let text = self.record().text;
            if text.is_empty() && self.long_line.is_none() {
                continue;
            }
            if !self.has_found_record && begins_document(text) {
                return Err(Error::lasting("the file does not have one record a line")
                    .with_hint("If it is one JSON document, set `type = \"json\"` under [format]"));
            }
            self.has_found_record = true;
            return Ok(true);
        }
    }

    fn record(&self) -> SourceText<'_> {
        SourceText::new(trim(self.long_line.as_deref().unwrap_or(self.buffer.taken())), Some(self.line))
    }

    fn context(&self) -> &Arc<str> {
        if self.long_line.is_some() { &self.long_line_context } else { self.last_line.context() }
    }

    fn require_line_end(&mut self) {
        self.last_line.require_end();
    }

    fn has_line_end(&self) -> Option<bool> {
        self.last_line.has_end()
    }
}

/// Stands in for the parser where a line was too large to keep.
pub(crate) struct LongLineParser {
    inputs: usize,
    fault: Problem,
}

impl LongLineParser {
    pub fn new(inputs: usize, limits: Limits) -> Self {
        Self { inputs, fault: Problem::new("too_large", limits.too_large("the line").to_string()) }
    }
}

impl Parser for LongLineParser {
    fn parse(&mut self, record: SourceText<'_>, out: &mut RawRecord) -> Result<()> {
        out.reset(self.inputs);
        out.line = record.line;
        out.fault = Some(self.fault.clone());
        Ok(())
    }

    fn original<'a>(&mut self, record: SourceText<'a>) -> Cow<'a, str> {
        record.text.into()
    }

    fn paths(&mut self, _: SourceText<'_>, _: &mut dyn FnMut(&str)) {}
}

/// Whether a file's first line is the start of an indented object, or of an array of records.
fn begins_document(line: &str) -> bool {
    line == "{" || line == "[" || line.starts_with("[{")
}

/// Files that were joined together have byte-order marks in the middle.
fn trim(line: &str) -> &str {
    line.trim_start_matches('\u{feff}').trim_ascii()
}
