//! The result of scanning a slice of text, and the small scans that the formats share.

use bydawn_core::Error;
use memchr::memchr2;

/// Why a scan stopped short.
#[derive(Debug)]
pub(crate) enum ScanError {
    /// The text ends in the middle of something. The scan may succeed with more of it.
    Incomplete,
    /// Something is wrong at this offset.
    Invalid(usize, Error),
}

pub(crate) type ScanResult<T> = Result<T, ScanError>;

impl ScanError {
    #[cold]
    pub fn invalid(at: usize, message: impl Into<String>) -> Self {
        Self::Invalid(at, Error::lasting(message))
    }

    /// The error of a scan that began `start` bytes into the text.
    #[cold]
    pub fn after(self, start: usize) -> Self {
        match self {
            Self::Invalid(at, error) => Self::Invalid(start + at, error),
            Self::Incomplete => Self::Incomplete,
        }
    }
}

/// The byte at `at`, or a request for more text.
#[inline]
pub(crate) fn byte_at(text: &[u8], at: usize) -> ScanResult<u8> {
    match text.get(at) {
        Some(&byte) => Ok(byte),
        None => Err(ScanError::Incomplete),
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

/// The offsets before and after the first line break from `at` on. If the text `is_last`, its end also ends a line.
#[inline]
pub(crate) fn line_end(text: &[u8], at: usize, is_last: bool) -> ScanResult<(usize, usize)> {
    let end = memchr2(b'\n', b'\r', &text[at..]).map_or(text.len(), |found| at + found);
    Ok((end, after_line_break(text, end, is_last)?))
}

/// The offset after the line break at `at`, which must be a line break or the end of the text.
#[inline]
pub(crate) fn after_line_break(text: &[u8], at: usize, is_last: bool) -> ScanResult<usize> {
    match text[at..] {
        [] | [b'\r'] if !is_last => Err(ScanError::Incomplete),
        [] => Ok(at),
        [b'\r', b'\n', ..] => Ok(at + 2),
        _ => Ok(at + 1),
    }
}

/// Checks that a scan of `text` which gave `length` has used all of it.
#[inline]
pub(crate) fn expect_end(text: &str, length: usize) -> ScanResult<()> {
    if length == text.len() {
        Ok(())
    } else {
        Err(ScanError::invalid(length, "there is more after the end of the record"))
    }
}
