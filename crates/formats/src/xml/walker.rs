//! Walks a document from record to record, and checks what lies between them.

use std::io::{Cursor, Read};

use bydawn_core::{Error, Result};
use encoding_rs::{Encoding, UTF_8};
use memchr::memchr;

use super::path::Path;
use super::token::{Markup, attributes, local, markup};
use super::tree::{Tree, mismatch};
use super::view::View;
use crate::limits::Limits;
use crate::window::{Halt, Window};

/// An open element outside the records.
pub(super) struct Ancestor {
    pub name: String,
    pub attributes: String,
}

/// Is told of everything outside the records.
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

pub(super) struct Walker<R> {
    window: Window<std::io::Chain<Cursor<Vec<u8>>, R>>,
    pub records: Option<Path>,
    open: Vec<Ancestor>,
    /// The root element's local name, once it has been met.
    pub root: Option<String>,
    pub tree: Tree,
}

impl<R: Read> Walker<R> {
    pub fn new(
        mut body: R,
        records: Option<Path>,
        encoding: Option<&'static Encoding>,
        limits: Limits,
    ) -> Result<Self> {
        let mut head = Vec::new();
        body.by_ref().take(256).read_to_end(&mut head)?;
        let encoding = encoding.map_or_else(|| declared_encoding(&head), Ok)?;
        let window = Window::new(Cursor::new(head).chain(body), encoding, limits)?;
        Ok(Self { window, records, open: Vec::new(), root: None, tree: Tree::default() })
    }

    /// The record that `next_record` found last.
    pub fn view(&self) -> View<'_> {
        View { tree: &self.tree, text: self.window.taken(), ancestors: &self.open }
    }

    /// Returns false at the proper end of the document.
    pub fn next_record(&mut self, observer: &mut impl Observer) -> Result<bool> {
        loop {
            if self.open.is_empty() {
                match self.window.peek_past_space()? {
                    None if self.root.is_some() => return Ok(false),
                    None => return Err(Error::lasting("the document is empty: it has no XML element")),
                    Some(b'<') => {}
                    Some(_) => return Err(self.outside_root()),
                }
            }
            let (piece, length) = self.window.parse(|text, _| match memchr(b'<', text.as_bytes()) {
                Some(0) => markup(text.as_bytes(), 0).map(|(markup, end)| (Some(markup), end)),
                _ if text.is_empty() => Err(Halt::More),
                end => Ok((None, end.unwrap_or(text.len()).min(text.floor_char_boundary(1024)))),
            })?;
            let text = self.window.rest();
            match piece {
                Some(Markup::Start { name, tail }) if self.root.is_none() || !self.open.is_empty() => {
                    let name = &text[name];
                    self.root.get_or_insert_with(|| local(name).to_owned());
                    if self.is_record(local(name)) {
                        let (depth, limits) = (self.open.len(), self.window.limits);
                        let length = self.window.parse(|text, _| self.tree.parse(text, depth, limits))?;
                        return self.window.take(length).map(|_| true);
                    }
                    if self.open.len() >= self.window.limits.depth {
                        return Err(self.window.locate(0, self.window.limits.too_deep()));
                    }
                    self.open.push(Ancestor { name: name.to_owned(), attributes: text[tail.attributes].to_owned() });
                    observer.enter(&self.open);
                    if tail.is_empty {
                        self.leave(observer);
                    }
                }
                Some(Markup::End { name }) => match self.open.last() {
                    Some(open) if open.name == text[name.clone()] => self.leave(observer),
                    Some(open) => return Err(self.window.fault(mismatch(&open.name, &text[name]))),
                    None => return Err(self.outside_root()),
                },
                None | Some(Markup::CData) if !self.open.is_empty() => observer.text(&text[..length]),
                Some(Markup::Doctype) if self.root.is_none() => {}
                Some(Markup::Aside) => {}
                _ => return Err(self.outside_root()),
            }
            self.window.take(length)?;
        }
    }

    fn leave(&mut self, observer: &mut impl Observer) {
        observer.leave(&self.open);
        self.open.pop();
    }

    fn is_record(&self, name: &str) -> bool {
        let Some(Path { steps, is_anchored, .. }) = &self.records else { return false };
        let mut names = std::iter::once(name).chain(self.open.iter().rev().map(|open| local(&open.name)));
        steps.iter().rev().all(|step| names.next() == Some(&step.name)) && (!is_anchored || names.next().is_none())
    }

    fn outside_root(&self) -> Error {
        self.window.fault(match self.root {
            None => "this is not XML: expected an element",
            Some(_) if self.open.is_empty() => "there is more after the end of the root element",
            Some(_) => "a document type is declared inside an element",
        })
    }
}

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
