//! bydawn's fields: types, rules, look-ups and expressions.
#![allow(dead_code)]

mod settings;

use std::path::Path;
use std::sync::Arc;

use bydawn_core::mapper::Mapper;
use bydawn_core::settings::Mistakes;
use indexmap::IndexMap;
use jiff::tz::TimeZone;

pub use settings::{FieldSettings, FieldTable, Roles, RuleSettings};

/// Checks a job's fields and rules. Mistakes are noted from the root of the job file.
pub fn load(
    _fields: IndexMap<String, FieldSettings>,
    _rules: RuleSettings,
    _roles: &Roles,
    _timezone: &TimeZone,
    _folder: &Path,
    mistakes: &mut Mistakes,
) -> Option<Arc<dyn Mapper>> {
    mistakes.note(&["fields"], "fields cannot be mapped yet");
    None
}
