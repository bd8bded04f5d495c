//! Formats turn a part's bytes into raw records. They know nothing of sources, types or targets.

use std::borrow::Cow;
use std::io::Read;

use crate::{Problem, Result};

/// A place in a source record that the mapping reads: a column's name, or a path into XML or JSON.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    pub path: String,
    /// Whether a table may lack this column. Otherwise its absence fails the run before any write.
    pub optional: bool,
    /// The job-file keys that lead to the setting, for pointing at a wrong path: `["fields", "price", "from"]`.
    pub setting: Vec<String>,
}

/// A format that was loaded for one list of [`Input`]s.
pub trait Format: Send + Sync {
    /// Starts reading a part. `file_name`'s extension tells the type when the job does not.
    fn open(&self, file_name: &str, body: Box<dyn Read + Send>) -> Result<Box<dyn Reader>>;

    /// Reads a page to its end and reports what is in it. Fails if it is not well-formed.
    ///
    /// A probe is a path to values outside the records, matched as `records` is: at the end of an element's path.
    fn survey(&self, file_name: &str, body: &mut dyn Read, probes: &[String]) -> Result<Survey>;
}

pub trait Reader: Send {
    /// Fills `record` with the next record, or returns false at the proper end of the part. The same bytes always
    /// give the same records, since a resumed run skips those that it has done.
    ///
    /// `Err` means that the rest of the part cannot be trusted. A fault that costs one record is set on that record.
    fn next(&mut self, record: &mut RawRecord) -> Result<bool>;

    /// The last record as the source wrote it.
    fn original(&self) -> Cow<'_, str>;
}

/// What a page holds, for its source to judge.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Survey {
    /// The local name of an XML document's root element. Empty in other formats.
    pub root: String,
    pub records: u64,
    /// A hash of the records alone, so that a repeated page is known whatever its envelope says.
    pub digest: u128,
    /// For each probe, in document order, its trimmed values (the first 100). An element with children, an object
    /// or an array gives an empty string; a null gives nothing.
    pub found: Vec<Vec<String>>,
}

/// What a source record has at one input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Raw<'a> {
    Missing,
    /// JSON's `null`, XML's `xsi:nil`.
    Null,
    /// Text as written: unescaped, untrimmed and maybe empty.
    Text(&'a str),
    /// A value that the format itself calls a number, spelt as JSON spells them: `1.10`, `-2e3`.
    Number(&'a str),
    Boolean(bool),
    /// A spreadsheet's date cell, as `2026-03-01` or `2026-03-01T08:30:00`. A field's `formats` do not apply to it.
    Date(&'a str),
    /// Not one plain value (several matches, an object, a spreadsheet's error). The text says why.
    Unreadable(&'a str),
}

#[derive(Clone, Copy, Debug, Default)]
enum Tag {
    #[default]
    Missing,
    Null,
    Text,
    Number,
    False,
    True,
    Date,
    Unreadable,
}

/// One source record: a [`Raw`] value per input. It is reused from record to record.
#[derive(Clone, Debug, Default)]
pub struct RawRecord {
    text: String,
    cells: Vec<(Tag, usize, usize)>,
    /// The line (or sheet row) on which it starts, in formats whose records people find by line.
    pub line: Option<u64>,
    /// Set when the record as a whole could not be read. Its values are then only a best effort, for naming it.
    pub fault: Option<Problem>,
}

impl RawRecord {
    /// Starts a record whose `inputs` values are all missing.
    pub fn reset(&mut self, inputs: usize) {
        self.text.clear();
        self.cells.clear();
        self.cells.resize(inputs, Default::default());
        self.line = None;
        self.fault = None;
    }

    /// Starts from a copy of the record's text, so that [`set_span`](Self::set_span) can point into it.
    pub fn reset_with(&mut self, inputs: usize, text: &str) {
        self.reset(inputs);
        self.text.push_str(text);
    }

    /// Sets an input to the [`Raw::Text`] that lies at `span` of the text given to `reset_with`.
    #[inline]
    pub fn set_span(&mut self, input: usize, span: std::ops::Range<usize>) {
        self.cells[input] = (Tag::Text, span.start, span.end);
    }

    #[inline]
    pub fn set(&mut self, input: usize, value: Raw<'_>) {
        let (tag, text) = match value {
            Raw::Missing => (Tag::Missing, ""),
            Raw::Null => (Tag::Null, ""),
            Raw::Text(text) => (Tag::Text, text),
            Raw::Number(text) => (Tag::Number, text),
            Raw::Boolean(false) => (Tag::False, ""),
            Raw::Boolean(true) => (Tag::True, ""),
            Raw::Date(text) => (Tag::Date, text),
            Raw::Unreadable(text) => (Tag::Unreadable, text),
        };
        let start = self.text.len();
        self.text.push_str(text);
        self.cells[input] = (tag, start, self.text.len());
    }

    #[inline]
    pub fn get(&self, input: usize) -> Raw<'_> {
        let (tag, start, end) = self.cells[input];
        let text = &self.text[start..end];
        match tag {
            Tag::Missing => Raw::Missing,
            Tag::Null => Raw::Null,
            Tag::Text => Raw::Text(text),
            Tag::Number => Raw::Number(text),
            Tag::False => Raw::Boolean(false),
            Tag::True => Raw::Boolean(true),
            Tag::Date => Raw::Date(text),
            Tag::Unreadable => Raw::Unreadable(text),
        }
    }

    #[inline]
    pub fn is_missing(&self, input: usize) -> bool {
        matches!(self.cells[input].0, Tag::Missing)
    }
}

/// Whether bytes that were said to be in a legacy encoding are UTF-8, which that encoding would garble without a fault.
///
/// They may end inside a character. `None` is too little to tell: `É®` in Windows-1252 is also a rare letter in UTF-8.
pub fn is_really_utf8(bytes: &[u8], is_whole: bool) -> Option<bool> {
    let text = match str::from_utf8(bytes) {
        Ok(text) => text,
        Err(error) if is_whole || error.error_len().is_some() => return Some(false),
        Err(_) => bytes.utf8_chunks().next()?.valid(),
    };
    let is_telling =
        |run: &str| run.chars().nth(1).is_some() || run.contains(|it| !('\u{180}'..'\u{800}').contains(&it));
    text.split(|it: char| it.is_ascii()).any(is_telling).then_some(true)
}
