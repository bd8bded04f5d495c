//! Walks a document from record to record, and checks what lies between them.

use std::io::{Chain, Cursor, Read};

use bydawn_core::format::Origin;
use bydawn_core::text::{Encoding, UTF_8};
use bydawn_core::{Error, Result};
use memchr::memchr;

use super::escaped_document::EscapedDocument;
use super::namespaces::{self, Namespaces};
use super::path::Path;
use super::record_end::EndFinder;
use super::token::{Markup, TagTail, attributes, local, markup};
use super::tree::{Tree, mismatch};
use crate::buffer::TextBuffer;
use crate::options::Options;
use crate::scan::ScanError;

/// An open element outside the records.
pub(super) struct Ancestor {
    pub name: String,
    pub attributes: String,
}

impl Ancestor {
    fn declares_prefix(&self) -> bool {
        namespaces::declarations(&self.attributes).next().is_some()
    }
}

/// Is told of the elements and text outside the records, in document order.
pub(super) trait Observer {
    /// The new element is the last of `open`.
    fn enter(&mut self, open: &[Ancestor]);
    /// The element that ends is the last of `open`.
    fn leave(&mut self, open: &[Ancestor]);
    /// Text or a CDATA section, as written.
    fn text(&mut self, _written: &str) {}
}

impl<T: Observer> Observer for Option<T> {
    fn enter(&mut self, open: &[Ancestor]) {
        self.iter_mut().for_each(|observer| observer.enter(open));
    }

    fn leave(&mut self, open: &[Ancestor]) {
        self.iter_mut().for_each(|observer| observer.leave(open));
    }

    fn text(&mut self, written: &str) {
        self.iter_mut().for_each(|observer| observer.text(written));
    }
}

impl<A: Observer, B: Observer> Observer for (&mut A, &mut B) {
    fn enter(&mut self, open: &[Ancestor]) {
        self.0.enter(open);
        self.1.enter(open);
    }

    fn leave(&mut self, open: &[Ancestor]) {
        self.0.leave(open);
        self.1.leave(open);
    }

    fn text(&mut self, written: &str) {
        self.0.text(written);
        self.1.text(written);
    }
}

pub(super) struct Walker<R> {
    /// The bytes that were read to find the declared encoding come first again.
    buffer: TextBuffer<Chain<Cursor<Vec<u8>>, R>>,
    records: Option<Path>,
    open: Vec<Ancestor>,
    /// The root element's local name, once it has been met.
    root: Option<String>,
    /// Whether an element that declares a prefix has begun or ended since the namespaces were last asked for.
    are_namespaces_touched: bool,
    /// Watches until a record is found.
    escaped: Option<EscapedDocument>,
    end_finder: EndFinder,
    tree: Tree,
}

impl<R: Read> Walker<R> {
    pub fn new(mut body: R, records: Option<Path>, options: &Options) -> Result<Self> {
        let mut head = Vec::new();
        body.by_ref().take(256).read_to_end(&mut head)?;
        let encoding = options.encoding.map_or_else(|| declared_encoding(&head), Ok)?;
        Ok(Self {
            buffer: TextBuffer::new(Cursor::new(head).chain(body), encoding, options.limits)?,
            records,
            open: Vec::new(),
            root: None,
            are_namespaces_touched: false,
            escaped: Some(EscapedDocument::default()),
            end_finder: EndFinder::new(),
            tree: Tree::default(),
        })
    }

    pub fn records(&self) -> Option<&Path> {
        self.records.as_ref()
    }

    /// The root element's local name, or nothing before it has been met.
    pub fn root(&self) -> &str {
        self.root.as_deref().unwrap_or_default()
    }

    /// The error for a document that has no records so far, because it holds another as its text.
    pub fn escaped_document(&self) -> Option<Error> {
        self.escaped.as_ref()?.error()
    }

    /// The text of the record that was taken last.
    pub fn record(&self) -> &str {
        self.buffer.taken()
    }

    /// The namespaces in scope, if they may have changed since the last call.
    pub fn namespaces_if_touched(&mut self, keeps_all: bool) -> Option<Namespaces> {
        let outward = self.open.iter().rev().map(|ancestor| ancestor.attributes.as_str());
        std::mem::take(&mut self.are_namespaces_touched).then(|| namespaces::in_scope(outward, keeps_all))
    }

    /// Takes the record that was reached, without checking what is inside it.
    pub fn take_record(&mut self, start_tag: TagTail) -> Result<Origin> {
        let depth = self.open.len();
        let limits = self.buffer.limits();
        let find_end = |text: &str| match start_tag.is_empty {
            true => Ok(start_tag.end),
            false => self.end_finder.find(text.as_bytes(), start_tag.end),
        };
        let position = self.buffer.take_record(find_end, |text| self.tree.parse(text, depth, limits))?;
        Ok(position.origin(depth))
    }

