//! Gives each record the values that its `../` paths read outside it.
//!
//! A scanner keeps, of each element or object around the records, an *excerpt*: a small document with only what the
//! job's paths mention. A record's text is sent on with the excerpts of its ancestors before it, so that it can be
//! parsed again from the backlog. They are not in the block's context, since they may differ from record to record.
//!
//! An excerpt that has all its values is used at once. Otherwise the records wait, on disk if they are many, until
//! their ancestor ends, since a value may still follow them.

use std::borrow::Cow;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use bydawn_core::format::{Input, Origin, Parser, Raw, RawRecord, Shape, SourceText};
use bydawn_core::{Cell, Error, OrFail, Result, Row, RowBuf};
use tempfile::SpooledTempFile;

use crate::blocks::Scanner;
use crate::context::RecordContext;

/// How much of the waiting records stays in memory.
const IN_MEMORY: usize = 256 << 10;
const WAITING: &str = "keeping records in a temporary file until the values after them are known";

/// A scanner that keeps excerpts of the elements or objects around its records.
pub(crate) trait Ancestry: Scanner {
    /// The number of the ancestor that is `level` steps above the current record, and how often an excerpt has grown.
    /// From now on, the ancestor's end is reported.
    fn ancestor(&mut self, level: usize) -> Option<(u64, u64)>;

    /// An open ancestor's excerpt so far.
    fn excerpt(&self, ancestor: u64) -> Result<String>;

    /// The ancestors that have ended since the last call, each with its whole excerpt.
    fn take_ended(&mut self) -> Result<Vec<(u64, String)>>;
}

/// A parser that can read the levels above a record too.
pub(crate) trait LevelParser: Parser {
    fn inputs(&self) -> usize;

    /// Adds the values that are read from the document of one level, where 0 is the record. Higher levels come first.
    fn read_level(&mut self, level: usize, document: SourceText<'_>, out: &mut RawRecord) -> Result<()>;
}

/// A record's excerpts, from level 1 up, and its own text.
fn unpack(record: SourceText<'_>) -> (Row<'_>, SourceText<'_>) {
    let mut cells = Row::from_packed(record.text);
    let excerpts = Row::from_packed(cells.next().and_then(Cell::value).unwrap_or_default());
    (excerpts, SourceText { text: cells.packed(), ..record })
}

/// Parses the records of a [`WithAncestors`].
pub(crate) struct AncestorParser<P>(pub P);

impl<P: LevelParser> Parser for AncestorParser<P> {
    fn parse(&mut self, record: SourceText<'_>, out: &mut RawRecord) -> Result<()> {
        let (excerpts, record) = unpack(record);
        out.reset(self.0.inputs());
        for level in (1..=excerpts.clone().count()).rev() {
            if let Some(Cell::Value(excerpt)) = excerpts.clone().nth(level - 1) {
                self.0.read_level(level, SourceText::new(excerpt, None), out)?;
            }
        }
        self.0.read_level(0, record, out)
    }

    fn original<'a>(&mut self, record: SourceText<'a>) -> Cow<'a, str> {
        self.0.original(unpack(record).1)
    }

    fn paths(&mut self, record: SourceText<'_>, each: &mut dyn FnMut(&str)) {
        self.0.paths(unpack(record).1, each);
    }
}

/// What is known of an open ancestor, for one level at which it stands above records.
struct Known {
    level: usize,
    ancestor: u64,
    /// The scanner's count of growths when the excerpt was last looked at.
    growths: u64,
    state: State,
}

enum State {
    /// Records have got this excerpt, so its values must not change.
    Used(String),
    /// Its records wait. The number is the place in `WithAncestors::late` that will lead to the excerpt.
    Awaited(u64),
}

pub(crate) struct WithAncestors<S, P> {
    scanner: S,
    parser: P,
    inputs: Vec<Input>,
    /// Each level above the record at which something is read, with those inputs.
    levels: Vec<(usize, Vec<usize>)>,
    known: Vec<Known>,
    /// Whether the scanner is at a record that has been neither given out nor put to wait.
    is_at_record: bool,
    has_ended: bool,
    waiting: Queue,
    /// The excerpts for which records have waited.
    late: SpooledTempFile,
    /// The scanner's latest context, and the same marked as having ancestors.
    marked: (Arc<str>, Arc<str>),
    context: Arc<str>,
    text: String,
    origin: Option<Origin>,
}

impl<S: Ancestry, P: LevelParser> WithAncestors<S, P> {
    pub fn new(scanner: S, parser: P, inputs: &[Input], levels: Vec<(usize, Vec<usize>)>) -> Self {
        Self {
            scanner,
            parser,
            inputs: inputs.to_vec(),
            levels,
            known: Vec::new(),
            is_at_record: false,
            has_ended: false,
            waiting: Queue::default(),
            late: SpooledTempFile::new(IN_MEMORY),
            marked: Default::default(),
            context: Arc::default(),
            text: String::new(),
            origin: None,
        }
    }

