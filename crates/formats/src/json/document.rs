//! Walks one JSON document from record to record, and checks what lies around them.

use std::io::Read;
use std::sync::Arc;

use bydawn_core::format::{Origin, SourceText, Survey};
use bydawn_core::{Error, Result, shorten};

use super::excerpts::Excerpts;
use super::lists::{Lists, Members};
use super::parser::member_key;
use super::path::{self, Path, Step, after_key, join};
use super::record_end::container_length;
use super::tape::{Key, Kind, Tape, expected_comma_or};
use super::view::View;
use crate::blocks::Scanner;
use crate::buffer::TextBuffer;
use crate::context::RecordContext;
use crate::options::Options;
use crate::outer::Ancestry;
use crate::survey::{MOST_FOUND, OuterValues, RecordDigest, parse_probes};

/// An open object or array that is not inside a record.
struct Frame {
    closer: u8,
    holds_records: bool,
    /// The key or position of the member being read.
    key: String,
    members: u64,
    contents: Members,
    /// `ArrayScanner::values` when it began.
    values_before: u64,
}

pub(crate) struct ArrayScanner<R> {
    buffer: TextBuffer<R>,
    records: Path,
    /// Whether `records` ended in `*`, so that it may lead to an object, whose members are then the records.
    takes_members: bool,
    context: Arc<str>,
    origin: Option<Origin>,
    open: Vec<Frame>,
    tape: Tape,
    /// How many values outside the records have begun.
    values: u64,
    has_met_records: bool,
    /// The lists that `records` does not lead to.
    other_lists: Lists,
    /// Whether the document turned out to be a sequence of objects.
    is_json_lines: bool,
    /// Each probe, and what it has found.
    probes: Vec<(Path, Vec<String>)>,
    /// Set only in a survey.
    outer_values: Option<OuterValues>,
    /// Whether a survey found `null` where the array of records should be.
    has_null_records: bool,
    /// Set if the job reads values outside the records.
    excerpts: Option<Excerpts>,
}

impl<R: Read> ArrayScanner<R> {
    pub fn new(body: R, mut records: Path, options: &Options) -> Result<Self> {
        let takes_members = records.pop_if(|last| *last == Step::Key("*".into())).is_some();
        Ok(Self {
            buffer: options.buffer(body)?,
            records,
            takes_members,
            context: RecordContext::Json { keyed: false, ancestors: false }.to_stored(),
            origin: None,
            open: Vec::new(),
            tape: Tape::default(),
            values: 0,
            has_met_records: false,
            other_lists: Lists::default(),
            is_json_lines: false,
            probes: Vec::new(),
            outer_values: None,
            has_null_records: false,
            excerpts: None,
        })
    }

    /// Makes it keep the members around the records that have one of these names.
    pub fn keeping_excerpts(self, names: &[String]) -> Self {
        Self { excerpts: Some(Excerpts::new(names, self.buffer.limits())), ..self }
    }

    pub(super) fn is_json_lines(&self) -> bool {
        self.is_json_lines
    }

    pub(super) fn other_lists(&self) -> &Lists {
        &self.other_lists
    }

    /// Whether the record that was reached is a member of an object.
    fn is_at_member(&self) -> bool {
        self.takes_members && self.open.last().is_some_and(|frame| frame.closer == b'}')
    }

    /// Moves to the start of the next record, or returns false at the proper end of the document.
    fn reach_record(&mut self) -> Result<bool> {
        while self.reach_value()? {
            let first = self.peek()?;
            if self.open.last().is_some_and(|frame| frame.holds_records) {
                return Ok(true);
            }
            self.values += 1;
            if let Some(frame) = self.open.last_mut().filter(|_| first == b'{') {
                frame.contents.note_object();
            }
            let to_records = remainder(&self.open, &self.records).map(<[Step]>::len);
            let is_probed = || self.probes.iter().any(|(probe, _)| remainder(&self.open, probe).is_some());
            let is_kept = self.excerpts.as_ref().is_some_and(|it| it.wants(self.open.len(), current_key(&self.open)));
            if matches!(first, b'{' | b'[') && (to_records.is_some() || !(is_kept || is_probed())) {
                let holds_records = to_records == Some(0) && (first == b'[' || self.takes_members);
                if let Some(excerpts) = self.excerpts.as_mut().filter(|_| to_records.is_some()) {
                    excerpts.enter(current_key(&self.open), first == b'{' && !holds_records);
                }
                self.enter(first, holds_records)?;
            } else {
                self.parse_value()?;
                if let Some(excerpts) = self.excerpts.as_mut().filter(|_| is_kept) {
                    excerpts.keep(current_key(&self.open), self.buffer.taken())?;
                }
                self.probe();
                self.note_outer_values(to_records == Some(0));
            }
        }
        self.finish().map(|()| false)
    }

