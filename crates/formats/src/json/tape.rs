//! One JSON value and all within it, parsed into a flat list that points into the text. Numbers keep their spelling.

use std::borrow::Cow;
use std::ops::Range;

use crate::limits::Limits;
use crate::scan::{ScanError, ScanResult, byte_at, skip_space};
use crate::simd;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Null,
    Boolean(bool),
    Number,
    /// `NaN` or `Infinity`. JSON has neither, but Python and others write them.
    NotANumber,
    Text,
    /// A string with backslashes in it.
    EscapedText,
    Object,
    Array,
}

pub(super) struct Value {
    pub kind: Kind,
    /// Empty unless the value is a member of an object.
    key: Key,
    /// Without a string's quotes.
    span: Range<u32>,
    /// The index after its last descendant.
    after: u32,
}

#[derive(Clone, Default)]
pub(super) struct Key {
    span: Range<u32>,
    is_escaped: bool,
}

impl Value {
    #[inline]
    pub fn span(&self) -> Range<usize> {
        self.span.start as usize..self.span.end as usize
    }

    #[inline]
    pub fn key<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.key.read(text)
    }
}

impl Key {
    /// Parses `"key":` and gives the offset after the colon.
    #[inline(always)]
    pub fn parse(text: &[u8], at: usize) -> ScanResult<(Self, usize)> {
        if byte_at(text, at)? != b'"' {
            return Err(unexpected(text, at, "a key in double quotes"));
        }
        let (close, is_escaped) = string_end(text, at + 1)?;
        let colon = skip_space(text, close + 1);
        if byte_at(text, colon)? != b':' {
            return Err(ScanError::invalid(colon, "expected `:` after the key"));
        }
        Ok((Self { span: at as u32 + 1..close as u32, is_escaped }, colon + 1))
    }

    /// A key with a broken escape stays as it is written.
    #[inline]
    pub fn read<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let written = &text[self.span.start as usize..self.span.end as usize];
        if !self.is_escaped {
            return written.into();
        }
        let mut key = String::new();
        if unescape(written, &mut key).is_some() { key.into() } else { written.into() }
    }
}

#[derive(Default)]
pub(super) struct Tape {
    /// In document order.
    pub values: Vec<Value>,
    /// The objects and arrays that are not closed yet, as indexes into `values`.
    open: Vec<usize>,
}

impl Tape {
    /// Parses the value at the start of `text`, itself at `depth`, and gives its length.
    pub fn parse(&mut self, text: &str, depth: usize, limits: &Limits) -> ScanResult<usize> {
        self.values.clear();
        self.open.clear();
        let text = text.as_bytes();
        let mut at = 0;
        let mut key = Key::default();
        // Each round reads a value's start, and then everything up to the start of the next value.
        loop {
            let first = byte_at(text, at)?;
            let is_before_first_member = if matches!(first, b'{' | b'[') {
                if depth + self.open.len() >= limits.depth {
                    return Err(ScanError::Invalid(at, limits.too_deep()));
                }
                let kind = if first == b'{' { Kind::Object } else { Kind::Array };
                self.open.push(self.values.len());
                self.values.push(Value { kind, key, span: 0..0, after: 0 });
                at = skip_space(text, at + 1);
                byte_at(text, at)? != closer(kind)
            } else {
                at = self.push_plain_value(text, at, key)?;
                false
            };
            if !is_before_first_member {
                at = self.pass_closers_and_comma(text, at)?;
            }
            let Some(&container) = self.open.last() else { return Ok(at) };
            if self.values.len() > limits.values() {
                return Err(ScanError::Invalid(at, limits.too_many_values()));
            }
            key = if self.values[container].kind == Kind::Object {
                let (key, after_colon) = Key::parse(text, at)?;
                at = skip_space(text, after_colon);
                key
            } else {
                Key::default()
            };
        }
    }

    #[inline]
    pub fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        let values = &self.values[..self.values[parent].after as usize];
        let mut next = parent + 1;
        std::iter::from_fn(move || {
            let after = values.get(next)?.after as usize;
            Some(std::mem::replace(&mut next, after))
        })
    }

    /// Adds the string, number or word at `at`, and gives the offset after it.
    #[inline(always)]
    fn push_plain_value(&mut self, text: &[u8], at: usize, key: Key) -> ScanResult<usize> {
        let (kind, span, end) = match byte_at(text, at)? {
            b'"' => {
                let (close, is_escaped) = string_end(text, at + 1)?;
                (if is_escaped { Kind::EscapedText } else { Kind::Text }, at + 1..close, close + 1)
            }
            first => {
                let (kind, end) = match first {
                    b't' => (Kind::Boolean(true), word_end(text, at, b"true")?),
                    b'f' => (Kind::Boolean(false), word_end(text, at, b"false")?),
                    b'n' => (Kind::Null, word_end(text, at, b"null")?),
                    b'-' if byte_at(text, at + 1)? == b'I' => (Kind::NotANumber, word_end(text, at, b"-Infinity")?),
                    b'-' | b'0'..=b'9' => (Kind::Number, number_end(text, at)?),
                    b'N' => (Kind::NotANumber, word_end(text, at, b"NaN")?),
                    b'I' => (Kind::NotANumber, word_end(text, at, b"Infinity")?),
                    _ => return Err(unexpected(text, at, "a value")),
                };
                (kind, at..end, end)
            }
        };
        let after = self.values.len() as u32 + 1;
        self.values.push(Value { kind, key, span: span.start as u32..span.end as u32, after });
        Ok(end)
    }

    /// Closes the objects and arrays that end at `at`. Gives the offset of the next member, or else the offset after
    /// the outermost value.
    #[inline(always)]
    fn pass_closers_and_comma(&mut self, text: &[u8], mut at: usize) -> ScanResult<usize> {
        while let Some(&container) = self.open.last() {
            at = skip_space(text, at);
            let next = byte_at(text, at)?;
            if next == b',' {
                return Ok(skip_space(text, at + 1));
            }
            let closer = closer(self.values[container].kind);
            if next != closer {
                return Err(ScanError::invalid(at, expected_comma_or(closer)));
            }
            self.values[container].after = self.values.len() as u32;
            self.open.pop();
            at += 1;
        }
        Ok(at)
    }
}

