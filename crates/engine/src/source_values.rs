//! A record's values under the names that the source gives them, for people who know the source and not the job.

use bydawn_core::format::{Raw, RawRecord};
use bydawn_core::mapper::Mapper;
use bydawn_core::{Column, Problem, Row};
use bydawn_ledger::{Finding, SourceColumn};

pub(crate) const LONGEST_VALUE: usize = 200;
/// An entry keeps about so many bytes of values, and besides them those that are at fault.
const MOST_BYTES: usize = 2000;

/// What the source sent, as people see it and as corrections compare it. `None` if the record lacks the value.
pub(crate) fn sent_text(raw: Raw<'_>) -> Option<&str> {
    match raw {
        Raw::Missing => None,
        Raw::Null => Some(""),
        Raw::Text(text) | Raw::Number(text) | Raw::Date(text) | Raw::Unreadable(text) => Some(text.trim()),
        Raw::List(list) => Some(list.packed()),
        Raw::Code(code) => Some(code.shown()),
        Raw::Boolean(value) => Some(if value { "true" } else { "false" }),
    }
}

/// All that the job reads or computes, each with its input if it is read.
pub(crate) struct SourceColumns(pub Vec<(SourceColumn, Option<usize>)>);

impl SourceColumns {
    /// The fields come first, and then the paths that only expressions read.
    pub fn of(mapper: &dyn Mapper) -> Self {
        let mut all = Vec::new();
        for (place, Column { name: field, .. }) in mapper.columns().iter().enumerate() {
            let input = mapper.direct_input(place);
            // A column's number or a placeholder tells people less than the field's name.
            let path = input.map(|input| &mapper.inputs()[input].path).filter(|path| !path.starts_with(['#', '$']));
            let name = path.unwrap_or(field).clone();
            all.push((SourceColumn { field: field.clone(), name, is_computed: input.is_none() }, input));
        }
        for (input, path) in mapper.inputs().iter().map(|input| &input.path).enumerate() {
            if all.iter().all(|(_, other)| *other != Some(input)) {
                let is_taken = all.iter().any(|(column, _)| column.field == *path);
                let field = if is_taken { format!("source.{path}") } else { path.clone() };
                all.push((SourceColumn { field, name: path.clone(), is_computed: false }, Some(input)));
            }
        }
        Self(all)
    }

    pub fn columns(self) -> Vec<SourceColumn> {
        self.0.into_iter().map(|(column, _)| column).collect()
    }

    /// Finds a column by the job's name for it, or else by the source's.
    pub fn find(&self, name: &str) -> Option<&(SourceColumn, Option<usize>)> {
        let by_field = self.0.iter().find(|(column, _)| column.field == name);
        by_field.or_else(|| self.0.iter().find(|(column, _)| column.name == name))
    }

    /// The values of an invalid record. There are none if they may stand in the wrong columns.
    pub fn values(&self, raw: &RawRecord, problems: &[Problem]) -> Vec<(String, String)> {
        if raw.fault.is_some() {
            return Vec::new();
        }
        let values = self.0.iter().filter_map(|(column, input)| Some((&*column.field, sent_text(raw.get((*input)?))?)));
        shown_values(values, problems)
    }
}

/// The values of these `fields` as an entry keeps them.
pub(crate) fn mapped_values<'a>(
    fields: impl Iterator<Item = &'a Column>,
    values: Row<'a>,
    problems: &[Problem],
) -> Vec<(String, String)> {
    shown_values(fields.zip(values).filter_map(|(field, cell)| Some((&*field.name, cell.value()?))), problems)
}

fn shown_values<'a>(values: impl Iterator<Item = (&'a str, &'a str)>, problems: &[Problem]) -> Vec<(String, String)> {
    let (mut shown, mut bytes) = (Vec::new(), 0);
    for (field, value) in values {
        let is_at_fault = problems.iter().any(|problem| problem.field.as_deref() == Some(field));
        if is_at_fault || (bytes < MOST_BYTES && !value.is_empty()) {
            let value = Finding::shown(value, LONGEST_VALUE);
            bytes += field.len() + value.len();
            shown.push((field.to_owned(), value));
        }
    }
    shown
}