    /// Passes commas, keys and closing brackets. Returns false when the outermost value has ended.
    fn reach_value(&mut self) -> Result<bool> {
        while let Some(&Frame { closer, members, holds_records, .. }) = self.open.last() {
            let next = self.peek()?;
            if next == closer {
                self.buffer.take(1)?;
                self.leave();
                continue;
            }
            if members > 0 {
                if next != b',' {
                    return Err(self.buffer.fault(expected_comma_or(closer)));
                }
                self.buffer.take(1)?;
            }
            let key = match closer {
                _ if holds_records => String::new(),
                b'}' => self.read_key()?,
                _ => members.to_string(),
            };
            if let [.., outer, _] = &mut self.open[..]
                && members == 0
                && closer == b'}'
            {
                outer.contents.note_first_key(&key);
            }
            if let Some(frame) = self.open.last_mut() {
                frame.key = key;
                frame.members += 1;
            }
            return Ok(true);
        }
        Ok(self.values == 0)
    }

    fn peek(&mut self) -> Result<u8> {
        self.buffer.peek_past_space()?.ok_or_else(|| match self.values {
            0 => Error::lasting("the document is empty: it has no JSON value"),
            _ => self.buffer.cut_short(),
        })
    }

    fn read_key(&mut self) -> Result<String> {
        self.peek()?;
        let (key, length) = self.buffer.scan(|text, _| Key::parse(text.as_bytes(), 0))?;
        Ok(key.read(self.buffer.take(length)?).into_owned())
    }

    /// Parses the next value into `tape`, and takes its text.
    fn parse_value(&mut self) -> Result<()> {
        let depth = self.open.len();
        let limits = self.buffer.limits();
        let length = self.buffer.scan(|text, _| self.tape.parse(text, depth, &limits))?;
        self.buffer.take(length).map(drop)
    }

    fn enter(&mut self, opener: u8, holds_records: bool) -> Result<()> {
        if self.open.len() >= self.buffer.limits().depth {
            return Err(self.buffer.locate(0, self.buffer.limits().too_deep()));
        }
        if holds_records && std::mem::replace(&mut self.has_met_records, true) {
            return Err(self.buffer.fault("the key that leads to the records is written twice"));
        }
        if holds_records {
            self.context = RecordContext::Json { keyed: opener == b'{', ancestors: false }.to_stored();
        }
        for (probe, found) in &mut self.probes {
            if remainder(&self.open, probe).is_some_and(<[Step]>::is_empty) && found.len() < MOST_FOUND {
                found.push(String::new());
            }
        }
        self.open.push(Frame {
            closer: if opener == b'{' { b'}' } else { b']' },
            holds_records,
            key: String::new(),
            members: 0,
            contents: Members::default(),
            values_before: self.values,
        });
        self.buffer.take(1).map(drop)
    }

    fn leave(&mut self) {
        self.excerpts.iter_mut().for_each(|excerpts| excerpts.leave(self.open.len()));
        let Some(frame) = self.open.pop() else { return };
        let size = self.values - frame.values_before;
        let path = || self.open.iter().fold(String::new(), |path, at| join(&path, &at.key));
        if frame.closer == b']' && frame.contents.has_objects() {
            self.other_lists.note(size, path);
        } else if frame.closer == b'}'
            && frame.contents.are_records(frame.members)
            && !self.other_lists.is_wrapping(size, &path())
        {
            self.other_lists.note(size, || join(&path(), "*"));
        }
    }

    /// Lets each probe look into the value that was parsed last.
    fn probe(&mut self) {
        let view = View { tape: &self.tape, text: self.buffer.taken() };
        for (probe, found) in &mut self.probes {
            if let Some(path) = remainder(&self.open, probe) {
                view.select(0, path, &mut |value| found.extend(view.plain(value).map(|text| text.trim().to_owned())));
                found.truncate(MOST_FOUND);
            }
        }
    }

    /// In a survey, notes what is in the value that was parsed last.
    fn note_outer_values(&mut self, is_at_records: bool) {
        let Some(values) = &mut self.outer_values else { return };
        self.has_null_records |= is_at_records && !self.open.is_empty() && self.tape.values[0].kind == Kind::Null;
        if !values.is_full() {
            let path = self.open.iter().fold(String::new(), |path, at| join(&path, &at.key));
            note_within(View { tape: &self.tape, text: self.buffer.taken() }, 0, path, self.open.len(), values);
        }
    }