fn closer(container: Kind) -> u8 {
    if container == Kind::Object { b'}' } else { b']' }
}

#[cold]
fn unexpected(text: &[u8], at: usize, expected: &str) -> ScanError {
    let cause = match text[at] {
        b']' | b'}' => ", found a closing bracket; JSON allows no comma before one",
        b'/' | b'#' => "; JSON has no comments",
        b'<' => ", found markup; this is XML or an HTML page",
        b',' | b':' => ", found none",
        _ => ", found text without double quotes, which is not JSON",
    };
    ScanError::invalid(at, format!("expected {expected}{cause}"))
}

pub(super) fn expected_comma_or(closer: u8) -> String {
    format!("expected `,` or `{}`", closer as char)
}

/// The offset of a string's closing quote, and whether the string has escapes.
#[inline(always)]
fn string_end(text: &[u8], mut at: usize) -> ScanResult<(usize, bool)> {
    let mut is_escaped = false;
    loop {
        let Some(found) = simd::find(text, at, *b"\"\\\n") else { return Err(ScanError::Incomplete) };
        at = found;
        match text[at] {
            b'"' => return Ok((at, is_escaped)),
            b'\\' => {
                is_escaped = true;
                at += 2;
            }
            _ => return Err(ScanError::invalid(at, "the string is not closed on its line")),
        }
    }
}

fn word_end(text: &[u8], at: usize, word: &[u8]) -> ScanResult<usize> {
    for (offset, &letter) in word.iter().enumerate() {
        if byte_at(text, at + offset)? != letter {
            return Err(unexpected(text, at, "a value"));
        }
    }
    Ok(at + word.len())
}

fn number_end(text: &[u8], start: usize) -> ScanResult<usize> {
    let digits_end = |from: usize| match text[from..].iter().position(|byte| !byte.is_ascii_digit()) {
        None => Err(ScanError::Incomplete),
        Some(0) => Err(ScanError::invalid(from, "expected a digit")),
        Some(count) => Ok(from + count),
    };
    let first = start + usize::from(text[start] == b'-');
    let mut at = digits_end(first)?;
    if text[first] == b'0' && at > first + 1 {
        return Err(ScanError::invalid(first, "a number has a leading zero; a code belongs in quotes"));
    }
    if text[at] == b'.' {
        at = digits_end(at + 1)?;
    }
    if matches!(text[at], b'e' | b'E') {
        at = digits_end(at + 1 + usize::from(matches!(byte_at(text, at + 1)?, b'+' | b'-')))?;
    }
    Ok(at)
}

/// Appends what a string's content means, unless an escape in it is broken.
pub(super) fn unescape(mut written: &str, out: &mut String) -> Option<()> {
    while let Some(at) = simd::find(written.as_bytes(), 0, *b"\\") {
        out.push_str(&written[..at]);
        let (character, length) = match *written.as_bytes().get(at + 1)? {
            same @ (b'"' | b'\\' | b'/') => (same as char, 2),
            b'n' => ('\n', 2),
            b'r' => ('\r', 2),
            b't' => ('\t', 2),
            b'b' => ('\u{8}', 2),
            b'f' => ('\u{c}', 2),
            _ => {
                let character = escaped_character(&written[at..])?;
                (character, 6 * character.len_utf16())
            }
        };
        out.push(character);
        written = &written[at + length..];
    }
    out.push_str(written);
    Some(())
}

/// The character that a `\uXXXX` at the start of `written` stands for. A surrogate takes two of them.
fn escaped_character(written: &str) -> Option<char> {
    let first = code_unit(written.as_bytes())?;
    char::from_u32(first.into()).or_else(|| {
        let second = code_unit(written.as_bytes().get(6..)?)?;
        char::decode_utf16([first, second]).next()?.ok()
    })
}

fn code_unit(written: &[u8]) -> Option<u16> {
    let digits: &[u8; 4] = written.strip_prefix(b"\\u")?.first_chunk()?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}
