//! XML's markup, one piece at a time.

use std::ops::Range;

use memchr::{memchr, memchr2, memmem};

use crate::scan::{ScanError, ScanResult, byte_at, skip_space};
use crate::simd;

pub(super) enum Markup {
    Start {
        name: Range<usize>,
        tail: TagTail,
    },
    End {
        name: Range<usize>,
    },
    CData,
    /// A comment or a processing instruction.
    Ignored,
    Doctype,
}

/// What follows the name in a start tag.
pub(super) struct TagTail {
    pub attributes: Range<usize>,
    pub is_empty: bool,
    pub end: usize,
}

/// Reads the markup whose `<` is at `at`, and gives the offset after it.
pub(super) fn markup(text: &[u8], at: usize) -> ScanResult<(Markup, usize)> {
    match byte_at(text, at + 1)? {
        b'/' => {
            let name = name_at(text, at + 2)?;
            let close = skip_space(text, name.end);
            expect(text, close, b'>')?;
            Ok((Markup::End { name }, close + 1))
        }
        b'?' => Ok((Markup::Ignored, after(text, at + 2, b"?>")?)),
        b'!' if begins(text, at, b"<!--")? => Ok((Markup::Ignored, after(text, at + 4, b"-->")?)),
        b'!' if begins(text, at, b"<![CDATA[")? => Ok((Markup::CData, after(text, at + 9, b"]]>")?)),
        b'!' if begins(text, at, b"<!DOCTYPE")? => Ok((Markup::Doctype, after_doctype(text, at + 9)?)),
        _ => {
            let name = name_at(text, at + 1)?;
            let tail = tag_tail(text, name.end)?;
            let end = tail.end;
            Ok((Markup::Start { name, tail }, end))
        }
    }
}

#[inline]
pub(super) fn tag_tail(text: &[u8], start: usize) -> ScanResult<TagTail> {
    let mut at = start;
    loop {
        at = skip_space(text, at);
        match byte_at(text, at)? {
            b'>' => return Ok(TagTail { attributes: start..at, is_empty: false, end: at + 1 }),
            b'/' => {
                expect(text, at + 1, b'>')?;
                return Ok(TagTail { attributes: start..at, is_empty: true, end: at + 2 });
            }
            _ => at = attribute(text, at)?.1.end + 1,
        }
    }
}

/// The name and the still escaped value of each attribute in a [`TagTail`]'s `attributes`.
pub(super) fn attributes(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (name, value) = attribute(text.as_bytes(), skip_space(text.as_bytes(), at)).ok()?;
        at = value.end + 1;
        Some((&text[name], &text[value]))
    })
}

/// The first offset from `at` on at which text does not simply mean itself: markup, a reference or a carriage return.
#[inline(always)]
pub(super) fn find_special(text: &[u8], at: usize) -> Option<usize> {
    simd::find(text, at, *b"<&\r")
}

pub(super) fn is_namespace_declaration(name: &str) -> bool {
    name == "xmlns" || name.starts_with("xmlns:")
}

pub(super) fn local(name: &str) -> &str {
    name.rsplit_once(':').map_or(name, |(_, local)| local)
}

/// Empty if the name has none.
pub(super) fn prefix(name: &str) -> &str {
    name.rsplit_once(':').map_or("", |(prefix, _)| prefix)
}

/// An attribute of the first element with this local name, still escaped. The document is not checked.
pub(crate) fn attribute_of_first(document: &str, element: &str, wanted: &str) -> Option<String> {
    let mut at = 0;
    loop {
        at += memchr(b'<', &document.as_bytes()[at..])?;
        let (found, end) = markup(document.as_bytes(), at).ok()?;
        if let Markup::Start { name, tail } = found
            && local(&document[name]) == element
        {
            return attributes(&document[tail.attributes])
                .find(|(name, _)| *name == wanted)
                .map(|(_, value)| value.into());
        }
        at = end;
    }
}

#[inline]
pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b':' | b'-' | b'.' | 0x80..)
}

fn attribute(text: &[u8], at: usize) -> ScanResult<(Range<usize>, Range<usize>)> {
    let name = name_at(text, at)?;
    let equals = skip_space(text, name.end);
    expect(text, equals, b'=')?;
    let open = skip_space(text, equals + 1);
    let quote = byte_at(text, open)?;
    if !matches!(quote, b'"' | b'\'') {
        return Err(ScanError::invalid(open, "expected a quote before the attribute's value"));
    }
    // Stopping at `<` keeps an unclosed value from swallowing the elements after it.
    let close = open + 1 + memchr2(quote, b'<', &text[open + 1..]).ok_or(ScanError::Incomplete)?;
    expect(text, close, quote)?;
    Ok((name, open + 1..close))
}

fn name_at(text: &[u8], start: usize) -> ScanResult<Range<usize>> {
    let length = text[start..].iter().position(|&byte| !is_name_byte(byte)).ok_or(ScanError::Incomplete)?;
    if length == 0 || matches!(text[start], b'0'..=b'9' | b'-' | b'.') {
        return Err(ScanError::invalid(start, "expected an XML name"));
    }
    Ok(start..start + length)
}

fn expect(text: &[u8], at: usize, byte: u8) -> ScanResult<()> {
    if byte_at(text, at)? == byte {
        Ok(())
    } else {
        Err(ScanError::invalid(at, format!("expected `{}`", byte as char)))
    }
}

fn begins(text: &[u8], at: usize, word: &[u8]) -> ScanResult<bool> {
    let shared = word.len().min(text.len() - at);
    match text[at..at + shared].eq_ignore_ascii_case(&word[..shared]) {
        true if shared < word.len() => Err(ScanError::Incomplete),
        same => Ok(same),
    }
}

fn after(text: &[u8], at: usize, word: &[u8]) -> ScanResult<usize> {
    Ok(at + memmem::find(&text[at..], word).ok_or(ScanError::Incomplete)? + word.len())
}

/// Steps over a document type. Nothing that it declares is read or fetched.
fn after_doctype(text: &[u8], mut at: usize) -> ScanResult<usize> {
    let mut open = 1;
    while open > 0 {
        match byte_at(text, at)? {
            quote @ (b'"' | b'\'') => at += 1 + memchr(quote, &text[at + 1..]).ok_or(ScanError::Incomplete)?,
            b'<' if begins(text, at, b"<!--")? => at = after(text, at + 4, b"-->")? - 1,
            b'<' => open += 1,
            b'>' => open -= 1,
            _ => {}
        }
        at += 1;
    }
    Ok(at)
}
