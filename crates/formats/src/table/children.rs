//! Children in a table's row: the columns whose names fit a pattern, or one cell that the mapping splits.

use std::borrow::Cow;

use bydawn_core::Result;
use bydawn_core::format::{Input, Parser, Raw, RawRecord, Shape, SourceText, inputs_within};
use bydawn_core::settings::Mistakes;

use super::header::Header;
use super::names::is_blank;
use crate::input_path::{setting_of, split_ups};
use crate::pattern::NamePattern;

/// The job's inputs as a header must have them. A child's `../sku` becomes the row's own `sku`, so the inputs that are
/// still within a list have no column of their own.
pub(crate) fn column_inputs(inputs: &[Input]) -> Vec<Input> {
    let of_row = |input: &Input| match split_ups(&input.path) {
        (1, column) if input.within.is_some() => Input { path: column.into(), within: None, ..input.clone() },
        _ => input.clone(),
    };
    inputs.iter().map(of_row).collect()
}

/// Notes the inputs that ask a table for more structure than it has.
pub(crate) fn check_inputs(inputs: &[Input], mistakes: &mut Mistakes) {
    for (index, input) in inputs.iter().enumerate() {
        let (ups, rest) = split_ups(&input.path);
        let is_in_pattern = input.within.is_some_and(|list| matches!(inputs[list].shape, Shape::Columns { .. }));
        let is_cell_or_part = rest.trim() == "." || (is_in_pattern && rest.trim().starts_with('$'));
        let objection = match input.shape {
            Shape::Columns { .. } => {
                NamePattern::of_list(inputs, index, mistakes);
                continue;
            }
            Shape::Children { .. } if !input.is_split => {
                "a table's cell is one text: set `split`, or use `columns` or `rows = true` in place of `from`".into()
            }
            Shape::List if !input.is_split => {
                "a table's cell is one text: set `split` to what stands between its elements".into()
            }
            _ if ups > usize::from(input.within.is_some()) => {
                "a table has nothing around its rows to lead up to".into()
            }
            _ if input.within.is_some() && ups == 0 && !is_cell_or_part => {
                format!("a child in a table is one cell, which is `.`; the row's column is `../{rest}`")
            }
            _ => continue,
        };
        mistakes.note(&setting_of(input), objection);
    }
}

/// A cell that may be a child.
struct Candidate {
    /// Where the row's parser puts it.
    cell: usize,
    /// The inputs such as `$currency`, each with its part of the column's name.
    parts: Vec<(usize, String)>,
    /// That name, if a pattern chose the column.
    name: Option<String>,
    has_had_value: bool,
}

struct List {
    input: usize,
    most: usize,
    within: Vec<usize>,
    /// The inputs that read the cell itself.
    itself: Vec<usize>,
    candidates: Vec<Candidate>,
}

/// Adds the children to what the parser of a row has read.
pub(crate) struct WithChildren {
    row: Box<dyn Parser>,
    lists: Vec<List>,
}

impl WithChildren {
    /// `parser` makes the row's parser from `header`, which first gains the columns that patterns take.
    pub fn wrap(
        inputs: &[Input],
        mut header: Header,
        parser: impl FnOnce(Header) -> Box<dyn Parser>,
    ) -> Box<dyn Parser> {
        let mut lists = Vec::new();
        for (input, settings) in inputs.iter().enumerate() {
            let Some(most) = settings.shape.most_children() else { continue };
            let candidates = match settings.shape {
                Shape::Columns { .. } => fitting_columns(inputs, input, &mut header),
                _ => vec![Candidate { cell: input, parts: Vec::new(), name: None, has_had_value: false }],
            };
            let within = inputs_within(inputs, input);
            let itself = within.iter().copied().filter(|&input| inputs[input].path.trim() == ".").collect();
            lists.push(List { input, most, within, itself, candidates });
        }
        if lists.is_empty() { parser(header) } else { Box::new(Self { row: parser(header), lists }) }
    }
}

fn fitting_columns(inputs: &[Input], list: usize, header: &mut Header) -> Vec<Candidate> {
    let Some((pattern, parts)) = NamePattern::of_list(inputs, list, &mut Mistakes::default()) else {
        return Vec::new();
    };
    let candidate = |column: usize| {
        let found = pattern.parts_of(&header.names()[column])?;
        let parts = parts.iter().map(|&(input, part)| (input, found[part].to_owned())).collect();
        Some((column, parts, Some(header.names()[column].clone())))
    };
    let fitting: Vec<_> = (0..header.width()).filter_map(candidate).collect();
    fitting
        .into_iter()
        .map(|(column, parts, name)| Candidate { cell: header.read_also(column), parts, name, has_had_value: false })
        .collect()
}

impl List {
    fn read(&mut self, record: &mut RawRecord) {
        if self.candidates.iter().all(|candidate| record.is_missing(candidate.cell)) {
            return;
        }
        record.begin_list(self.input, self.within.len());
        for Candidate { cell, parts, has_had_value, .. } in &mut self.candidates {
            match record.get(*cell) {
                Raw::Missing | Raw::Null => continue,
                Raw::Text(text) if is_blank(text) => continue,
                _ => *has_had_value = true,
            }
            self.itself.iter().for_each(|&input| record.copy(*cell, input));
            parts.iter().for_each(|(input, part)| record.set(*input, Raw::Text(part)));
            if record.push_child(&self.within) > self.most {
                break;
            }
        }
        record.end_list(&self.within, Raw::Text(""));
    }
}

impl Parser for WithChildren {
    fn parse(&mut self, record: SourceText<'_>, out: &mut RawRecord) -> Result<()> {
        self.row.parse(record, out)?;
        self.lists.iter_mut().for_each(|list| list.read(out));
        Ok(())
    }

    fn original<'a>(&mut self, record: SourceText<'a>) -> Cow<'a, str> {
        self.row.original(record)
    }

    fn paths(&mut self, record: SourceText<'_>, each: &mut dyn FnMut(&str)) {
        self.row.paths(record, each);
    }

    fn child_columns(&self, each: &mut dyn FnMut(usize, &str, bool)) {
        for list in &self.lists {
            let named = list.candidates.iter().filter_map(|it| Some((it.name.as_ref()?, it.has_had_value)));
            named.for_each(|(name, has_had_value)| each(list.input, name, has_had_value));
        }
    }
}
