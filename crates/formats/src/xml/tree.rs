//! One element and all within it, parsed into a flat list.
//!
//! Records mostly repeat each other's tags, so each tag remembers which one came next. A right guess costs one
//! comparison in place of a scan and a look-up.

use std::collections::HashMap;
use std::ops::Range;

use bydawn_core::Result;
use bydawn_core::format::SourceText;

use super::token::{Markup, TagTail, find_special, is_name_byte, local, markup, tag_tail};
use crate::limits::Limits;
use crate::position::locate_in_record;
use crate::scan::{ScanError, ScanResult, byte_at, expect_end, skip_space};
use crate::simd::starts_with;

/// How many names are remembered from record to record. This keeps memory flat in a feed whose names never repeat.
const MOST_REMEMBERED: usize = 20_000;

/// A qualified name that has been seen.
pub(super) struct Tag {
    /// `</name>`
    closing: Box<str>,
    /// The tag that came after this one the last time.
    follower: u32,
}

impl Tag {
    #[inline]
    pub fn name(&self) -> &str {
        &self.closing[2..self.closing.len() - 1]
    }

    pub fn local(&self) -> &str {
        local(self.name())
    }
}

pub(super) struct Element {
    pub tag: u32,
    /// The outermost element is its own parent.
    pub parent: u32,
    /// The index after its last descendant.
    after: u32,
    attributes: Range<u32>,
    content: Range<u32>,
    /// Whether its content is text that means just what it says.
    is_plain: bool,
}

impl Element {
    /// Whether its value is its content as written. An attribute could make it nil.
    #[inline]
    pub fn is_just_text(&self) -> bool {
        self.is_plain && self.attributes.is_empty()
    }

    #[inline]
    pub fn attributes(&self) -> Range<usize> {
        self.attributes.start as usize..self.attributes.end as usize
    }

    #[inline]
    pub fn content(&self) -> Range<usize> {
        self.content.start as usize..self.content.end as usize
    }
}

#[derive(Default)]
pub(super) struct Tree {
    /// In document order.
    pub elements: Vec<Element>,
    pub tags: Vec<Tag>,
    by_name: HashMap<Box<str>, u32>,
    /// How often `tags` has been emptied. A tag's index means the same only within one generation.
    pub generation: u64,
    /// Whether some `<` in its text was not escaped.
    pub has_stray_bracket: bool,
}

impl Tree {
    /// Parses a text that must be one whole element.
    pub fn parse_record(&mut self, record: SourceText<'_>, limits: Limits) -> Result<()> {
        let depth = record.origin.map_or(0, |origin| origin.depth);
        let parsed = match record.text.as_bytes() {
            [b'<', ..] => self.parse(record.text, depth, limits),
            _ => Err(ScanError::invalid(0, "expected an element")),
        };
        parsed.and_then(|length| expect_end(record.text, length)).map_err(|error| locate_in_record(record, error))
    }

    /// Parses the element at the start of `text`, itself at `depth`, and gives its length.
    pub fn parse(&mut self, text: &str, depth: usize, limits: Limits) -> ScanResult<usize> {
        if self.tags.len() > MOST_REMEMBERED.min(limits.columns) {
            self.forget_tags();
        }
        let knew_tags = !self.tags.is_empty();
        let outcome = self.parse_element(text, depth, limits);
        if knew_tags && self.tags.len() > limits.columns {
            // The limit is on the names in one element, so those of earlier ones must not count.
            self.forget_tags();
            return self.parse_element(text, depth, limits);
        }
        outcome
    }

    fn parse_element(&mut self, text: &str, mut depth: usize, limits: Limits) -> ScanResult<usize> {
        self.elements.clear();
        self.has_stray_bracket = false;
        let bytes = text.as_bytes();
        let outer_depth = depth;
        let mut at = 0;
        // The index of the innermost open element.
        let mut open = 0;
        let mut last_tag = 0;
        loop {
            let started = match self.guess_start(bytes, at, last_tag) {
                Some(started) => Some(started),
                None => match markup(bytes, at) {
                    Ok((Markup::Start { name, tail }, _)) => {
                        let tag = self.learn(&text[name], last_tag);
                        if self.tags.len() > limits.columns {
                            return Err(ScanError::Invalid(at, limits.too_wide()));
                        }
                        Some((tag, tail))
                    }
                    _ if self.elements.is_empty() => return Err(ScanError::invalid(at, "expected an element")),
                    Ok((Markup::End { name }, end)) => {
                        let expected = self.tag_of(open as usize).name();
                        if *expected != text[name.clone()] {
                            return Err(ScanError::invalid(at, mismatch(expected, &text[name])));
                        }
                        open = self.close(open, at);
                        depth -= 1;
                        at = end;
                        None
                    }
                    Err(ScanError::Incomplete) => return Err(ScanError::Incomplete),
                    Err(fault) if bytes[at + 1] == b'/' => return Err(fault),
                    other => {
                        self.has_stray_bracket |= !matches!(other, Ok((Markup::CData | Markup::Ignored, _)));
                        self.elements[open as usize].is_plain = false;
                        at = other.map_or(at + 1, |(_, end)| end);
                        None
                    }
                },
            };
            if let Some((tag, tail)) = started {
                if depth >= limits.depth {
                    return Err(ScanError::Invalid(at, limits.too_deep()));
                }
                if self.elements.len() > limits.values() {
                    return Err(ScanError::Invalid(at, limits.too_many_values()));
                }
                let index = self.elements.len() as u32;
                let end = tail.end as u32;
                let attributes = tail.attributes.start as u32..tail.attributes.end as u32;
                let after = index + 1;
                self.elements.push(Element { tag, parent: open, after, attributes, content: end..end, is_plain: true });
                last_tag = tag;
                at = tail.end;
                if !tail.is_empty {
                    open = index;
                    depth += 1;
                }
            }
            // Text, and as many end tags as are written in the usual way.
            loop {
                if depth == outer_depth {
                    return Ok(at);
                }
                if depth < limits.depth {
                    at = self.push_plain_leaves(bytes, at, open, &mut last_tag, limits);
                }
                at = self.pass_text(bytes, at, open)?;
                if byte_at(bytes, at + 1)? != b'/' {
                    break;
                }
                let closing = self.tag_of(open as usize).closing.as_bytes();
                if !starts_with(&bytes[at..], closing) {
                    break;
                }
                let end = at + closing.len();
                open = self.close(open, at);
                depth -= 1;
                at = end;
            }
        }
    }