    /// Checks that nothing follows the document, and that it had the array of records.
    fn finish(&mut self) -> Result<()> {
        const JSON_LINES: &str = "If it has one record a line, set `type = \"jsonl\"` under [format]";
        if let Some(next) = self.buffer.peek_past_space()? {
            self.is_json_lines = next == b'{' && !self.has_met_records;
            return Err(match self.is_json_lines {
                true => self.buffer.fault("the file is a sequence of objects, not one document").with_hint(JSON_LINES),
                false => self.buffer.fault("there is more after the end of the document"),
            });
        }
        if self.has_met_records || self.has_null_records {
            return Ok(());
        }
        let message = if self.takes_members {
            "`records` leads to no object"
        } else if self.records.is_empty() {
            "the document is not an array"
        } else {
            "`records` leads to no array"
        };
        Err(Error::lasting(message).with_hint(match self.other_lists.largest() {
            Some("") => "The document is itself one: leave out `records` under [format]".into(),
            Some(path) => format!("Did you mean `records = \"{}\"` under [format]?", shorten(path, 200)),
            None if self.records.is_empty() => format!("Set `records` to the path of the array. {JSON_LINES}"),
            None => "The document has no array of objects, so it may be an error message".into(),
        }))
    }
}

impl<R: Read> Ancestry for ArrayScanner<R> {
    fn ancestor(&mut self, level: usize) -> Option<(u64, u64)> {
        self.excerpts.as_ref()?.ancestor(level)
    }

    fn excerpt(&self, ancestor: u64) -> Result<String> {
        Ok(self.excerpts.as_ref().map(|excerpts| excerpts.excerpt(ancestor)).unwrap_or_default())
    }

    fn take_ended(&mut self) -> Result<Vec<(u64, String)>> {
        Ok(self.excerpts.as_mut().map(Excerpts::take_ended).unwrap_or_default())
    }
}

impl<R: Read> Scanner for ArrayScanner<R> {
    fn advance(&mut self) -> Result<bool> {
        if !self.reach_record()? {
            return Ok(false);
        }
        let depth = self.open.len();
        let limits = self.buffer.limits();
        let is_member = self.is_at_member();
        let value_start = |text: &str| if is_member { member_key(text).map(|(_, start)| start) } else { Ok(0) };
        let parse = |text: &str| {
            let start = value_start(text)?;
            Ok(start + Tape::default().parse(&text[start..], depth, &limits).map_err(|error| error.after(start))?)
        };
        let find_end = |text: &str| {
            let start = value_start(text)?;
            match &text.as_bytes()[start..] {
                value @ [b'{' | b'[', ..] => Ok(start + container_length(value)?),
                _ => parse(text),
            }
        };
        self.origin = Some(self.buffer.take_record(find_end, parse)?.origin(depth));
        Ok(true)
    }

    fn record(&self) -> SourceText<'_> {
        SourceText { text: self.buffer.taken(), line: None, origin: self.origin }
    }

    fn context(&self) -> &Arc<str> {
        &self.context
    }
}

/// Checks a whole page, records included, and reports what is in it.
pub(crate) fn survey(body: impl Read, records: Path, probes: &[String], options: &Options) -> Result<Survey> {
    let mut scanner = ArrayScanner::new(body, records, options)?;
    scanner.probes = parse_probes(probes, path::parse)?.into_iter().map(|probe| (probe, Vec::new())).collect();
    scanner.outer_values = Some(OuterValues::default());
    let mut digest = RecordDigest::default();
    while scanner.reach_record()? {
        if scanner.is_at_member() {
            let key = scanner.read_key()?;
            scanner.peek()?;
            scanner.parse_value()?;
            digest.add(&format!("{key:?}:{}", scanner.buffer.taken()));
        } else {
            scanner.parse_value()?;
            digest.add(scanner.buffer.taken());
        }
    }
    Ok(Survey {
        outer_values: scanner.outer_values.unwrap_or_default().finish(),
        has_null_records: scanner.has_null_records && !scanner.has_met_records,
        ..digest.finish(String::new(), scanner.probes.into_iter().map(|(_, found)| found).collect())
    })
}

/// Notes a value that lies at `path`, or the plain values within it.
fn note_within(view: View<'_>, value: usize, path: String, depth: usize, values: &mut OuterValues) {
    if depth > OuterValues::DEEPEST || path.len() > OuterValues::LONGEST || values.is_full() {
        return;
    }
    let kind = view.tape.values[value].kind;
    if !matches!(kind, Kind::Object | Kind::Array) {
        return values.add(path, &view.plain(value).unwrap_or_default());
    }
    for (position, child) in view.tape.children(value).enumerate() {
        let key = match kind {
            Kind::Object => view.tape.values[child].key(view.text),
            _ => position.to_string().into(),
        };
        note_within(view, child, join(&path, &key), depth + 1, values);
    }
}

/// The key or position of the value being read.
fn current_key(open: &[Frame]) -> &str {
    open.last().map_or("", |frame| &frame.key)
}

/// What is left of a path at the value being read, if the path leads there.
fn remainder<'a>(open: &[Frame], path: &'a [Step]) -> Option<&'a [Step]> {
    open.iter().try_fold(path, |rest, frame| after_key(rest, &frame.key))
}
