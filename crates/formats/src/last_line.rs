//! A last line with no line end, which is how CSV and JSON Lines look when they were cut short.

use std::borrow::Cow;
use std::sync::Arc;

use bydawn_core::format::{Parser, RawRecord, SourceText};
use bydawn_core::{Problem, Result};

use crate::context::RecordContext;

/// Follows a scanner's lines, and gives the context of the latest.
pub(crate) struct LastLine {
    context: Arc<str>,
    cut_context: Arc<str>,
    is_end_required: bool,
    has_end: Option<bool>,
}

impl LastLine {
    /// `context` makes the context of a whole record, or of a cut one.
    pub fn new(context: impl Fn(bool) -> RecordContext) -> Self {
        let cut_context = context(true).to_stored();
        Self { context: context(false).to_stored(), cut_context, is_end_required: false, has_end: None }
    }

    /// Gives the later records another context.
    pub fn change(&mut self, context: impl Fn(bool) -> RecordContext) {
        *self = Self { is_end_required: self.is_end_required, has_end: self.has_end, ..Self::new(context) };
    }

    pub fn require_end(&mut self) {
        self.is_end_required = true;
    }

    /// Takes the next line, with its line end if it has one.
    #[inline]
    pub fn pass(&mut self, line: &str) {
        let has_end = matches!(line.as_bytes().last(), Some(b'\n' | b'\r'));
        if has_end || !line.trim_ascii().is_empty() {
            self.has_end = Some(has_end);
        }
    }

    pub fn has_end(&self) -> Option<bool> {
        self.has_end
    }

    #[inline]
    pub fn context(&self) -> &Arc<str> {
        if self.is_end_required && self.has_end == Some(false) { &self.cut_context } else { &self.context }
    }
}

/// Parses records that were cut. Their values are read only to name them.
pub(crate) struct CutParser(pub Box<dyn Parser>);

impl Parser for CutParser {
    fn parse(&mut self, record: SourceText<'_>, out: &mut RawRecord) -> Result<()> {
        self.0.parse(record, out)?;
        let message = "the last line has no line end, unlike in earlier runs, so it may have been cut short; \
                       send it again with a line end";
        out.fault = Some(Problem::new("cut", message));
        Ok(())
    }

    fn original<'a>(&mut self, record: SourceText<'a>) -> Cow<'a, str> {
        self.0.original(record)
    }

    fn paths(&mut self, record: SourceText<'_>, each: &mut dyn FnMut(&str)) {
        self.0.paths(record, each);
    }
}
