//! From an example's `record` to what a format would have read.

use bydawn_core::format::{Input, Raw, RawRecord, Shape, inputs_within};
use bydawn_core::settings::{Mistakes, suggestion};
use bydawn_formats::NamePattern;
use indexmap::IndexMap;

use super::written::{Child, Entry, Plain, Written};

type Record = IndexMap<String, Entry>;

pub(super) fn raw_record(record: &Record, inputs: &[Input], mistakes: &mut Mistakes) -> RawRecord {
    let mut raw = RawRecord::default();
    raw.reset(inputs.len());
    let mut read = Vec::new();
    for (input, Input { path, shape, .. }) in inputs.iter().enumerate().filter(|(_, input)| input.within.is_none()) {
        let children = match shape {
            Shape::Columns { .. } => fitting_columns(record, path, &mut read),
            Shape::Children { .. } => record.get(path).map(Entry::children),
            _ => {
                let value = record.get(path).and_then(|entry| mistakes.take(&["record", path], entry.value()));
                value.iter().for_each(|value| value.set(&mut raw, input));
                None
            }
        };
        if let Some(children) = children {
            mistakes
                .within(&["record", path], |mistakes| add_list(&mut raw, inputs, input, &children, record, mistakes));
        }
    }
    let own = inputs.iter().filter_map(|input| match input.within {
        None => Some(input.path.as_str()),
        Some(_) => of_record(&input.path),
    });
    read.extend(own);
    for path in record.keys().filter(|path| !read.contains(&path.as_str())) {
        mistakes.note(&["record", path], format!("no field reads this{}", suggestion(path, read.iter().copied())));
    }
    raw
}

/// The path in the record that a child's path leads up to, if it leads up.
fn of_record(path: &str) -> Option<&str> {
    path.strip_prefix("../").map(|rest| rest.trim_start_matches("../"))
}

/// A child for each of the record's values that is not empty and whose name fits. Notes those names as `read`.
fn fitting_columns<'a>(record: &'a Record, pattern: &str, read: &mut Vec<&'a str>) -> Option<Vec<Child>> {
    let pattern = NamePattern::parse(pattern).ok()?;
    let mut children = None;
    for (name, entry) in record {
        let (Some(parts), Entry::One(value)) = (pattern.parts_of(name), entry) else { continue };
        read.push(name);
        let part = |(placeholder, part): (&String, &str)| (format!("${placeholder}"), Plain::Text(part.into()));
        let values = pattern.placeholders().iter().zip(parts).map(part).chain([(".".into(), value.clone())]);
        let child = values.map(|(path, value)| (path, Written::One(value))).collect();
        children.get_or_insert_with(Vec::new).extend((!value.text().trim().is_empty()).then_some(child));
    }
    children
}

fn add_list(
    raw: &mut RawRecord,
    inputs: &[Input],
    list: usize,
    children: &[Child],
    record: &Record,
    mistakes: &mut Mistakes,
) {
    let within = inputs_within(inputs, list);
    let paths = || within.iter().map(|&input| inputs[input].path.as_str());
    raw.begin_list(list, within.len());
    for (place, child) in children.iter().enumerate() {
        let is_written_out = matches!(inputs[list].shape, Shape::Children { .. });
        for path in child.keys().filter(|path| is_written_out && !paths().any(|known| known == *path)) {
            mistakes.note(&[&place.to_string(), path], format!("no field reads this{}", suggestion(path, paths())));
        }
        for (&input, path) in within.iter().zip(paths()) {
            let inherited = || record.get(of_record(path)?)?.value().ok();
            match child.get(path).cloned().or_else(inherited) {
                Some(value) => value.set(raw, input),
                None => raw.set(input, Raw::Missing),
            }
        }
        raw.push_child(&within);
    }
    raw.end_list(&within, Raw::Text(""));
}
