//! Loads a job's fields from TOML, and maps records with them.

use std::path::Path;
use std::sync::Arc;

use bydawn_core::Cell;
use bydawn_core::format::{Raw, RawRecord};
use bydawn_core::mapper::{Mapped, Mapper};
use bydawn_core::settings::Mistakes;
use bydawn_mapping::{ChildSettings, FieldSettings, Roles, RuleSettings};
use indexmap::IndexMap;
use jiff::tz::TimeZone;
use serde::Deserialize;

#[derive(Deserialize)]
struct File {
    fields: IndexMap<String, FieldSettings>,
    #[serde(default)]
    children: IndexMap<String, ChildSettings>,
    #[serde(default)]
    rules: RuleSettings,
}

/// A job in Berlin on the night of 2027-01-10, whose key is `id`, locale `locale` and effective date `effective`.
pub struct Job(pub Arc<dyn Mapper>);

impl Job {
    /// `fields` is the file from below `[fields]`. Mistakes come as `path: message`.
    pub fn load_in(folder: &Path, fields: &str) -> Result<Self, Vec<String>> {
        let file: File = toml::from_str(&format!("[fields]\n{fields}")).unwrap();
        let roles = Roles {
            key: vec!["id".into()],
            locale: Some("locale".into()),
            default_locale: Some("en-US".into()),
            effective_from: Some("effective".into()),
            ..Roles::default()
        };
        let (zone, mut mistakes) = (TimeZone::get("Europe/Berlin").unwrap(), Mistakes::default());
        let mapper = bydawn_mapping::load(file.fields, file.children, file.rules, &roles, &zone, folder, &mut mistakes);
        let lines = mistakes.found().iter().map(|mistake| format!("{}: {}", mistake.path.join("."), mistake.message));
        mapper.map(Self).ok_or_else(|| lines.collect())
    }

    pub fn new(fields: &str) -> Self {
        Self::load_in(Path::new("."), fields).unwrap()
    }

    /// A job of one field, `x`.
    pub fn field(settings: &str) -> Self {
        Self::new(&format!("x = {{ {settings} }}"))
    }

    pub fn mistakes(fields: &str) -> Vec<String> {
        Self::load_in(Path::new("."), fields).err().unwrap_or_default()
    }

    pub fn record(&self, values: &[(&str, Raw<'_>)]) -> RawRecord {
        let mut record = RawRecord::default();
        record.reset(self.0.inputs().len());
        for (path, value) in values {
            record.set(self.0.inputs().iter().position(|input| input.path == *path).unwrap(), *value);
        }
        record
    }

    pub fn map_record(&self, record: &RawRecord) -> Mapped {
        let mut mapped = Mapped::default();
        self.0.map(record, jiff::civil::date(2027, 1, 10), &mut mapped);
        assert_eq!(mapped.row.row().count(), self.0.columns().len());
        mapped
    }

    pub fn map(&self, values: &[(&str, Raw<'_>)]) -> Mapped {
        self.map_record(&self.record(values))
    }

    fn map_first(&self, value: Raw<'_>) -> Mapped {
        self.map(&[(&self.0.inputs()[0].path, value)])
    }

    /// The last column when the first input is `value`: its text, `<null>`, `<keep>`, or `!` and a problem's code.
    pub fn read(&self, value: Raw<'_>) -> String {
        outcome(&self.map_first(value))
    }

    #[track_caller]
    pub fn reads(&self, cases: &[(&str, &str)]) {
        for (text, expected) in cases {
            assert_eq!(self.read(Raw::Text(text)), *expected, "reading {text:?}");
        }
    }

    #[track_caller]
    pub fn advises(&self, text: &str, advice: &str) {
        let message = &self.map_first(Raw::Text(text)).problems[0].message;
        assert!(message.contains(advice), "{message}");
    }
}

pub fn outcome(mapped: &Mapped) -> String {
    match (mapped.problems.first(), mapped.row.row().last().unwrap()) {
        (Some(problem), _) => format!("!{}", problem.code),
        (None, Cell::Null) => "<null>".into(),
        (None, Cell::Keep) => "<keep>".into(),
        (None, Cell::Value(text)) => text.into(),
    }
}

/// Asserts that there is one mistake, at `path`, and that it says `words`.
#[track_caller]
pub fn assert_mistake(mistakes: &[String], path: &str, words: &str) {
    let fits = |mistake: &String| mistake.starts_with(&format!("{path}: ")) && mistake.contains(words);
    assert!(matches!(mistakes, [mistake] if fits(mistake)), "expected {path}: {words}, found {mistakes:#?}");
}