    #[inline]
    pub fn tag_of(&self, element: usize) -> &Tag {
        &self.tags[self.elements[element].tag as usize]
    }

    /// Whether one of `tags` has this name.
    pub fn knows(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    #[inline]
    pub fn has_children(&self, element: usize) -> bool {
        self.elements[element].after as usize > element + 1
    }

    #[inline]
    pub fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        let mut next = parent + 1;
        let end = self.elements[parent].after as usize;
        std::iter::from_fn(move || {
            (next < end).then(|| {
                let after = self.elements[next].after as usize;
                std::mem::replace(&mut next, after)
            })
        })
    }

    fn forget_tags(&mut self) {
        self.tags.clear();
        self.by_name.clear();
        self.generation += 1;
    }

    /// Adds children of the form `<name>text</name>` for as long as they come in the expected order, and gives the
    /// offset after them. This is only a short cut for the commonest case: the general steps give the same elements.
    #[inline]
    fn push_plain_leaves(
        &mut self,
        bytes: &[u8],
        mut at: usize,
        parent: u32,
        last_tag: &mut u32,
        limits: Limits,
    ) -> usize {
        let mut tag = self.tags[*last_tag as usize].follower;
        while self.elements.len() <= limits.values() {
            let expected = &self.tags[tag as usize];
            let closing = expected.closing.as_bytes();
            let open = if bytes.get(at) == Some(&b'<') { at } else { skip_space(bytes, at) };
            let Some([b'<', after_bracket @ ..]) = bytes.get(open..) else { break };
            if !starts_with(after_bracket, &closing[2..]) {
                break;
            }
            let start = open + closing.len() - 1;
            let Some(end) = find_special(bytes, start) else { break };
            if !starts_with(&bytes[end..], closing) {
                break;
            }
            let after = self.elements.len() as u32 + 1;
            let content = start as u32..end as u32;
            self.elements.push(Element { tag, parent, after, attributes: 0..0, content, is_plain: true });
            at = end + closing.len();
            *last_tag = tag;
            tag = expected.follower;
        }
        at
    }

    /// Reads the start tag at `at` if it is the one that followed `last_tag` before.
    #[inline]
    fn guess_start(&self, bytes: &[u8], at: usize, last_tag: u32) -> Option<(u32, TagTail)> {
        let guess = self.tags.get(last_tag as usize)?.follower;
        let closing = self.tags[guess as usize].closing.as_bytes();
        let name = &closing[2..closing.len() - 1];
        let end = at + 1 + name.len();
        if !starts_with(bytes.get(at + 1..)?, name) {
            return None;
        }
        match *bytes.get(end)? {
            b'>' => Some((guess, TagTail { attributes: end..end, is_empty: false, end: end + 1 })),
            byte if is_name_byte(byte) => None,
            _ => Some((guess, tag_tail(bytes, end).ok()?)),
        }
    }

    /// Gives the index of a tag, and remembers that it followed `last_tag`.
    fn learn(&mut self, name: &str, last_tag: u32) -> u32 {
        let tag = self.by_name.get(name).copied().unwrap_or_else(|| {
            let tag = self.tags.len() as u32;
            self.tags.push(Tag { closing: format!("</{name}>").into(), follower: tag });
            self.by_name.insert(name.into(), tag);
            tag
        });
        if !self.elements.is_empty() {
            self.tags[last_tag as usize].follower = tag;
        }
        tag
    }

    /// Gives the offset of the next `<`.
    #[inline]
    fn pass_text(&mut self, bytes: &[u8], mut at: usize, open: u32) -> ScanResult<usize> {
        while byte_at(bytes, at)? != b'<' {
            let Some(found) = find_special(bytes, at) else { return Err(ScanError::Incomplete) };
            at = found;
            if bytes[at] != b'<' {
                self.elements[open as usize].is_plain = false;
                at += 1;
            }
        }
        Ok(at)
    }

    /// Ends an element's content at `at`, and gives its parent.
    #[inline]
    fn close(&mut self, index: u32, at: usize) -> u32 {
        let after = self.elements.len() as u32;
        let element = &mut self.elements[index as usize];
        element.content.end = at as u32;
        element.after = after;
        element.is_plain &= after == index + 1;
        element.parent
    }
}

pub(super) fn mismatch(expected: &str, found: &str) -> String {
    format!("expected `</{}>`, found `</{}>`", bydawn_core::shorten(expected, 80), bydawn_core::shorten(found, 80))
}
