//! Holds a part's decoded text, a little at a time.
//!
//! Scans work on plain slices. When a slice was too short, the buffer reads more and runs the scan again.

use std::io::{ErrorKind, Read};
use std::ops::Range;

use bydawn_core::text::{Decoder, Encoding};
use bydawn_core::{Error, Result};

use crate::limits::Limits;
use crate::position::Position;
use crate::scan::{ScanError, ScanResult, after_line_break, skip_space};

const CHUNK: usize = 64 << 10;
/// How much text [`TextBuffer::look_ahead`] gives.
const LOOK_AHEAD: usize = 256 << 10;
/// Ctrl-Z, with which DOS programs end a file.
const END_MARK: char = '\u{1a}';

/// What comes after the text in the buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Remainder {
    Unread,
    Nothing,
    /// Bytes that do not fit the encoding. They are reported only when a scan needs them, so that an earlier fault is
    /// named first whatever the size of the reads.
    Undecodable,
}

pub(crate) struct TextBuffer<R> {
    body: R,
    decoder: Decoder,
    bytes: Vec<u8>,
    remainder: Remainder,
    text: String,
    /// Whether an end mark was taken off `text`. It is put back if more text follows.
    holds_end_mark: bool,
    /// What was taken last. The unread text begins at its end.
    taken: Range<usize>,
    /// The offset into `text` up to which lines have been counted, and the position there.
    counted: usize,
    position: Position,
    limits: Limits,
}

