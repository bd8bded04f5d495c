//! A source record's values as its format found them, before the mapping has given them types.

use std::ops::Range;

use crate::{Cell, Problem, Row, RowBuf};

/// What a source record has at one input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Raw<'a> {
    Missing,
    /// JSON's `null`, XML's `xsi:nil`.
    Null,
    /// Text as written: unescaped, untrimmed and maybe empty.
    Text(&'a str),
    /// A value that the format itself calls a number, spelt as JSON spells them: `1.10`, `-2e3`.
    Number(&'a str),
    /// A spreadsheet's whole number whose format makes a code of it.
    Code(Code<'a>),
    Boolean(bool),
    /// A spreadsheet's date cell, as `2026-03-01` or `2026-03-01T08:30:00`. A field's `formats` do not apply to it.
    Date(&'a str),
    /// What an input of [`Shape::List`](crate::format::Shape::List) has in XML or JSON.
    List(RawList<'a>),
    /// Not one plain value (several matches, an object, a spreadsheet's error). The text says why.
    Unreadable(&'a str),
}

/// A number and the text that shows it, with a space between them: `42 P-00042`. One text keeps [`Raw`] small.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code<'a>(pub &'a str);

impl<'a> Code<'a> {
    pub fn number(self) -> &'a str {
        self.0.split_once(' ').map_or(self.0, |(number, _)| number)
    }

    pub fn shown(self) -> &'a str {
        self.0.split_once(' ').map_or(self.0, |(_, shown)| shown)
    }
}

/// Texts, numbers, booleans and nulls, each packed as a cell for its kind and a cell for its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawList<'a>(&'a str);

impl<'a> RawList<'a> {
    pub fn elements(self) -> impl Iterator<Item = Raw<'a>> + Clone {
        let mut cells = Row::from_packed(self.0).filter_map(Cell::value);
        std::iter::from_fn(move || {
            Some(match (cells.next()?, cells.next()?) {
                ("t", text) => Raw::Text(text),
                ("n", text) => Raw::Number(text),
                ("b", text) => Raw::Boolean(text == "true"),
                ("u", why) => Raw::Unreadable(why),
                _ => Raw::Null,
            })
        })
    }
}

/// A [`RawList`] being built. Clear and reuse it.
#[derive(Debug, Default)]
pub struct RawListBuf(RowBuf);

impl RawListBuf {
    pub fn push(&mut self, element: Raw<'_>) {
        let (kind, text) = match element {
            Raw::Text(text) | Raw::Date(text) => ("t", text),
            Raw::Code(code) => ("t", code.shown()),
            Raw::Number(text) => ("n", text),
            Raw::Boolean(value) => ("b", if value { "true" } else { "false" }),
            Raw::Unreadable(why) => ("u", why),
            Raw::List(_) => ("u", "a list is here, not a value"),
            Raw::Missing | Raw::Null => ("", ""),
        };
        self.0.push(Cell::Value(kind));
        self.0.push(Cell::Value(text));
    }

    pub fn list(&self) -> RawList<'_> {
        RawList(self.0.row().packed())
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

#[derive(Clone, Copy, Debug, Default)]
enum Tag {
    #[default]
    Missing,
    Null,
    Text,
    Number,
    Code,
    False,
    True,
    Date,
    List,
    Unreadable,
}

/// A value's kind, and where its text starts and ends in the record's.
type Slot = (Tag, usize, usize);

#[inline]
fn value_of(text: &str, (tag, start, end): Slot) -> Raw<'_> {
    let text = &text[start..end];
    match tag {
        Tag::Missing => Raw::Missing,
        Tag::Null => Raw::Null,
        Tag::Text => Raw::Text(text),
        Tag::Number => Raw::Number(text),
        Tag::Code => Raw::Code(Code(text)),
        Tag::False => Raw::Boolean(false),
        Tag::True => Raw::Boolean(true),
        Tag::Date => Raw::Date(text),
        Tag::List => Raw::List(RawList(text)),
        Tag::Unreadable => Raw::Unreadable(text),
    }
}

/// One child's values: one for each of the [inputs within](crate::format::inputs_within) its list.
#[derive(Clone, Copy)]
pub struct RawChild<'a> {
    text: &'a str,
    cells: &'a [Slot],
}

impl<'a> RawChild<'a> {
    #[inline]
    pub fn get(self, place: usize) -> Raw<'a> {
        value_of(self.text, self.cells[place])
    }
}

/// Where one list's children are in [`RawRecord::child_cells`].
#[derive(Clone, Copy, Debug)]
struct ListSpan {
    input: usize,
    start: usize,
    /// How many cells each child has.
    width: usize,
    count: usize,
}

