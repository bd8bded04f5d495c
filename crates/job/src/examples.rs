//! Example records with the results that they must give, kept beside a job in `JOB.examples.toml`.

use std::path::Path;

use bydawn_core::format::{Raw, RawRecord};
use bydawn_core::mapper::{Mapped, Mapper};
use bydawn_core::settings::{Mistake, Mistakes, suggestion};
use bydawn_core::{Cell, Error, Result};
use indexmap::IndexMap;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::document::Document;
use crate::environment::Environment;
use crate::file::read_text;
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
    record: IndexMap<String, Written>,
    night: Option<String>,
    #[serde(default)]
    expect: IndexMap<String, Written>,
    #[serde(default)]
    null: Vec<String>,
    #[serde(default)]
    invalid: Vec<String>,
    #[serde(default)]
    skipped: bool,
}

/// A value in an example. A float is not accepted, since it may have lost digits.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Written {
    Text(String),
    Integer(i64),
    Boolean(bool),
}

impl Written {
    fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Integer(number) => number.to_string(),
            Self::Boolean(flag) => flag.to_string(),
        }
    }
}

/// Maps each example of a file, and returns their number. The error lists every result that is not as expected.
pub fn run_examples(path: &Path, mapper: &dyn Mapper, today: Date) -> Result<usize> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut document = Document::parse(&read_text(path)?, &Environment::default(), folder);
    let mut validator = Validator { unfilled: &[], path: Vec::new(), mistakes: Vec::new() };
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
    fn raw_record(&self, mapper: &dyn Mapper, mistakes: &mut Mistakes) -> RawRecord {
        let paths = || mapper.inputs().iter().map(|input| input.path.as_str());
        let mut raw = RawRecord::default();
        raw.reset(mapper.inputs().len());
        for (path, value) in &self.record {
            if !paths().any(|known| known == path) {
                mistakes.note(&["record", path], format!("no field reads this{}", suggestion(path, paths())));
            }
            for (input, _) in paths().enumerate().filter(|(_, known)| known == path) {
                match value {
                    Written::Text(text) => raw.set(input, Raw::Text(text)),
                    Written::Integer(_) => raw.set(input, Raw::Number(&value.text())),
                    Written::Boolean(flag) => raw.set(input, Raw::Boolean(*flag)),
                }
            }
        }
        raw
    }

    fn run(&self, mapper: &dyn Mapper, today: Date, mistakes: &mut Mistakes) {
        let night = self.night.as_ref().and_then(|night| mistakes.take(&["night"], night.parse::<Date>()));
        let mut mapped = Mapped::default();
        mapper.map(&self.raw_record(mapper, mistakes), night.unwrap_or(today), &mut mapped);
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
        let cells: Vec<_> = mapped.row.row().collect();
        let values = self.expect.iter().map(|(name, value)| ("expect", name, Some(value.text())));
        for (key, name, wanted) in values.chain(self.null.iter().map(|name| ("null", name, None))) {
            let Some(column) = find_field(mapper.columns(), name, &[key, name], mistakes) else { continue };
            let found = match (cells[column], &wanted) {
                (Cell::Null, None) => continue,
                (Cell::Value(value), Some(wanted)) if mapper.columns()[column].kind.same(value, wanted) => continue,
                (Cell::Value(value), _) => format!("{value:?}"),
                (Cell::Null, _) => "null".to_owned(),
                (Cell::Keep, _) => "the target's value kept".to_owned(),
            };
            let wanted = wanted.map_or("null".to_owned(), |wanted| format!("{wanted:?}"));
            mistakes.note(&[key, name], format!("expected {wanted}, found {found}"));
        }
    }
}
