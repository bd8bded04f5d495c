//! Maps one value with a job's fields.

use std::path::Path;
use std::sync::Arc;

use bydawn_core::Cell;
use bydawn_core::format::{Raw, RawRecord};
use bydawn_core::mapper::{Mapped, Mapper};
use bydawn_core::settings::Mistakes;
use bydawn_mapping::{Guess, Roles, RuleSettings};
use jiff::tz::TimeZone;
use serde_json::{Value, json};

pub const ZONE: &str = "Europe/Berlin";

pub struct Job(Arc<dyn Mapper>);

impl Job {
    pub fn load(fields: Value) -> Option<Self> {
        let (fields, zone) = (serde_json::from_value(fields).unwrap(), TimeZone::get(ZONE).unwrap());
        let (rules, roles) = (RuleSettings::default(), Roles::default());
        bydawn_mapping::load(fields, Default::default(), rules, &roles, &zone, Path::new("."), &mut Mistakes::default())
            .map(Self)
    }

    /// A job of one field, whose settings must be right.
    pub fn field(settings: Value) -> Self {
        Self::load(json!({ "x": settings })).unwrap()
    }

    /// The last field's value, if the record is valid, when every input is `value`.
    pub fn read(&self, value: Raw<'_>) -> Option<String> {
        let mapped = map(&*self.0, value);
        match mapped.row.row().last() {
            Some(Cell::Value(text)) if mapped.problems.is_empty() => Some(text.into()),
            _ => None,
        }
    }
}

/// Maps a record whose every input is `value`. Valid or not, it has a cell for each column.
pub fn map(mapper: &dyn Mapper, value: Raw<'_>) -> Mapped {
    let (mut record, mut mapped) = (RawRecord::default(), Mapped::default());
    record.reset(mapper.inputs().len());
    (0..mapper.inputs().len()).for_each(|input| record.set(input, value));
    mapper.map(&record, jiff::civil::date(2027, 1, 10), &mut mapped);
    assert_eq!(mapped.row.row().count(), mapper.columns().len());
    mapped
}

/// Proposes a field for a sample of one value.
pub fn guess(text: &str) {
    let mut guess = Guess::default();
    guess.see(Raw::Text(text));
    guess.proposal();
}