    fn values(&mut self, level: usize, excerpt: &str) -> Result<RawRecord> {
        let mut values = RawRecord::default();
        values.reset(self.inputs.len());
        self.parser.read_level(level, SourceText::new(excerpt, None), &mut values)?;
        Ok(values)
    }

    fn inputs_at(&self, level: usize) -> impl Iterator<Item = usize> {
        self.levels.iter().filter(move |it| it.0 == level).flat_map(|it| it.1.iter().copied())
    }

    /// Whether nothing that follows can add to the excerpt's values without contradicting them.
    fn is_complete(&mut self, level: usize, excerpt: &str) -> Result<bool> {
        let values = self.values(level, excerpt)?;
        let is_single = |input: usize| matches!(self.inputs[input].shape, Shape::Value | Shape::Json);
        Ok(self.inputs_at(level).all(|input| is_single(input) && !values.is_missing(input)))
    }

    /// Fails if the records that got the excerpt `used` would have other values from the excerpt as it is `now`.
    fn check_unchanged(&mut self, level: usize, used: &str, now: &str) -> Result<()> {
        if used == now {
            return Ok(());
        }
        let (before, after) = (self.values(level, used)?, self.values(level, now)?);
        let differs =
            |&input: &usize| before.get(input) != after.get(input) && !matches!(before.get(input), Raw::Unreadable(_));
        let Some(input) = self.inputs_at(level).find(differs) else { return Ok(()) };
        let path = &self.inputs[input].path;
        Err(Error::lasting(format!(
            "`{path}` has a second value after the first records, so it is unclear which is theirs"
        ))
        .with_hint("Choose one in the field's `from`, as with `[1]`, or have each group sent in an element of its own"))
    }

    fn settle_ended(&mut self) -> Result<()> {
        for (ancestor, excerpt) in self.scanner.take_ended()? {
            while let Some(place) = self.known.iter().position(|known| known.ancestor == ancestor) {
                let Known { level, state, .. } = self.known.swap_remove(place);
                match state {
                    State::Used(used) => self.check_unchanged(level, &used, &excerpt)?,
                    State::Awaited(place) => self.store_late(place, &excerpt).or_fail(WAITING)?,
                }
            }
        }
        Ok(())
    }

    fn reserve_late(&mut self) -> io::Result<u64> {
        let place = self.late.seek(SeekFrom::End(0))?;
        write_number(&mut self.late, 0).and(Ok(place))
    }

    fn store_late(&mut self, place: u64, excerpt: &str) -> io::Result<()> {
        let start = self.late.seek(SeekFrom::End(0))?;
        write_text(&mut self.late, excerpt)?;
        self.late.seek(SeekFrom::Start(place))?;
        write_number(&mut self.late, start)
    }

    /// Looks at the ancestor at one level above the current record, and gives its place in `known`.
    fn look_at(&mut self, level: usize) -> Result<Option<usize>> {
        let Some((ancestor, growths)) = self.scanner.ancestor(level) else { return Ok(None) };
        if let Some(place) = self.known.iter().position(|known| (known.level, known.ancestor) == (level, ancestor)) {
            if std::mem::replace(&mut self.known[place].growths, growths) != growths
                && let State::Used(used) = &self.known[place].state
            {
                self.check_unchanged(level, &used.clone(), &self.scanner.excerpt(ancestor)?)?;
            }
            return Ok(Some(place));
        }
        let excerpt = self.scanner.excerpt(ancestor)?;
        let state = match self.is_complete(level, &excerpt)? {
            true => State::Used(excerpt),
            false => State::Awaited(self.reserve_late().or_fail(WAITING)?),
        };
        self.known.push(Known { level, ancestor, growths, state });
        Ok(Some(self.known.len() - 1))
    }

    fn is_awaiting(&self) -> bool {
        self.known.iter().any(|known| matches!(known.state, State::Awaited(_)))
    }

    /// Gives out the scanner's record and returns true, or puts it to wait.
    fn take_record(&mut self) -> Result<bool> {
        let mut excerpts = RowBuf::default();
        let mut awaited = Vec::new();
        for level in 1..=self.levels.last().map_or(0, |it| it.0) {
            let place = if self.inputs_at(level).next().is_some() { self.look_at(level)? } else { None };
            match place.map(|place| &self.known[place].state) {
                None => excerpts.push(Cell::Null),
                Some(State::Used(excerpt)) => excerpts.push(Cell::Value(excerpt)),
                Some(State::Awaited(place)) => {
                    excerpts.push(Cell::Keep);
                    awaited.push(*place);
                }
            }
        }
        if !Arc::ptr_eq(&self.marked.0, self.scanner.context()) {
            let context = self.scanner.context();
            self.marked = (Arc::clone(context), RecordContext::from_stored(context)?.with_ancestors().to_stored());
        }
        let (record, context) = (self.scanner.record(), &self.marked.1);
        if self.is_awaiting() {
            self.waiting.push(context, &excerpts, &awaited, record).or_fail(WAITING)?;
            return Ok(false);
        }
        pack(&excerpts, record.text, &mut self.text);
        self.origin = record.origin;
        self.context = Arc::clone(context);
        Ok(true)
    }

