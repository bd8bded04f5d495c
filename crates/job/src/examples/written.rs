//! The values that an example gives and expects.

use bydawn_core::format::{Raw, RawListBuf, RawRecord};
use bydawn_core::{Column, list};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

/// One value. A float is not accepted, since it may have lost digits.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum Plain {
    Text(String),
    Integer(i64),
    Boolean(bool),
}

impl Plain {
    pub fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Integer(number) => number.to_string(),
            Self::Boolean(flag) => flag.to_string(),
        }
    }

    fn with_raw(&self, take: impl FnOnce(Raw<'_>)) {
        match self {
            Self::Text(text) => take(Raw::Text(text)),
            Self::Integer(_) => take(Raw::Number(&self.text())),
            Self::Boolean(flag) => take(Raw::Boolean(*flag)),
        }
    }
}

/// A field's value.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum Written {
    One(Plain),
    List(Vec<Plain>),
}

impl Written {
    pub fn set(&self, raw: &mut RawRecord, input: usize) {
        match self {
            Self::One(value) => value.with_raw(|value| raw.set(input, value)),
            Self::List(values) => {
                let mut list = RawListBuf::default();
                values.iter().for_each(|value| value.with_raw(|value| list.push(value)));
                raw.set(input, Raw::List(list.list()));
            }
        }
    }

    /// As a mapped value of the column would be spelt.
    pub fn text(&self, column: &Column) -> String {
        match self {
            Self::One(value) => value.text(),
            Self::List(values) => list::of(column.kind, values.iter().map(Plain::text)),
        }
    }
}

pub(super) type Child = IndexMap<String, Written>;

/// A field's value, or a list's children.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum Entry {
    One(Plain),
    Several(Vec<Element>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum Element {
    Plain(Plain),
    Child(Child),
}

impl Entry {
    /// Fails if it has children.
    pub fn value(&self) -> Result<Written, &'static str> {
        let plain = |element: &Element| match element {
            Element::Plain(value) => Ok(value.clone()),
            Element::Child(_) => Err("expected plain values: this is no list of children"),
        };
        match self {
            Self::One(value) => Ok(Written::One(value.clone())),
            Self::Several(elements) => elements.iter().map(plain).collect::<Result<_, _>>().map(Written::List),
        }
    }

    /// A plain value stands for a child that is nothing but that value.
    pub fn children(&self) -> Vec<Child> {
        let itself = |value: &Plain| Child::from([(".".into(), Written::One(value.clone()))]);
        let child = |element: &Element| match element {
            Element::Plain(value) => itself(value),
            Element::Child(child) => child.clone(),
        };
        match self {
            Self::One(value) => vec![itself(value)],
            Self::Several(elements) => elements.iter().map(child).collect(),
        }
    }
}
