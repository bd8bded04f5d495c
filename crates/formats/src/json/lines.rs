//! Finds the records of JSON Lines: every line that is not empty.

use std::io::Read;
use std::sync::Arc;

use bydawn_core::format::SourceText;
use bydawn_core::{Error, Result};

use crate::blocks::Scanner;
use crate::buffer::TextBuffer;
use crate::context::RecordContext;
use crate::last_line::LastLine;
use crate::options::Options;
use crate::scan::line_end;

pub(crate) struct LineScanner<R> {
    buffer: TextBuffer<R>,
    last_line: LastLine,
    has_found_record: bool,
    line: u64,
}

impl<R: Read> LineScanner<R> {
    pub fn new(body: R, options: &Options) -> Result<Self> {
        let last_line = LastLine::new(|cut| RecordContext::Jsonl { cut });
        Ok(Self { buffer: options.buffer(body)?, last_line, has_found_record: false, line: 0 })
    }
}

impl<R: Read> Scanner for LineScanner<R> {
    fn advance(&mut self) -> Result<bool> {
        loop {
            let (_, length) = self.buffer.scan(|text, is_last| line_end(text.as_bytes(), 0, is_last))?;
            if length == 0 {
                return Ok(false);
            }
            self.line = self.buffer.take_lines(length, 1)?;
            self.last_line.pass(self.buffer.taken());
            let text = trim(self.buffer.taken());
            if text.is_empty() {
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
        SourceText::new(trim(self.buffer.taken()), Some(self.line))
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

/// Whether a file's first line is the start of an indented object, or of an array of records.
fn begins_document(line: &str) -> bool {
    line == "{" || line == "[" || line.starts_with("[{")
}

/// Files that were joined together have byte-order marks in the middle.
fn trim(line: &str) -> &str {
    line.trim_start_matches('\u{feff}').trim_ascii()
}
