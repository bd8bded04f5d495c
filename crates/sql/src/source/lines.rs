//! Writes rows as JSON Lines, which keep null apart from empty and a number apart from text.

use std::fmt::Display;
use std::io::{self, Read, Write};

use bydawn_core::Result;

/// How much is written before it is handed on.
const PIECE: usize = 128 << 10;

/// Each value follows a call of [`column`](Self::column), and each row ends with [`end_row`](Self::end_row).
pub struct Lines {
    /// What stands before each column's value: a brace or a comma, and the name.
    openings: Vec<Vec<u8>>,
    text: Vec<u8>,
}

/// A date, as a database has it. It need not exist.
#[derive(Clone, Copy)]
pub struct Day {
    pub year: u32,
    pub month: u32,
    pub day: u32,
}

impl Lines {
    fn new(names: &[String]) -> Self {
        let mut lines = Self { openings: Vec::new(), text: Vec::new() };
        for (n, name) in names.iter().enumerate() {
            lines.text.push(if n == 0 { b'{' } else { b',' });
            lines.text(name.as_bytes());
            lines.text.push(b':');
            lines.openings.push(std::mem::take(&mut lines.text));
        }
        lines
    }

    pub fn is_full(&self) -> bool {
        self.text.len() >= PIECE
    }

    #[inline]
    pub fn column(&mut self, n: usize) -> &mut Self {
        self.text.extend_from_slice(&self.openings[n]);
        self
    }

    pub fn end_row(&mut self) {
        self.text.extend_from_slice(b"}\n");
    }

    pub fn null(&mut self) {
        self.text.extend_from_slice(b"null");
    }

    pub fn boolean(&mut self, truth: bool) {
        self.text.extend_from_slice(if truth { b"true" } else { b"false" });
    }

    #[inline]
    pub fn integer(&mut self, number: i64) {
        if number < 0 {
            self.text.push(b'-');
        }
        self.digits(number.unsigned_abs(), 1);
    }

    /// Appends a number's digits, with zeros before them up to `width`.
    #[inline]
    pub fn digits(&mut self, mut number: u64, width: usize) {
        let mut digits = [b'0'; 20];
        let mut start = digits.len();
        while number > 0 {
            start -= 1;
            digits[start] += (number % 10) as u8;
            number /= 10;
        }
        self.text.extend_from_slice(&digits[start.min(digits.len() - width)..]);
    }

    /// Appends what is JSON already, or is part of a number.
    #[inline]
    pub fn raw(&mut self, json: &[u8]) {
        self.text.extend_from_slice(json);
    }

    /// The shortest digits that read back as this number. One that is not finite is text, which no numeric field takes.
    pub fn float(&mut self, number: impl Display + Into<f64> + Copy) {
        let quote = if number.into().is_finite() { "" } else { "\"" };
        // Writing to a vector cannot fail.
        let _ = write!(self.text, "{quote}{number}{quote}");
    }

    /// A byte that is not UTF-8 is written as half of a surrogate pair, so that a record which reads it is invalid.
    #[inline]
    pub fn text(&mut self, bytes: &[u8]) {
        self.text.push(b'"');
        // Without an early exit, this is vectorised.
        if bytes.iter().fold(false, |found, &byte| found | needs_escape(byte) | !byte.is_ascii()) {
            self.escaped(bytes);
        } else {
            self.text.extend_from_slice(bytes);
        }
        self.text.push(b'"');
    }

    fn escaped(&mut self, bytes: &[u8]) {
        for chunk in bytes.utf8_chunks() {
            let mut rest = chunk.valid().as_bytes();
            while let Some(at) = rest.iter().position(|&byte| needs_escape(byte)) {
                self.text.extend_from_slice(&rest[..at]);
                match rest[at] {
                    b'\n' => self.raw(b"\\n"),
                    byte @ (b'"' | b'\\') => self.raw(&[b'\\', byte]),
                    byte => self.hex(b"\\u00", &[byte]),
                }
                rest = &rest[at + 1..];
            }
            self.text.extend_from_slice(rest);
            chunk.invalid().iter().for_each(|&byte| self.hex(b"\\udc", &[byte]));
        }
    }

    /// Bytes that are no text, as `\x` and hexadecimal digits.
    pub fn binary(&mut self, bytes: &[u8]) {
        self.hex(br#""\\x"#, bytes);
        self.text.push(b'"');
    }

    /// Appends `before`, and then two digits for each byte.
    pub fn hex(&mut self, before: &[u8], bytes: &[u8]) {
        const DIGITS: &[u8; 16] = b"0123456789abcdef";
        self.raw(before);
        self.text.extend(bytes.iter().flat_map(|byte| [byte >> 4, byte & 15].map(|half| DIGITS[usize::from(half)])));
    }

    /// JSON that the database has checked. A line end in it is only white space.
    pub fn json(&mut self, json: &[u8]) {
        if str::from_utf8(json).is_err() {
            return self.text(json);
        }
        self.text.extend(json.iter().map(|&byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }));
    }

    /// A date, with a time of day in microseconds if it has one, and then `suffix`.
    #[inline]
    pub fn time(&mut self, day: Day, microseconds: Option<u64>, suffix: &str) {
        for (before, number, width) in [(b'"', day.year, 4), (b'-', day.month, 2), (b'-', day.day, 2)] {
            self.text.push(before);
            self.digits(number.into(), width);
        }
        if let Some(microseconds) = microseconds {
            self.text.push(b'T');
            self.clock(microseconds);
        }
        self.raw(suffix.as_bytes());
        self.text.push(b'"');
    }

    /// Appends `08:30:00`, and a fraction if there is one.
    #[inline]
    pub fn clock(&mut self, microseconds: u64) {
        let seconds = microseconds / 1_000_000;
        self.digits(seconds / 3600, 2);
        for number in [seconds / 60 % 60, seconds % 60] {
            self.text.push(b':');
            self.digits(number, 2);
        }
        if !microseconds.is_multiple_of(1_000_000) {
            self.text.push(b'.');
            self.digits(microseconds % 1_000_000, 6);
        }
    }
}

#[inline]
fn needs_escape(byte: u8) -> bool {
    (byte < b' ') | (byte == b'"') | (byte == b'\\')
}

/// The rows as a stream of bytes. `fill` writes rows until the lines are full, and says whether more may follow.
pub struct Body<F> {
    lines: Lines,
    taken: usize,
    has_more: bool,
    fill: F,
}

impl<F: FnMut(&mut Lines) -> Result<bool>> Body<F> {
    pub fn new(names: &[String], fill: F) -> Self {
        Self { lines: Lines::new(names), taken: 0, has_more: true, fill }
    }
}

impl<F: FnMut(&mut Lines) -> Result<bool>> Read for Body<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.taken == self.lines.text.len() && self.has_more {
            self.lines.text.clear();
            self.taken = 0;
            self.has_more = (self.fill)(&mut self.lines)?;
        }
        let count = (&self.lines.text[self.taken..]).read(buffer)?;
        self.taken += count;
        Ok(count)
    }
}
