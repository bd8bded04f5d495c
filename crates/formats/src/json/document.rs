//! Walks one JSON document from record to record, and checks what lies around them.

use std::io::Read;

use bydawn_core::{Error, Result, shorten};

use super::path::{Path, Step, after_key, join};
use super::tape::{Key, Tape, expected_comma_or};
use super::view::View;
use crate::survey::MOST_FOUND;
use crate::window::Window;

/// An open object or array that is not inside a record.
struct Frame {
    closer: u8,
    holds_records: bool,
    /// The key or position of the member being read.
    key: String,
    members: u64,
    has_objects: bool,
    /// `Document::values` when it began.
    values_before: u64,
}

pub(super) struct Document<R> {
    window: Window<R>,
    records: Path,
    open: Vec<Frame>,
    tape: Tape,
    /// How many values outside the records have begun.
    values: u64,
    has_met_records: bool,
    /// The weight and path of the largest array of objects that `records` does not lead to.
    pub likely_records: Option<(u64, String)>,
    /// Whether the document turned out to be a sequence of objects.
    pub is_json_lines: bool,
    /// Each probe, and what it has found.
    pub probes: Vec<(Path, Vec<String>)>,
}

impl<R: Read> Document<R> {
    pub fn new(window: Window<R>, records: Path) -> Self {
        Self {
            window,
            records,
            open: Vec::new(),
            tape: Tape::default(),
            values: 0,
            has_met_records: false,
            likely_records: None,
            is_json_lines: false,
            probes: Vec::new(),
        }
    }

    /// The record that `next_record` found last.
    pub fn view(&self) -> View<'_> {
        View { tape: &self.tape, text: self.window.taken() }
    }

    /// Returns false at the proper end of the document.
    pub fn next_record(&mut self) -> Result<bool> {
        while self.reach_value()? {
            let first = self.peek()?;
            if self.open.last().is_some_and(|frame| frame.holds_records) {
                return self.parse_value().map(|()| true);
            }
            self.values += 1;
            if let Some(frame) = self.open.last_mut() {
                frame.has_objects |= first == b'{';
            }
            let to_records = remainder(&self.open, &self.records).map(<[Step]>::len);
            let is_probed = || self.probes.iter().any(|(probe, _)| remainder(&self.open, probe).is_some());
            if matches!(first, b'{' | b'[') && (to_records.is_some() || !is_probed()) {
                self.enter(first, to_records == Some(0) && first == b'[')?;
            } else {
                self.parse_value()?;
                self.probe();
            }
        }
        self.finish().map(|()| false)
    }

    /// Passes commas, keys and closing brackets. Returns false when the outermost value has ended.
    fn reach_value(&mut self) -> Result<bool> {
        while let Some(&Frame { closer, members, holds_records, .. }) = self.open.last() {
            let next = self.peek()?;
            if next == closer {
                self.window.take(1)?;
                self.leave();
                continue;
            }
            if members > 0 {
                if next != b',' {
                    return Err(self.window.fault(expected_comma_or(closer)));
                }
                self.window.take(1)?;
            }
            let key = match closer {
                b'}' => self.read_key()?,
                _ if holds_records => String::new(),
                _ => members.to_string(),
            };
            if let Some(frame) = self.open.last_mut() {
                (frame.key, frame.members) = (key, members + 1);
            }
            return Ok(true);
        }
        Ok(self.values == 0)
    }

    fn peek(&mut self) -> Result<u8> {
        self.window.peek_past_space()?.ok_or_else(|| match self.values {
            0 => Error::lasting("the document is empty: it has no JSON value"),
            _ => self.window.cut_short(),
        })
    }

    fn read_key(&mut self) -> Result<String> {
        self.peek()?;
        let (key, length) = self.window.parse(|text, _| Key::parse(text.as_bytes(), 0))?;
        Ok(key.read(self.window.take(length)?).into_owned())
    }

    fn parse_value(&mut self) -> Result<()> {
        let (depth, limits) = (self.open.len(), self.window.limits);
        let length = self.window.parse(|text, _| self.tape.parse(text, depth, &limits))?;
        self.window.take(length).map(drop)
    }

    fn enter(&mut self, opener: u8, holds_records: bool) -> Result<()> {
        if self.open.len() >= self.window.limits.depth {
            return Err(self.window.locate(0, self.window.limits.too_deep()));
        }
        if holds_records && std::mem::replace(&mut self.has_met_records, true) {
            return Err(self.window.fault("the key that leads to the records is written twice"));
        }
        for (probe, found) in &mut self.probes {
            if remainder(&self.open, probe).is_some_and(<[Step]>::is_empty) && found.len() < MOST_FOUND {
                found.push(String::new());
            }
        }
        let (closer, key, values_before) = (if opener == b'{' { b'}' } else { b']' }, String::new(), self.values);
        self.open.push(Frame { closer, holds_records, key, members: 0, has_objects: false, values_before });
        self.window.take(1).map(drop)
    }

    fn leave(&mut self) {
        let Some(frame) = self.open.pop() else { return };
        let weight = self.values - frame.values_before;
        let is_heaviest = self.likely_records.as_ref().is_none_or(|(heaviest, _)| weight > *heaviest);
        if frame.closer == b']' && frame.has_objects && is_heaviest {
            self.likely_records = Some((weight, self.open.iter().fold(String::new(), |path, at| join(&path, &at.key))));
        }
    }

    fn probe(&mut self) {
        let view = View { tape: &self.tape, text: self.window.taken() };
        for (probe, found) in &mut self.probes {
            if let Some(path) = remainder(&self.open, probe) {
                view.select(0, path, &mut |value| found.extend(view.plain(value).map(|text| text.trim().to_owned())));
                found.truncate(MOST_FOUND);
            }
        }
    }

    fn finish(&mut self) -> Result<()> {
        const JSON_LINES: &str = "If it has one record a line, set `type = \"jsonl\"` under [format]";
        if let Some(next) = self.window.peek_past_space()? {
            self.is_json_lines = next == b'{' && !self.has_met_records;
            return Err(match self.is_json_lines {
                true => self.window.fault("the file is a sequence of objects, not one document").with_hint(JSON_LINES),
                false => self.window.fault("there is more after the end of the document"),
            });
        }
        if self.has_met_records {
            return Ok(());
        }
        let message =
            if self.records.is_empty() { "the document is not an array" } else { "`records` leads to no array" };
        Err(Error::lasting(message).with_hint(match &self.likely_records {
            Some((_, path)) if path.is_empty() => {
                "The document is itself one: leave out `records` under [format]".into()
            }
            Some((_, path)) => format!("Did you mean `records = \"{}\"` under [format]?", shorten(path, 200)),
            None if self.records.is_empty() => format!("Set `records` to the path of the array. {JSON_LINES}"),
            None => "The document has no array of objects, so it may be an error message".into(),
        }))
    }
}

/// What is left of a path at the value being read, if the path leads there.
fn remainder<'a>(open: &[Frame], path: &'a [Step]) -> Option<&'a [Step]> {
    open.iter().try_fold(path, |rest, frame| after_key(rest, &frame.key))
}