impl<R: Read> TextBuffer<R> {
    /// A byte-order mark overrides `encoding`, and is dropped.
    pub fn new(body: R, encoding: &'static Encoding, limits: Limits) -> Result<Self> {
        let mut buffer = Self {
            body,
            decoder: Decoder::new(encoding),
            bytes: vec![0; CHUNK],
            remainder: Remainder::Unread,
            text: String::new(),
            holds_end_mark: false,
            taken: 0..0,
            counted: 0,
            position: Position::START,
            limits,
        };
        while buffer.text.len() < 4 && buffer.remainder == Remainder::Unread {
            buffer.read_chunk()?;
        }
        let head = &buffer.text.as_bytes()[..buffer.text.len().min(4)];
        // No format begins with NUL, but UTF-16 that is read as another encoding does.
        if head.contains(&0) {
            return Err(buffer.wrong_encoding());
        }
        Ok(buffer)
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// The text that has been decoded and not yet taken.
    #[inline]
    pub fn rest(&self) -> &str {
        &self.text[self.taken.end..]
    }

    /// What was taken last. It lasts until the buffer is next asked for text.
    #[inline]
    pub fn taken(&self) -> &str {
        &self.text[self.taken.clone()]
    }

    /// Moves past `length` bytes, which are held to the limit on a record's size.
    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&str> {
        if length > self.limits.record {
            return Err(self.too_large());
        }
        self.taken = self.taken.end..self.taken.end + length;
        Ok(self.taken())
    }

    /// Takes `length` bytes that are known to be `lines` whole lines, which saves counting them again, and gives the
    /// number of the first.
    #[inline]
    pub fn take_lines(&mut self, length: usize, lines: u64) -> Result<u64> {
        self.take(length)?;
        self.count_lines_to(self.taken.start);
        let first = self.position.line();
        self.position = self.position.lines_down(lines);
        self.counted = self.taken.end;
        Ok(first)
    }

    /// Runs `scan` on ever more of the unread text until it has enough. It is told whether that text is the last.
    ///
    /// A scan sees no further than [`farthest`](Self::farthest), so its result cannot depend on the size of the reads.
    #[inline]
    pub fn scan<T>(&mut self, mut scan: impl FnMut(&str, bool) -> ScanResult<T>) -> Result<T> {
        loop {
            let rest = self.rest();
            let outcome = match rest.len() > self.farthest() {
                true => scan(&rest[..rest.floor_char_boundary(self.farthest())], false),
                false => scan(rest, self.remainder == Remainder::Nothing),
            };
            match outcome {
                Ok(found) => return Ok(found),
                Err(ScanError::Invalid(at, error)) => return Err(self.locate(at, error)),
                Err(ScanError::Incomplete) => self.read_more()?,
            }
        }
    }

    /// A fixed amount of the unread text, or all that can be decoded, and whether that is the end of the file.
    pub fn look_ahead(&mut self) -> Result<(&str, bool)> {
        while self.rest().len() <= LOOK_AHEAD && self.remainder == Remainder::Unread {
            self.read_chunk()?;
        }
        let rest = self.rest();
        let is_last = rest.len() <= LOOK_AHEAD && self.remainder == Remainder::Nothing;
        Ok((&rest[..rest.floor_char_boundary(LOOK_AHEAD)], is_last))
    }

    /// Moves past the rest of the line, however long it is, and gives its number and whether it has a line end.
    pub fn skip_line(&mut self) -> Result<(u64, bool)> {
        self.count_lines_to(self.taken.end);
        let line = self.position.line();
        loop {
            let rest = self.rest();
            let found = memchr::memchr2(b'\n', b'\r', rest.as_bytes());
            let end = self.taken.end + found.unwrap_or(rest.len());
            self.taken = end..end;
            if found.is_some() || self.remainder == Remainder::Nothing {
                let length = self.scan(|text, is_last| after_line_break(text.as_bytes(), 0, is_last))?;
                self.take_lines(length, 1)?;
                return Ok((line, length > 0));
            }
            self.read_more()?;
        }
    }

    /// Takes the record that begins the unread text, and gives its position. `find_end` is a quick scan for its length.
    ///
    /// A fault inside the record can hide its end from that scan. So if no end is found, `parse` is run on the text,
    /// and the fault that it finds is reported in place of "never closed".
    #[inline]
    pub fn take_record(
        &mut self,
        mut find_end: impl FnMut(&str) -> ScanResult<usize>,
        parse: impl FnOnce(&str) -> ScanResult<usize>,
    ) -> Result<Position> {
        let taken = self.scan(|text, _| find_end(text)).and_then(|length| self.take(length).map(drop));
        if let Err(error) = taken {
            let rest = self.rest();
            return Err(match parse(&rest[..rest.floor_char_boundary(self.limits.record)]) {
                Err(ScanError::Invalid(at, fault)) => self.locate(at, fault),
                _ => error,
            });
        }
        self.count_lines_to(self.taken.start);
        Ok(self.position)
    }

    /// Moves past white space and gives the byte after it, if there is one.
    #[inline]
    pub fn peek_past_space(&mut self) -> Result<Option<u8>> {
        loop {
            let start = skip_space(self.text.as_bytes(), self.taken.end);
            self.taken = start..start;
            match self.text.as_bytes().get(start) {
                None if self.remainder != Remainder::Nothing => self.read_more()?,
                next => return Ok(next.copied()),
            }
        }
    }

    /// Says where the error is, given its offset into the unread text.
    #[cold]
    pub fn locate(&self, at: usize, error: Error) -> Error {
        let end = self.text.floor_char_boundary(self.taken.end + at);
        self.position.after(&self.text[self.counted..end]).locate(error)
    }

    /// An error at the start of the unread text.
    pub fn fault(&self, message: impl Into<String>) -> Error {
        self.locate(0, Error::lasting(message))
    }

    #[cold]
    pub fn cut_short(&self) -> Error {
        let error = Error::lasting("the document ends before it is complete");
        self.locate(self.rest().len(), error.with_hint("It was cut short, or something in it was never closed"))
    }

    /// How much text a scan may look at. To find the end of a broken CSV row, it must look at the rows after it.
    #[inline]
    fn farthest(&self) -> usize {
        self.limits.record + CHUNK
    }

    fn too_large(&self) -> Error {
        self.locate(0, self.limits.too_large("the record that starts here is never closed, or"))
    }

    fn wrong_encoding(&self) -> Error {
        Error::lasting(format!("the text is not {}", self.decoder.encoding().name())).with_hint(
            "Set `encoding` under [format] to what the file was saved in, such as \"windows-1252\" or \"utf-16le\"",
        )
    }

    /// Drops the text that was taken, and at least doubles the rest, so that scanning it again and again stays linear.
    #[cold]
    fn read_more(&mut self) -> Result<()> {
        let unread = self.rest().len();
        match self.remainder {
            Remainder::Unread if unread <= self.farthest() => {}
            _ if unread > self.limits.record => return Err(self.too_large()),
            Remainder::Undecodable => return Err(self.locate(unread, self.wrong_encoding())),
            _ => return Err(self.cut_short()),
        }
        // A CR that is not counted yet is kept, as it may be half of a line break.
        let kept = usize::from(self.text[self.counted..self.taken.end].ends_with('\r'));
        self.count_lines_to(self.taken.end - kept);
        self.text.drain(..self.counted);
        self.counted = 0;
        self.taken = kept..kept;
        while self.rest().len() <= (2 * unread).min(self.farthest()) && self.remainder == Remainder::Unread {
            self.read_chunk()?;
        }
        Ok(())
    }

    fn read_chunk(&mut self) -> Result<()> {
        let count = match self.body.read(&mut self.bytes) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            outcome => outcome?,
        };
        let is_last = count == 0;
        if std::mem::take(&mut self.holds_end_mark) && !is_last {
            self.text.push(END_MARK);
        }
        if !self.decoder.decode(&self.bytes[..count], is_last, &mut self.text) {
            self.remainder = Remainder::Undecodable;
        } else if is_last {
            self.remainder = Remainder::Nothing;
        } else if self.text.ends_with(END_MARK) {
            self.text.pop();
            self.holds_end_mark = true;
        }
        Ok(())
    }

    #[inline]
    fn count_lines_to(&mut self, offset: usize) {
        if offset > self.counted {
            self.position = self.position.after(&self.text[self.counted..offset]);
            self.counted = offset;
        }
    }
}
