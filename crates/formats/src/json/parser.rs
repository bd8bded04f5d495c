//! Reads the job's values from one JSON record.

use std::borrow::Cow;

use bydawn_core::format::{Parser, Raw, RawRecord, SourceText};
use bydawn_core::{Problem, Result};

use super::nesting::Json;
use super::path::{MEMBER_KEY, join};
use super::tape::{Key, Kind, Tape};
use super::view::View;
use crate::leaves::Leaves;
use crate::limits::Limits;
use crate::outer::LevelParser;
use crate::picker::Picker;
use crate::position::locate_in_record;
use crate::scan::{ScanError, ScanResult, expect_end, skip_space};

/// How the records lie in their file, which decides what a broken one costs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    /// In an array. After a broken record, nobody can tell where the next begins.
    Array,
    /// In an object, and otherwise as in an array. A record's text begins with its key.
    Members,
    /// One on each line. A broken record costs only itself.
    Lines,
}

pub(crate) struct JsonParser {
    layout: Layout,
    tape: Tape,
    picker: Picker<Json>,
    limits: Limits,
}

impl JsonParser {
    pub fn new(layout: Layout, picker: Picker<Json>, limits: Limits) -> Self {
        Self { layout, tape: Tape::default(), picker, limits }
    }

    /// Notes the record's plain values. A broken line has none.
    pub(super) fn note_leaves(&mut self, record: SourceText<'_>, leaves: &mut Leaves) -> Result<()> {
        let (key, text) = match self.fill_tape(record) {
            Ok(parts) => parts,
            Err(_) if self.layout == Layout::Lines => return Ok(()),
            Err(error) => return Err(locate_in_record(record, error)),
        };
        if key.is_some() {
            leaves.note(MEMBER_KEY, true);
            if !matches!(self.tape.values[0].kind, Kind::Object | Kind::Array) {
                leaves.note(".", true);
            }
        }
        note_leaves(View { tape: &self.tape, text }, 0, "", leaves);
        Ok(())
    }

    /// Gives the record's key if it has one, and the text that the tape points into.
    #[inline]
    fn fill_tape<'a>(&mut self, record: SourceText<'a>) -> ScanResult<(Option<Key>, &'a str)> {
        let (key, start) = match self.layout {
            Layout::Members => member_key(record.text).map(|(key, start)| (Some(key), start))?,
            _ => (None, 0),
        };
        let text = &record.text[start..];
        let depth = record.origin.map_or(0, |origin| origin.depth);
        // A number is complete only when something follows it, as something did in its array.
        let is_number = self.layout != Layout::Lines && text.ends_with(|last: char| last.is_ascii_digit());
        let terminated = if is_number { Cow::Owned(format!("{text} ")) } else { Cow::Borrowed(text) };
        let length = self.tape.parse(&terminated, depth, &self.limits).map_err(|error| error.after(start))?;
        expect_end(record.text, start + length)?;
        Ok((key, text))
    }
}

/// The key at the start of a member, and the offset of its value.
pub(super) fn member_key(text: &str) -> ScanResult<(Key, usize)> {
    let (key, after_colon) = Key::parse(text.as_bytes(), 0)?;
    Ok((key, skip_space(text.as_bytes(), after_colon)))
}

impl LevelParser for JsonParser {
    fn inputs(&self) -> usize {
        self.picker.inputs()
    }

    #[inline]
    fn read_level(&mut self, level: usize, record: SourceText<'_>, out: &mut RawRecord) -> Result<()> {
        let parsed = match level {
            0 => self.fill_tape(record),
            _ => self.tape.parse(record.text, 0, &self.limits).map(|_| (None, record.text)),
        };
        match parsed {
            Ok((key, text)) => {
                let view = View { tape: &self.tape, text };
                out.add_text(text);
                self.picker.read_values(level, view, out);
                if let Some(key) = key {
                    let inputs = self.picker.record_extractor().key_inputs();
                    inputs.iter().for_each(|&input| out.set(input, Raw::Text(&key.read(record.text))));
                }
                self.picker.read_lists(level, view, out);
            }
            Err(error) if self.layout == Layout::Lines => out.fault = Some(broken_line(record.text, error)),
            Err(error) => return Err(locate_in_record(record, error)),
        }
        out.line = record.line;
        Ok(())
    }
}

impl Parser for JsonParser {
    fn parse(&mut self, record: SourceText<'_>, out: &mut RawRecord) -> Result<()> {
        out.reset(self.picker.inputs());
        self.read_level(0, record, out)
    }

    fn original<'a>(&mut self, record: SourceText<'a>) -> Cow<'a, str> {
        record.text.into()
    }

    fn paths(&mut self, record: SourceText<'_>, each: &mut dyn FnMut(&str)) {
        let mut leaves = Leaves::new(self.limits);
        if self.note_leaves(record, &mut leaves).is_ok() {
            leaves.finish().iter().for_each(|leaf| each(&leaf.path));
        }
    }
}

fn broken_line(text: &str, error: ScanError) -> Problem {
    match error {
        ScanError::Incomplete => Problem::new("malformed", "the line ends before its record is complete"),
        ScanError::Invalid(at, error) => {
            let column = text[..text.floor_char_boundary(at)].chars().count() + 1;
            Problem::new("malformed", format!("column {column}: {error}"))
        }
    }
}

/// Notes every plain value below `value`, whose own path is `path`.
fn note_leaves(view: View<'_>, value: usize, path: &str, leaves: &mut Leaves) {
    for (position, child) in view.tape.children(value).enumerate() {
        let parsed = &view.tape.values[child];
        let path = match view.tape.values[value].kind {
            Kind::Object => join(path, &parsed.key(view.text)),
            // A record that is itself an array is a row, and each of its items is a column.
            _ => format!("{path}[{}]", if value == 0 { position } else { 0 }),
        };
        match parsed.kind {
            Kind::Object | Kind::Array => {
                leaves.note_branch(&path);
                note_leaves(view, child, &path, leaves);
            }
            kind => leaves.note(&path, kind != Kind::Null),
        }
    }
}
