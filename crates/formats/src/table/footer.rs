//! The lines after a table's records: `stop_at` and `skip_footer`.

use std::collections::VecDeque;
use std::sync::Arc;

use bydawn_core::Result;
use bydawn_core::format::SourceText;
use regex::Regex;

use crate::blocks::Scanner;

/// Whether the records end at this line. The quotes, spaces and frame before its first value need not be in the pattern.
pub(super) fn stops_at(pattern: &Regex, line: &str) -> bool {
    pattern.is_match(line) || pattern.is_match(line.trim_start_matches(['"', ' ', '\t', '|', ',', ';', '\u{feff}']))
}

pub(crate) trait TableScanner: Scanner {
    /// How many lines that are not empty have been passed below the header, those of the latest record included.
    fn filled_lines(&self) -> u64;
}

struct HeldRecord {
    text: String,
    line: Option<u64>,
    context: Arc<str>,
    /// The scanner's count of filled lines at the record's end.
    filled_lines: u64,
}

/// Holds each record back until so many lines have followed it that it is not part of the footer.
pub(crate) struct WithoutFooter<S> {
    scanner: S,
    footer_lines: u64,
    /// The first is the current record, once `advance` has given one.
    held: VecDeque<HeldRecord>,
    has_ended: bool,
}

impl<S: TableScanner> WithoutFooter<S> {
    pub fn new(scanner: S, footer_lines: usize) -> Self {
        Self { scanner, footer_lines: footer_lines as u64, held: VecDeque::new(), has_ended: false }
    }
}

impl<S: TableScanner> Scanner for WithoutFooter<S> {
    fn advance(&mut self) -> Result<bool> {
        self.held.pop_front();
        loop {
            let passed = self.scanner.filled_lines();
            if self.held.front().is_some_and(|record| passed - record.filled_lines >= self.footer_lines) {
                return Ok(true);
            }
            if self.has_ended {
                return Ok(false);
            }
            self.has_ended = !self.scanner.advance()?;
            if !self.has_ended {
                let record = self.scanner.record();
                self.held.push_back(HeldRecord {
                    text: record.text.to_owned(),
                    line: record.line,
                    context: Arc::clone(self.scanner.context()),
                    filled_lines: self.scanner.filled_lines(),
                });
            }
        }
    }

    fn record(&self) -> SourceText<'_> {
        SourceText::new(&self.held[0].text, self.held[0].line)
    }

    fn context(&self) -> &Arc<str> {
        &self.held[0].context
    }

    fn require_line_end(&mut self) {
        self.scanner.require_line_end();
    }

    fn has_line_end(&self) -> Option<bool> {
        self.scanner.has_line_end()
    }
}
