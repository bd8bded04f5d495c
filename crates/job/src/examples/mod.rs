//! Example records with the results that they must give, kept beside a job in `JOB.examples.toml`.

mod record;
mod written;

use std::path::Path;

use bydawn_core::children::{ChildList, Children};
use bydawn_core::mapper::{Mapped, Mapper};
use bydawn_core::settings::{Mistake, Mistakes};
use bydawn_core::{Cell, Column, Error, Result, Row};
use indexmap::IndexMap;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;

use self::record::raw_record;
use self::written::{Child, Entry, Written};
use crate::document::{Document, read_text};
use crate::environment::Environment;
use crate::item::find_field;
use crate::validate::Validator;

#[derive(Deserialize, JsonSchema)]
struct Examples {
    #[schemars(length(min = 1))]
    example: Vec<Example>,
}

#[derive(Deserialize, JsonSchema)]
struct Example {
    name: String,
    /// By column or path, as the fields' `from` spells them.
    record: IndexMap<String, Entry>,
    night: Option<String>,
    #[serde(default)]
    expect: IndexMap<String, Entry>,
    #[serde(default)]
    null: Vec<String>,
    #[serde(default)]
    invalid: Vec<String>,
    #[serde(default)]
    skipped: bool,
    #[serde(default)]
    removed: bool,
}

/// Maps each example of a file, and returns their number. The error lists every result that is not as expected.
pub fn run_examples(path: &Path, mapper: &dyn Mapper, today: Date) -> Result<usize> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut document = Document::parse(&read_text(path)?, &Environment::default(), folder);
    let mut validator = Validator::new(&[], &document.with_variables);
    validator.check(&mut document.root, &crate::sections::schema_of::<Examples>());
    let examples = Examples::deserialize(&document.root).map_or_else(|_| Vec::new(), |file| file.example);
    let mut found = validator.mistakes;
    if found.is_empty() {
        for (position, example) in examples.iter().enumerate() {
            let mut mistakes = Mistakes::default();
            mistakes.within(&["example", &position.to_string()], |mistakes| example.run(mapper, today, mistakes));
            let named = |it: &Mistake| Mistake { message: format!("{} ({})", it.message, example.name), ..it.clone() };
            found.extend(mistakes.found().iter().map(named));
        }
    }
    document.report(path, found.iter()).map_or(Ok(examples.len()), |report| Err(Error::usage(report)))
}

impl Example {
    fn run(&self, mapper: &dyn Mapper, today: Date, mistakes: &mut Mistakes) {
        let night = self.night.as_ref().and_then(|night| mistakes.take(&["night"], night.parse::<Date>()));
        let mut mapped = Mapped::default();
        mapper.map(&raw_record(&self.record, mapper.inputs(), mistakes), night.unwrap_or(today), &mut mapped);
        if mapped.filtered != self.skipped {
            let verb = if mapped.filtered { "leaves out" } else { "keeps" };
            return mistakes.note(&["skipped"], format!("the filter {verb} this record"));
        }
        let problems = if mapped.filtered { &[][..] } else { &mapped.problems };
        let blamed: Vec<_> = problems.iter().map(|it| it.field.as_deref().unwrap_or(&it.code)).collect();
        for (field, problem) in blamed.iter().zip(problems) {
            if !self.invalid.iter().any(|name| name == field) {
                mistakes.note(&["record"], format!("`{field}` is invalid: {}", problem.message));
            }
        }
        for name in self.invalid.iter().filter(|name| !blamed.contains(&name.as_str())) {
            mistakes.note(&["invalid"], format!("`{name}` is not invalid"));
        }
        if mapped.removed != self.removed {
            let verb = if mapped.removed { "holds" } else { "does not hold" };
            mistakes.note(&["removed"], format!("`remove_if` {verb} for this record"));
        }
        self.check_values(mapper, &mapped, mistakes);
    }

    fn check_values(&self, mapper: &dyn Mapper, mapped: &Mapped, mistakes: &mut Mistakes) {
        let (columns, row) = (mapper.columns(), mapped.row.row());
        let list = |name: &str| mapper.children().iter().zip(mapped.children.row()).find(|(list, _)| list.name == name);
        for (name, entry) in &self.expect {
            mistakes.within(&["expect", name], |mistakes| match list(name) {
                Some((list, found)) => check_children(list, found, &entry.children(), mistakes),
                None => {
                    if let Some(wanted) = mistakes.take(&[], entry.value()) {
                        check_value(columns, &row, name, Some(&wanted), mistakes);
                    }
                }
            });
        }
        for name in &self.null {
            let of_child = name.split_once('.').and_then(|(name, field)| Some((list(name)?, field)));
            mistakes.within(&["null", name], |mistakes| match of_child {
                Some(((list, found), field)) => Children::new(found.value().unwrap_or_default())
                    .for_each(|child| check_value(&list.columns, &child.row, field, None, mistakes)),
                None => check_value(columns, &row, name, None, mistakes),
            });
        }
    }
}

fn check_children(list: &ChildList, found: Cell<'_>, wanted: &[Child], mistakes: &mut Mistakes) {
    let children = Children::new(found.value().unwrap_or_default());
    let count = children.clone().count();
    if count != wanted.len() {
        return mistakes.note(&[], format!("expected {} children, found {count}", wanted.len()));
    }
    for (place, (child, wanted)) in children.zip(wanted).enumerate() {
        for (name, wanted) in wanted {
            let check = |mistakes: &mut Mistakes| check_value(&list.columns, &child.row, name, Some(wanted), mistakes);
            mistakes.within(&[&place.to_string(), name], check);
        }
    }
}

/// `wanted` is `None` for a null.
fn check_value(columns: &[Column], row: &Row<'_>, name: &str, wanted: Option<&Written>, mistakes: &mut Mistakes) {
    let Some(place) = find_field(columns, name, &[], mistakes) else { return };
    let column = &columns[place];
    let wanted = wanted.map(|wanted| wanted.text(column));
    let found = match (row.clone().nth(place).unwrap_or(Cell::Null), &wanted) {
        (Cell::Null, None) => return,
        (Cell::Value(value), Some(wanted)) if column.whole_kind().same(value, wanted) => return,
        (Cell::Value(value), _) => format!("{value:?}"),
        (Cell::Null, _) => "null".to_owned(),
        (Cell::Keep, _) => "the target's value kept".to_owned(),
    };
    let wanted = wanted.map_or("null".to_owned(), |wanted| format!("{wanted:?}"));
    mistakes.note(&[], format!("expected {wanted}, found {found}"));
}