    /// Gives out the next record that has waited, if one is left.
    fn take_waiting(&mut self) -> io::Result<bool> {
        let Some(entry) = self.waiting.pop()? else { return Ok(false) };
        let context = read_text(entry)?;
        let mut excerpts = RowBuf::default();
        for cell in Row::from_packed(&read_text(entry)?) {
            if cell == Cell::Keep {
                self.late.seek(SeekFrom::Start(read_number(entry)?))?;
                let start = read_number(&mut self.late)?;
                self.late.seek(SeekFrom::Start(start))?;
                excerpts.push(Cell::Value(&read_text(&mut self.late)?));
            } else {
                excerpts.push(cell);
            }
        }
        let (line, column, depth) = (read_number(entry)?, read_number(entry)?, read_number(entry)? as usize);
        self.origin = Some(Origin { line, column, depth });
        pack(&excerpts, &read_text(entry)?, &mut self.text);
        if *self.context != context {
            self.context = context.into();
        }
        if self.waiting.is_empty() {
            self.late = SpooledTempFile::new(IN_MEMORY);
        }
        Ok(true)
    }
}

fn pack(excerpts: &RowBuf, record: &str, out: &mut String) {
    out.clear();
    out.push_str(RowBuf::from_iter([Cell::Value(excerpts.row().packed())]).row().packed());
    out.push_str(record);
}

impl<S: Ancestry, P: LevelParser> Scanner for WithAncestors<S, P> {
    fn advance(&mut self) -> Result<bool> {
        loop {
            if !self.is_awaiting() && self.take_waiting().or_fail(WAITING)? {
                return Ok(true);
            }
            if std::mem::take(&mut self.is_at_record) {
                if self.take_record()? {
                    return Ok(true);
                }
            } else if self.has_ended {
                return Ok(false);
            } else {
                self.is_at_record = self.scanner.advance()?;
                self.has_ended = !self.is_at_record;
                self.settle_ended()?;
            }
        }
    }

    fn record(&self) -> SourceText<'_> {
        SourceText { text: &self.text, line: None, origin: self.origin }
    }

    fn context(&self) -> &Arc<str> {
        &self.context
    }
}

/// Records that wait. All are pushed before the first is popped, and all are popped before the next is pushed.
#[derive(Default)]
struct Queue {
    writer: Option<BufWriter<SpooledTempFile>>,
    reader: Option<BufReader<SpooledTempFile>>,
    count: u64,
}

impl Queue {
    fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// `excerpts` has a `Keep` for each of the `awaited` places.
    fn push(&mut self, context: &str, excerpts: &RowBuf, awaited: &[u64], record: SourceText<'_>) -> io::Result<()> {
        let out = self.writer.get_or_insert_with(|| BufWriter::new(SpooledTempFile::new(IN_MEMORY)));
        let Origin { line, column, depth } = record.origin.unwrap_or(Origin { line: 1, column: 1, depth: 0 });
        write_text(out, context)?;
        write_text(out, excerpts.row().packed())?;
        awaited.iter().chain(&[line, column, depth as u64]).try_for_each(|&number| write_number(out, number))?;
        self.count += 1;
        write_text(out, record.text)
    }

    /// The reader at the start of the next record, which the caller must read as `push` wrote it.
    fn pop(&mut self) -> io::Result<Option<&mut impl Read>> {
        if let Some(writer) = self.writer.take() {
            let mut file = writer.into_inner().map_err(io::IntoInnerError::into_error)?;
            file.rewind()?;
            self.reader = Some(BufReader::new(file));
        } else if self.is_empty() {
            self.reader = None;
        }
        self.count = self.count.saturating_sub(1);
        Ok(self.reader.as_mut())
    }
}

fn write_number(out: &mut impl Write, number: u64) -> io::Result<()> {
    out.write_all(&number.to_le_bytes())
}

fn write_text(out: &mut impl Write, text: &str) -> io::Result<()> {
    write_number(out, text.len() as u64)?;
    out.write_all(text.as_bytes())
}

fn read_number(from: &mut impl Read) -> io::Result<u64> {
    let mut bytes = [0; 8];
    from.read_exact(&mut bytes)?;
    Ok(u64::from_le_bytes(bytes))
}

fn read_text(from: &mut impl Read) -> io::Result<String> {
    let mut bytes = vec![0; read_number(from)? as usize];
    from.read_exact(&mut bytes)?;
    String::from_utf8(bytes).map_err(io::Error::other)
}
