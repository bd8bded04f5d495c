//! A TOML file as plain values, with the place of each.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use bydawn_core::settings::{Mistake, redact};
use bydawn_core::{Error, Result};
use serde_json::{Map, Number, Value};
use toml::de::{DeTable, DeValue};

use crate::environment::Environment;
use crate::syntax::first_error;

const MOST_SHOWN: usize = 50;
const LARGEST_FILE: u64 = 4 << 20;

pub(crate) type KeyPath = Vec<String>;

pub(crate) struct Document {
    pub root: Value,
    /// The strings whose `${…}` could not be filled in, and why. They stay as they were written.
    pub unfilled: Vec<Mistake>,
    /// What each `${…}` in `[source]` stood for.
    pub substituted_in_source: Vec<String>,
    /// The strings that have a `${…}`.
    pub with_variables: HashSet<KeyPath>,
    /// The first syntax error, or the first include that failed.
    broken: Option<(Place, String)>,
    places: HashMap<KeyPath, Place>,
    /// Each file's path and text. The first is the document's own, whose path its reader knows.
    files: Vec<(PathBuf, String)>,
}

/// The number of a file, and an offset in it.
type Place = (usize, usize);

impl Document {
    pub fn parse(text: &str, environment: &Environment, folder: &Path) -> Self {
        let text = text.trim_start_matches('\u{feff}');
        let (table, errors) = DeTable::parse_recoverable(text);
        let mut document = Self {
            root: Value::Null,
            unfilled: Vec::new(),
            substituted_in_source: Vec::new(),
            with_variables: HashSet::new(),
            broken: if errors.is_empty() { None } else { first_error(text).map(|(offset, why)| ((0, offset), why)) },
            places: HashMap::new(),
            files: vec![(PathBuf::new(), text.to_owned())],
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
        if matches!(value, DeValue::String(text) if text.contains("${")) {
            self.with_variables.insert(path.clone());
        }
        let mut child = |this: &mut Self, name: String, offset: usize, value: &DeValue<'_>| {
            path.push(name);
            this.places.insert(path.clone(), (0, offset));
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
            DeValue::Float(number) if path.first().is_some_and(|it| it == "fields" || it == "children") => {
                number.as_str().into()
            }
            DeValue::Float(number) => number
                .as_str()
                .parse()
                .ok()
                .and_then(Number::from_f64)
                .map_or_else(|| number.as_str().into(), Value::Number),
            DeValue::Datetime(moment) => moment.to_string().into(),
        }
    }

    /// Notes a mistake after which the rest of the document cannot be trusted.
    pub fn note_fault(&mut self, fault: &Mistake) {
        let line = self.line(fault);
        self.broken.get_or_insert(line);
    }

    /// Takes over what another file's document knows about the values at these paths, which have been moved here.
    pub fn adopt(&mut self, mut other: Self, file: PathBuf, taken: &[KeyPath]) {
        let first = self.files.len();
        let taken: HashSet<&[String]> = taken.iter().map(Vec::as_slice).collect();
        let is_taken = |path: &KeyPath| (1..=path.len()).any(|depth| taken.contains(&path[..depth]));
        let places = other.places.into_iter().filter(|(path, _)| is_taken(path));
        self.places.extend(places.map(|(path, (file, offset))| (path, (first + file, offset))));
        self.unfilled.extend(other.unfilled.into_iter().filter(|it| is_taken(&it.path)));
        self.with_variables.extend(other.with_variables.into_iter().filter(is_taken));
        self.substituted_in_source.append(&mut other.substituted_in_source);
        self.broken = self.broken.take().or(other.broken.map(|((file, offset), why)| ((first + file, offset), why)));
        other.files[0].0 = file;
        self.files.append(&mut other.files);
    }

    /// Every mistake, in the order of the files.
    pub fn report<'a>(&self, file: &Path, found: impl Iterator<Item = &'a Mistake>) -> Option<String> {
        let found = found.map(|it| self.line(it));
        // After a syntax error the rest of the file may have been misread, so only that error is shown.
        let mut lines: Vec<_> = self.broken.clone().map_or_else(|| found.collect(), |error| vec![error]);
        lines.sort();
        lines.dedup();
        let (own, file) = (file, file.display());
        let mut report = match lines.len() {
            0 => return None,
            1 => format!("{file} has a mistake"),
            count @ ..=MOST_SHOWN => format!("{file} has {count} mistakes"),
            count => format!("{file} has {count} mistakes, of which these are the first {MOST_SHOWN}"),
        };
        for &((number, offset), ref message) in lines.iter().take(MOST_SHOWN) {
            let (path, text) = &self.files[number];
            let (line, column) = line_and_column(text, offset);
            report += &format!("\n  {}:{line}:{column}: {message}", if number == 0 { own } else { path }.display());
        }
        Some(redact(&report))
    }

    /// A mistake's words, after the place of the deepest of its keys that the document has.
    fn line(&self, Mistake { path, message }: &Mistake) -> (Place, String) {
        let place = (1..=path.len()).rev().find_map(|depth| self.places.get(&path[..depth]).copied());
        (place.unwrap_or_default(), format!("{}: {message}", dotted(path)))
    }
}

fn line_and_column(text: &str, offset: usize) -> (usize, usize) {
    let before = &text[..text.floor_char_boundary(offset)];
    (before.matches('\n').count() + 1, before.rsplit('\n').next().unwrap_or_default().chars().count() + 1)
}

fn dotted(path: &[String]) -> String {
    path.iter().filter(|key| key.parse::<usize>().is_err()).map(String::as_str).collect::<Vec<_>>().join(".")
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    let unreadable =
        |why: &dyn std::fmt::Display| Error::usage(format!("cannot read the job file {}: {why}", path.display()));
    if std::fs::metadata(path).map_err(|error| unreadable(&error))?.len() > LARGEST_FILE {
        return Err(unreadable(&"it is over 4MB"));
    }
    bydawn_core::text::read_file(path).map_err(|error| unreadable(&error))
}
