//! A sliding window of decoded text. Parsers work on plain slices, and are run again when the slice was too short.

use std::io::{ErrorKind, Read};
use std::ops::Range;

use bydawn_core::format::is_really_utf8;
use bydawn_core::{Error, Result};
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use memchr::{memchr_iter, memchr2, memrchr2};

use crate::limits::Limits;

const CHUNK: usize = 64 << 10;

/// Why a parser stopped short.
#[derive(Debug)]
pub(crate) enum Halt {
    /// The text ends in the middle of something.
    More,
    /// Something is wrong at this offset.
    Fault(usize, Error),
}

pub(crate) type Scan<T> = std::result::Result<T, Halt>;

impl Halt {
    #[cold]
    pub fn bad(at: usize, message: impl Into<String>) -> Self {
        Self::Fault(at, Error::lasting(message))
    }
}

/// The byte at `at`, or a request for more text.
#[inline]
pub(crate) fn byte_at(text: &[u8], at: usize) -> Scan<u8> {
    match text.get(at) {
        Some(&byte) => Ok(byte),
        None => Err(Halt::More),
    }
}

/// The first offset from `at` on that is not XML's and JSON's white space.
#[inline]
pub(crate) fn skip_space(text: &[u8], mut at: usize) -> usize {
    while matches!(text.get(at), Some(b' ' | b'\n' | b'\r' | b'\t')) {
        at += 1;
    }
    at
}

