//! JSON bodies, written and read without ever passing a number through a float.

use std::borrow::Cow;

use bydawn_core::{Cell, Column, Error, Kind, Result, RowBuf};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::spelling::canonical;

/// A JSON object being written.
pub struct Body(Vec<u8>);

impl Body {
    pub fn new() -> Self {
        Self(vec![b'{'])
    }

    fn text(&mut self, text: &str) {
        // Writing to memory cannot fail.
        let _ = serde_json::to_writer(&mut self.0, text);
    }

    fn name(&mut self, name: &str) {
        if self.0.len() > 1 {
            self.0.push(b',');
        }
        self.text(name);
        self.0.push(b':');
    }

    /// Adds a cell as a value of `kind`. One that keeps the target's value is left out.
    pub fn cell(&mut self, name: &str, kind: Kind, cell: Cell<'_>) {
        if cell == Cell::Keep {
            return;
        }
        self.name(name);
        let Cell::Value(value) = cell else { return self.0.extend(b"null") };
        match (kind, canonical(kind, value)) {
            (Kind::Integer | Kind::Decimal | Kind::Boolean | Kind::Json, Some(bare)) => self.0.extend(bare.as_bytes()),
            (_, spelt) => self.text(spelt.as_deref().unwrap_or(value)),
        }
    }

    /// Adds `{"member": "value"}`, the way in which one record points to another.
    pub fn pointer(&mut self, name: &str, member: &str, value: &str) {
        let mut pointer = Self::new();
        pointer.cell(member, Kind::Text, Cell::Value(value));
        self.nest(name, &pointer.finish());
    }

    /// Adds JSON that is already written.
    pub fn nest(&mut self, name: &str, json: &[u8]) {
        self.name(name);
        self.0.extend(json);
    }

    pub fn is_empty(&self) -> bool {
        self.0.len() == 1
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.0.push(b'}');
        self.0
    }
}

/// A record in a reply.
#[derive(Deserialize)]
pub struct Record<'a>(#[serde(borrow)] IndexMap<String, &'a RawValue>);

impl<'a> Record<'a> {
    fn member(&self, name: &str) -> Option<&'a RawValue> {
        let in_any_case = || self.0.iter().find(|(other, _)| other.eq_ignore_ascii_case(name)).map(|(_, value)| value);
        self.0.get(name).or_else(in_any_case).copied().filter(|value| value.get() != "null")
    }

    /// A member as it is spelt, without a string's quotes. `None` if it is null or left out.
    pub fn text(&self, name: &str) -> Option<String> {
        let json = self.member(name)?.get();
        Some(serde_json::from_str(json).unwrap_or_else(|_| json.to_owned()))
    }

    /// A member as a value of this column: JSON or a list as it is spelt, and any other as its [`text`](Self::text).
    pub fn value(&self, column: &Column) -> Option<String> {
        if column.whole_kind() == Kind::Json {
            self.json(&column.name).map(str::to_owned)
        } else {
            self.text(&column.name)
        }
    }

    /// A member's JSON. `None` if it is null or left out.
    pub fn json(&self, name: &str) -> Option<&'a str> {
        self.member(name).map(RawValue::get)
    }

    /// Whether it has a member of this name, even a null.
    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The record that a member holds.
    pub fn linked(&self, link: &str) -> Option<Self> {
        serde_json::from_str(self.member(link)?.get()).ok()
    }

    /// A member of the record that `link` holds.
    pub fn linked_text(&self, link: &str, name: &str) -> Option<String> {
        self.linked(link)?.text(name)
    }
}

/// Values in the canonical spelling of their kinds where they can be, and else as they are.
pub fn row(values: impl IntoIterator<Item = (Kind, Option<String>)>) -> RowBuf {
    let mut row = RowBuf::default();
    for (kind, value) in values {
        match value {
            Some(text) => row.push(Cell::Value(&canonical(kind, &text).unwrap_or(Cow::Borrowed(&text)))),
            None => row.push(Cell::Null),
        }
    }
    row
}

/// Reads a successful reply. One of another shape, such as a maintenance page, is a fault that may pass.
pub fn parse<'a, T: Deserialize<'a>>(body: &'a [u8], expected: &str) -> Result<T> {
    // The parser's own message may quote a value.
    serde_json::from_slice(body).map_err(|_| Error::passing(format!("the reply is not {expected}")))
}