    /// Takes the record that was reached, and fails if it is not well-formed.
    pub fn take_checked_record(&mut self) -> Result<&str> {
        let depth = self.open.len();
        let limits = self.buffer.limits();
        let length = self.buffer.scan(|text, _| self.tree.parse(text, depth, limits))?;
        self.buffer.take(length)
    }

    /// Moves to the start of the next record, which the caller must then take, and gives the end of its start tag.
    /// Gives nothing at the proper end of the document.
    pub fn reach_record(&mut self, observer: &mut impl Observer) -> Result<Option<TagTail>> {
        loop {
            if self.open.is_empty() {
                match self.buffer.peek_past_space()? {
                    // Without a `records` path the document is only being surveyed for one.
                    None if self.root.is_some() && self.records.is_none() => return Ok(None),
                    None if self.root.is_some() => return self.escaped_document().map_or(Ok(None), Err),
                    None => return Err(Error::lasting("the document is empty: it has no XML element")),
                    Some(b'<') => {}
                    Some(_) => return Err(self.outside_root()),
                }
            }
            let (piece, length) = self.buffer.scan(|text, _| match memchr(b'<', text.as_bytes()) {
                Some(0) => markup(text.as_bytes(), 0).map(|(markup, end)| (Some(markup), end)),
                _ if text.is_empty() => Err(ScanError::Incomplete),
                end => Ok((None, end.unwrap_or(text.len()).min(text.floor_char_boundary(1024)))),
            })?;
            let text = self.buffer.rest();
            match piece {
                Some(Markup::Start { name, tail }) if self.root.is_none() || !self.open.is_empty() => {
                    let name = &text[name];
                    self.root.get_or_insert_with(|| local(name).to_owned());
                    if self.is_record(local(name)) {
                        self.escaped = None;
                        self.end_finder.set_name(name);
                        return Ok(Some(tail));
                    }
                    if self.open.len() >= self.buffer.limits().depth {
                        return Err(self.buffer.locate(0, self.buffer.limits().too_deep()));
                    }
                    let element = Ancestor { name: name.to_owned(), attributes: text[tail.attributes].to_owned() };
                    self.are_namespaces_touched |= element.declares_prefix();
                    self.open.push(element);
                    self.escaped.iter_mut().for_each(EscapedDocument::note_start_tag);
                    observer.enter(&self.open);
                    if tail.is_empty {
                        self.leave(observer);
                    }
                }
                Some(Markup::End { name }) => match self.open.last() {
                    Some(open) if open.name == text[name.clone()] => self.leave(observer),
                    Some(open) => return Err(self.buffer.fault(mismatch(&open.name, &text[name]))),
                    None => return Err(self.outside_root()),
                },
                None | Some(Markup::CData) if !self.open.is_empty() => {
                    self.escaped.iter_mut().for_each(|escaped| escaped.note_text(&text[..length]));
                    observer.text(&text[..length]);
                }
                Some(Markup::Doctype) if self.root.is_none() => {}
                Some(Markup::Ignored) => {}
                _ => return Err(self.outside_root()),
            }
            self.buffer.take(length)?;
        }
    }

    fn leave(&mut self, observer: &mut impl Observer) {
        observer.leave(&self.open);
        if let Some((escaped, element)) = self.escaped.as_mut().zip(self.open.last()) {
            escaped.note_end_tag(&element.name, self.records.as_ref());
        }
        self.are_namespaces_touched |= self.open.pop().is_some_and(|element| element.declares_prefix());
    }

    fn is_record(&self, name: &str) -> bool {
        let Some(Path { steps, is_anchored, .. }) = &self.records else { return false };
        let mut names = std::iter::once(name).chain(self.open.iter().rev().map(|open| local(&open.name)));
        steps.iter().rev().all(|step| names.next() == Some(&step.name)) && (!is_anchored || names.next().is_none())
    }

    fn outside_root(&self) -> Error {
        self.buffer.fault(match self.root {
            None => "this is not XML: expected an element",
            Some(_) if self.open.is_empty() => "there is more after the end of the root element",
            Some(_) => "a document type is declared inside an element",
        })
    }
}

/// The encoding that the XML declaration at the start of a document names, or else UTF-8.
fn declared_encoding(head: &[u8]) -> Result<&'static Encoding> {
    let head = String::from_utf8_lossy(head);
    let declaration = head.trim_start().strip_prefix("<?xml").unwrap_or_default();
    let Some((_, label)) = attributes(declaration).find(|(name, _)| *name == "encoding") else { return Ok(UTF_8) };
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    Encoding::for_label_no_replacement(label.as_bytes()).map(Encoding::output_encoding).ok_or_else(|| {
        Error::lasting(format!("the document declares the unknown encoding `{label}`"))
            .with_hint("Set `encoding` under [format]")
    })
}
