//! JSON Lines: each line is parsed alone, so a broken one costs only itself.

use std::io::Read;

use bydawn_core::{Error, Problem, Result};

use super::tape::Tape;
use super::view::View;
use crate::window::{Halt, Window, line_end};

pub(super) struct Lines<R> {
    window: Window<R>,
    tape: Tape,
    has_begun: bool,
    pub line: u64,
    /// Why the current line is not JSON.
    pub fault: Option<Problem>,
}

impl<R: Read> Lines<R> {
    pub fn new(window: Window<R>) -> Self {
        Self { window, tape: Tape::default(), has_begun: false, line: 0, fault: None }
    }

    /// The line that `next_record` found last. Its tape means nothing if there is a fault.
    pub fn view(&self) -> View<'_> {
        View { tape: &self.tape, text: trim(self.window.taken()) }
    }

    pub fn next_record(&mut self) -> Result<bool> {
        let limits = self.window.limits;
        loop {
            let (_, length) = self.window.parse(|text, is_last| line_end(text.as_bytes(), 0, is_last))?;
            if length == 0 {
                return Ok(false);
            }
            self.line += 1;
            let text = trim(self.window.take(length)?);
            if text.is_empty() {
                continue;
            }
            let opens_array = text.strip_prefix('[').is_some_and(|rest| rest.is_empty() || rest.starts_with('{'));
            if !std::mem::replace(&mut self.has_begun, true) && (text == "{" || opens_array) {
                return Err(Error::lasting("the file does not have one record a line")
                    .with_hint("If it is one JSON document, set `type = \"json\"` under [format]"));
            }
            let column = |at: usize| text[..text.floor_char_boundary(at)].chars().count() + 1;
            let why = match self.tape.parse(text, 0, &limits) {
                Ok(end) if end == text.len() => None,
                Ok(end) => Some(format!("column {}: there is more after the end of the record", column(end))),
                Err(Halt::More) => Some("the line ends before its record is complete".into()),
                Err(Halt::Fault(at, error)) => Some(format!("column {}: {error}", column(at))),
            };
            self.fault = why.map(|why| Problem::new("malformed", why));
            return Ok(true);
        }
    }
}

/// Files that were joined together have byte-order marks in the middle.
fn trim(line: &str) -> &str {
    line.trim_start_matches('\u{feff}').trim_ascii()
}