/// One source record: a [`Raw`] value per input. It is reused from record to record.
///
/// The input of a list of children is missing if the record shows no sign of the list, unreadable if the list is, and
/// otherwise an empty text. An input within a list is missing only if every child lacks it.
#[derive(Clone, Debug, Default)]
pub struct RawRecord {
    text: String,
    /// Where in `text` the document that `set_span` points into begins.
    base: usize,
    cells: Vec<Slot>,
    child_cells: Vec<Slot>,
    lists: Vec<ListSpan>,
    /// The line (or sheet row) on which it starts, in formats whose records people find by line.
    pub line: Option<u64>,
    /// Set when the record as a whole could not be read. Its values are then only a best effort, for naming it.
    pub fault: Option<Problem>,
}

impl RawRecord {
    /// Starts a record whose `inputs` values are all missing.
    pub fn reset(&mut self, inputs: usize) {
        self.text.clear();
        self.cells.clear();
        self.cells.resize(inputs, Default::default());
        self.base = 0;
        self.child_cells.clear();
        self.lists.clear();
        self.line = None;
        self.fault = None;
    }

    /// Starts from a copy of the record's text, so that [`set_span`](Self::set_span) can point into it.
    pub fn reset_with(&mut self, inputs: usize, text: &str) {
        self.reset(inputs);
        self.text.push_str(text);
    }

    /// Copies a further text, into which [`set_span`](Self::set_span) points from now on.
    #[inline]
    pub fn add_text(&mut self, text: &str) {
        self.base = self.text.len();
        self.text.push_str(text);
    }

    /// Sets an input to the [`Raw::Text`] that lies at `span` of the text given to `reset_with` or `add_text`.
    #[inline]
    pub fn set_span(&mut self, input: usize, span: Range<usize>) {
        self.cells[input] = (Tag::Text, self.base + span.start, self.base + span.end);
    }

    #[inline]
    pub fn set(&mut self, input: usize, value: Raw<'_>) {
        let (tag, text) = match value {
            Raw::Missing => (Tag::Missing, ""),
            Raw::Null => (Tag::Null, ""),
            Raw::Text(text) => (Tag::Text, text),
            Raw::Number(text) => (Tag::Number, text),
            Raw::Code(Code(text)) => (Tag::Code, text),
            Raw::Boolean(false) => (Tag::False, ""),
            Raw::Boolean(true) => (Tag::True, ""),
            Raw::Date(text) => (Tag::Date, text),
            Raw::List(RawList(text)) => (Tag::List, text),
            Raw::Unreadable(text) => (Tag::Unreadable, text),
        };
        let start = self.text.len();
        self.text.push_str(text);
        self.cells[input] = (tag, start, self.text.len());
    }

    #[inline]
    pub fn get(&self, input: usize) -> Raw<'_> {
        value_of(&self.text, self.cells[input])
    }

    #[inline]
    pub fn is_missing(&self, input: usize) -> bool {
        matches!(self.cells[input].0, Tag::Missing)
    }

    /// Gives an input the value of another.
    #[inline]
    pub fn copy(&mut self, from: usize, to: usize) {
        self.cells[to] = self.cells[from];
    }

    /// Starts a list's children, each of which has `width` values. Another list must not start before its end.
    pub fn begin_list(&mut self, input: usize, width: usize) {
        self.lists.push(ListSpan { input, start: self.child_cells.len(), width, count: 0 });
    }

    /// Adds a child with the values that the inputs `within` its list have now. Returns the number of children.
    #[inline]
    pub fn push_child(&mut self, within: &[usize]) -> usize {
        let Some(list) = self.lists.last_mut() else { return 0 };
        self.child_cells.extend(within.iter().map(|&input| self.cells[input]));
        list.count += 1;
        list.count
    }

    /// Ends the list that was begun last, and gives its own input a value.
    pub fn end_list(&mut self, within: &[usize], found: Raw<'_>) {
        let Some(&ListSpan { input, start, width, .. }) = self.lists.last() else { return };
        for (place, &input) in within.iter().enumerate() {
            let mut values = self.child_cells[start..].iter().skip(place).step_by(width);
            if let Some(&value) = values.find(|value| !matches!(value.0, Tag::Missing)) {
                self.cells[input] = value;
            }
        }
        self.set(input, found);
    }

    /// Takes back the list that was begun last, since the record does not say whether it has such children.
    pub fn drop_list(&mut self) {
        self.lists.pop();
    }

    /// Gives one child of a list another value for `input`, which has this `place` among the inputs within the list.
    pub fn set_in_child(&mut self, list: usize, child: usize, (input, place): (usize, usize), value: Raw<'_>) {
        let Some(&ListSpan { start, width, .. }) = self.lists.iter().find(|it| it.input == list) else { return };
        self.set(input, value);
        self.child_cells[start + child * width + place] = self.cells[input];
    }

    /// A list's children in the source's order, or `None` if the record says nothing of them.
    pub fn children(&self, input: usize) -> Option<impl ExactSizeIterator<Item = RawChild<'_>>> {
        let ListSpan { start, width, count, .. } = *self.lists.iter().find(|list| list.input == input)?;
        let cells = &self.child_cells[start..];
        Some((0..count).map(move |n| RawChild { text: &self.text, cells: &cells[n * width..][..width] }))
    }
}