/// The offsets before and after the first line break from `at` on. The last line needs none.
#[inline]
pub(crate) fn line_end(text: &[u8], at: usize, is_last: bool) -> Scan<(usize, usize)> {
    let end = memchr2(b'\n', b'\r', &text[at..]).map_or(text.len(), |found| at + found);
    match text[end..] {
        [] | [b'\r'] if !is_last => Err(Halt::More),
        [] => Ok((end, end)),
        [b'\r', b'\n', ..] => Ok((end, end + 2)),
        _ => Ok((end, end + 1)),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Supply {
    Open,
    Ended,
    /// The bytes after the window's text do not fit the encoding.
    Malformed,
    /// They are UTF-8, and another encoding was named.
    ReallyUtf8,
}

pub(crate) struct Window<R> {
    body: R,
    decoder: Decoder,
    bytes: Vec<u8>,
    supply: Supply,
    /// A legacy encoding was named, and nothing has shown yet that the text is not UTF-8.
    may_be_utf8: bool,
    text: String,
    /// What was taken last. The unread text begins at its end.
    taken: Range<usize>,
    /// The line and column at which `text` begins.
    origin: (u64, u64),
    pub limits: Limits,
}

impl<R: Read> Window<R> {
    /// A byte-order mark overrides `encoding`, and is dropped.
    pub fn new(body: R, encoding: &'static Encoding, limits: Limits) -> Result<Self> {
        let (decoder, bytes, text) = (encoding.new_decoder(), vec![0; CHUNK], String::new());
        let may_be_utf8 = encoding != UTF_8 && encoding.is_ascii_compatible();
        let mut window =
            Self { body, decoder, bytes, supply: Supply::Open, may_be_utf8, text, taken: 0..0, origin: (1, 1), limits };
        while window.text.len() < 4 && window.supply == Supply::Open {
            window.read_chunk()?;
        }
        let head = &window.text.as_bytes()[..window.text.len().min(4)];
        if head == b"PK\x03\x04" {
            return Err(Error::lasting("the file is not text, but a workbook or another zip archive")
                .with_hint("For a workbook, set `type = \"xlsx\"` under [format]"));
        }
        if head.contains(&0) {
            return Err(window.wrong_encoding());
        }
        Ok(window)
    }

    /// The text that has been decoded and not yet taken.
    #[inline]
    pub fn rest(&self) -> &str {
        &self.text[self.taken.end..]
    }

    /// What was taken last. It lasts until the window is next asked for text.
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

    /// Runs `parser` on ever more of the unread text until it has enough. It is told whether that text is the last.
    #[inline]
    pub fn parse<T>(&mut self, mut parser: impl FnMut(&str, bool) -> Scan<T>) -> Result<T> {
        loop {
            match parser(self.rest(), self.supply == Supply::Ended) {
                Ok(parsed) => return Ok(parsed),
                Err(Halt::Fault(at, error)) => return Err(self.locate(at, error)),
                Err(Halt::More) => self.widen()?,
            }
        }
    }

    /// Moves past white space and gives the byte after it, if there is one.
    #[inline]
    pub fn peek_past_space(&mut self) -> Result<Option<u8>> {
        loop {
            let start = skip_space(self.text.as_bytes(), self.taken.end);
            self.taken = start..start;
            match self.text.as_bytes().get(start) {
                None if self.supply != Supply::Ended => self.widen()?,
                next => return Ok(next.copied()),
            }
        }
    }

    /// Says where the error is, given its offset into the unread text.
    #[cold]
    pub fn locate(&self, at: usize, error: Error) -> Error {
        let (line, column) = self.position(self.taken.end + at);
        error.context(format_args!("line {line}, column {column}"))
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

    fn too_large(&self) -> Error {
        self.locate(0, self.limits.too_large("the record that starts here is never closed, or"))
    }

    fn wrong_encoding(&self) -> Error {
        Error::lasting(format!("the text is not {}", self.decoder.encoding().name())).with_hint(
            "Set `encoding` under [format] to what the file was saved in, such as \"windows-1252\" or \"utf-16le\"",
        )
    }

    /// At least doubles the unread text, so that parsing it again and again stays linear.
    #[cold]
    fn widen(&mut self) -> Result<()> {
        let unread = self.rest().len();
        match self.supply {
            _ if unread > self.limits.record => return Err(self.too_large()),
            Supply::Ended => return Err(self.cut_short()),
            Supply::Malformed => return Err(self.locate(unread, self.wrong_encoding())),
            Supply::ReallyUtf8 => {
                let named = self.decoder.encoding().name();
                let error = Error::lasting(format!("the text is UTF-8, and would be garbled as {named}"));
                return Err(self.locate(unread, error.with_hint("Set `encoding = \"utf-8\"` under [format]")));
            }
            Supply::Open => {}
        }
        // A CR is kept, as it may be half of a line break.
        let kept = usize::from(self.text[..self.taken.end].ends_with('\r'));
        self.origin = self.position(self.taken.end - kept);
        self.text.drain(..self.taken.end - kept);
        self.taken = kept..kept;
        while self.rest().len() <= (2 * unread).min(self.limits.record) && self.supply == Supply::Open {
            self.read_chunk()?;
        }
        Ok(())
    }

    fn read_chunk(&mut self) -> Result<()> {
        let mut count = match self.body.read(&mut self.bytes[..CHUNK]) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            outcome => outcome?,
        };
        let utf8_at = if self.may_be_utf8 { self.find_utf8(&mut count)? } else { None };
        let (decoded, named) = (self.text.len(), self.decoder.encoding());
        self.text.reserve(self.decoder.max_utf8_buffer_length_without_replacement(count).unwrap_or(4 * CHUNK));
        let (outcome, _) =
            self.decoder.decode_to_string_without_replacement(&self.bytes[..count], &mut self.text, count == 0);
        self.supply = match outcome {
            DecoderResult::InputEmpty if count == 0 => Supply::Ended,
            DecoderResult::InputEmpty => Supply::Open,
            _ => Supply::Malformed,
        };
        // A byte-order mark has changed the encoding by now.
        if let Some(at) = utf8_at.filter(|_| self.decoder.encoding() == named) {
            // The text before it is parsed first, so that the first fault is named whatever the size of the reads.
            self.text.truncate(decoded + at);
            self.supply = Supply::ReallyUtf8;
        }
        Ok(())
    }

    /// Judges a chunk's length of bytes from the first that is not ASCII, and adds what it reads for that to `count`.
    #[cold]
    fn find_utf8(&mut self, count: &mut usize) -> Result<Option<usize>> {
        let at = Encoding::ascii_valid_up_to(&self.bytes[..*count]);
        if at == *count {
            return Ok(None);
        }
        self.bytes.truncate(*count);
        self.body.by_ref().take((at + CHUNK - *count) as u64).read_to_end(&mut self.bytes)?;
        *count = self.bytes.len();
        let verdict = is_really_utf8(&self.bytes[at..], *count < at + CHUNK);
        self.bytes.resize(CHUNK.max(*count), 0);
        self.may_be_utf8 = verdict.is_none();
        Ok((verdict == Some(true)).then_some(at))
    }

    fn position(&self, offset: usize) -> (u64, u64) {
        let before = &self.text[..self.text.floor_char_boundary(offset)];
        let (line, column) = self.origin;
        let Some(last_break) = memrchr2(b'\n', b'\r', before.as_bytes()) else {
            return (line, column + before.chars().count() as u64);
        };
        (line + count_line_breaks(before), before[last_break..].chars().count() as u64)
    }
}

/// Line breaks as an editor counts them: LF, CRLF and CR are one each.
pub(crate) fn count_line_breaks(text: &str) -> u64 {
    let text = text.as_bytes();
    let lone_returns = memchr_iter(b'\r', text).filter(|at| text.get(at + 1) != Some(&b'\n')).count();
    (memchr_iter(b'\n', text).count() + lone_returns) as u64
}
