//! A TOML file as plain values, with the place of each.

use std::collections::HashMap;
use std::path::Path;

use bydawn_core::settings::{Mistake, redact};
use serde_json::{Map, Number, Value};
use toml::de::{DeTable, DeValue};

use crate::environment::Environment;
use crate::syntax::first_error;

const MOST_SHOWN: usize = 50;

pub(crate) type KeyPath = Vec<String>;

pub(crate) struct Document {
    pub root: Value,
    /// The strings whose `${…}` could not be filled in, and why. They stay as they were written.
    pub unfilled: Vec<Mistake>,
    /// What each `${…}` in `[source]` stood for.
    pub substituted_in_source: Vec<String>,
    /// The first syntax error, with its offset.
    broken: Option<(usize, String)>,
    offsets: HashMap<KeyPath, usize>,
    text: String,
}

impl Document {
    pub fn parse(text: &str, environment: &Environment, folder: &Path) -> Self {
        let text = text.trim_start_matches('\u{feff}');
        let (table, errors) = DeTable::parse_recoverable(text);
        let mut document = Self {
            root: Value::Null,
            unfilled: Vec::new(),
            substituted_in_source: Vec::new(),
            broken: if errors.is_empty() { None } else { first_error(text) },
            offsets: HashMap::new(),
            text: text.to_owned(),
        };
        let fill = |text: &str| environment.fill(text, folder);
        document.root = document.convert(&DeValue::Table(table.into_inner()), &mut Vec::new(), &fill);
        document
    }

    fn convert(
        &mut self,
        value: &DeValue<'_>,
        path: &mut KeyPath,
        fill: &dyn Fn(&str) -> Result<String, String>,
    ) -> Value {
        if let DeValue::String(text) = value
            && path.first().is_some_and(|section| section == "source")
        {
            let references = text.split("${").skip(1).filter_map(|rest| rest.split_once('}'));
            self.substituted_in_source.extend(references.filter_map(|(name, _)| fill(&format!("${{{name}}}")).ok()));
        }
        let mut child = |this: &mut Self, name: String, offset: usize, value: &DeValue<'_>| {
            path.push(name);
            this.offsets.insert(path.clone(), offset);
            let value = this.convert(value, path, fill);
            path.pop();
            value
        };
        match value {
            DeValue::Table(table) => {
                let entries = table.iter().map(|(key, value)| {
                    (
                        key.get_ref().to_string(),
                        child(self, key.get_ref().to_string(), key.span().start, value.get_ref()),
                    )
                });
                Value::Object(entries.collect::<Map<_, _>>())
            }
            DeValue::Array(array) => array
                .iter()
                .enumerate()
                .map(|(n, it)| child(self, n.to_string(), it.span().start, it.get_ref()))
                .collect(),
            DeValue::String(text) => Value::String(fill(text).unwrap_or_else(|message| {
                self.unfilled.push(Mistake { path: path.clone(), message });
                text.to_string()
            })),
            DeValue::Boolean(flag) => Value::Bool(*flag),
            DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
                .map_or_else(|_| number.as_str().into(), Value::from),
            // A field's bounds and defaults are exact, so they must not pass through a float.
            DeValue::Float(number) if path.first().is_some_and(|section| section == "fields") => number.as_str().into(),
            DeValue::Float(number) => number
                .as_str()
                .parse()
                .ok()
                .and_then(Number::from_f64)
                .map_or_else(|| number.as_str().into(), Value::Number),
            DeValue::Datetime(moment) => moment.to_string().into(),
        }
    }

    /// Every mistake, in the order of the file.
    pub fn report<'a>(&self, file: &Path, found: impl Iterator<Item = &'a Mistake>) -> Option<String> {
        let found = found.map(|it| (self.offset(&it.path), format!("{}: {}", dotted(&it.path), it.message)));
        // After a syntax error the rest of the file may have been misread, so only that error is shown.
        let mut lines: Vec<_> = self.broken.clone().map_or_else(|| found.collect(), |error| vec![error]);
        lines.sort();
        lines.dedup();
        let file = file.display();
        let mut report = match lines.len() {
            0 => return None,
            1 => format!("{file} has a mistake"),
            count @ ..=MOST_SHOWN => format!("{file} has {count} mistakes"),
            count => format!("{file} has {count} mistakes, of which these are the first {MOST_SHOWN}"),
        };
        for (offset, message) in lines.iter().take(MOST_SHOWN) {
            let (line, column) = self.line_and_column(*offset);
            report += &format!("\n  {file}:{line}:{column}: {message}");
        }
        Some(redact(&report))
    }

    /// The offset of the deepest of the path's keys that the file has.
    fn offset(&self, path: &[String]) -> usize {
        (1..=path.len()).rev().find_map(|depth| self.offsets.get(&path[..depth]).copied()).unwrap_or(0)
    }

    fn line_and_column(&self, offset: usize) -> (usize, usize) {
        let before = &self.text[..self.text.floor_char_boundary(offset)];
        (before.matches('\n').count() + 1, before.rsplit('\n').next().unwrap_or_default().chars().count() + 1)
    }
}

fn dotted(path: &[String]) -> String {
    path.iter().filter(|key| key.parse::<usize>().is_err()).map(String::as_str).collect::<Vec<_>>().join(".")
}
