//! From the settings of a job file to its mapper.

use std::path::Path;
use std::sync::Arc;

use bydawn_core::Column;
use bydawn_core::mapper::Mapper;
use bydawn_core::settings::Mistakes;
use indexmap::IndexMap;
use jiff::tz::TimeZone;
use xxhash_rust::xxh3::Xxh3;

use crate::expr::{Scope, Value, compile};
use crate::field::{Field, JobContext, Role};
use crate::inputs::Inputs;
use crate::mapping::{Mapping, Origin};
use crate::program::Program;
use crate::settings::{FieldSettings, Roles, RuleSettings};

/// Checks a job's fields and rules, and reads its look-up tables. Mistakes are noted from the root of the job file.
pub fn load(
    fields: IndexMap<String, FieldSettings>,
    rules: RuleSettings,
    roles: &Roles,
    timezone: &TimeZone,
    folder: &Path,
    mistakes: &mut Mistakes,
) -> Option<Arc<dyn Mapper>> {
    let earlier_mistakes = mistakes.found().len();
    if fields.is_empty() {
        mistakes.note(&["fields"], "a job needs at least one field");
    }
    let columns: Vec<_> = fields.iter().map(|(name, field)| Column::new(name, field.kind())).collect();
    let job = JobContext { zone: timezone, folder, default_locale: roles.default_locale.as_deref() };
    let mut inputs = Inputs::default();
    let mut scope = Scope { columns: &columns, inputs: &mut inputs, zone: timezone };
    let mut origins = Vec::new();
    let mut loaded = Vec::new();
    let mut own_inputs = Vec::new();
    let mut needed_inputs = Vec::new();
    let mut computed = Vec::new();
    for (column, (name, settings)) in fields.into_iter().enumerate() {
        let settings = settings.into_table();
        let role = Role {
            key: roles.key.contains(&name),
            locale: roles.locale.as_ref() == Some(&name),
            effective_from: roles.effective_from.as_ref() == Some(&name),
        };
        let (field, constant) = mistakes.within(&["fields", &name], |found| Field::load(&settings, role, &job, found));
        let (origin, own_input) = if let Some(source) = &settings.expr {
            let setting = ["fields", &name, "expr"];
            let expression =
                mistakes.take(&setting, compile(source, Value::accepted_by(settings.kind), &setting, &mut scope));
            let first = expression.as_ref().and_then(|expression| expression.needed_inputs.first().copied());
            computed.extend(expression.map(|expression| (column, expression)));
            (Origin::Computed, first)
        } else if settings.value.is_some() {
            (Origin::Constant(constant.unwrap_or_default().into()), None)
        } else {
            let path = settings.from.as_ref().unwrap_or(&name);
            let setting = ["fields", &name, "from"];
            if path.trim().is_empty() {
                mistakes.note(&setting, "expected the name of a column, or a path");
            }
            let input = scope.inputs.add(path, settings.markup, settings.may_be_absent(), &setting);
            let origin = match (field.plain, field.is_key) {
                (true, false) => Origin::Plain(input),
                (true, true) => Origin::PlainKey(input),
                (false, _) => Origin::Input(input),
            };
            (origin, Some(input))
        };
        origins.push(origin);
        own_inputs.push(own_input);
        needed_inputs.push(Vec::from_iter(own_input.filter(|_| !settings.may_be_absent())));
        loaded.push(field);
    }
    let program = Program::load(computed, &rules, &mut scope, mistakes);
    let filter_inputs = program.as_ref().map(|program| program.trace_inputs(&mut needed_inputs)).unwrap_or_default();
    let fingerprint = fingerprint(&loaded);
    let zone = timezone.clone();
    let mapping = Mapping {
        columns,
        origins,
        fields: loaded,
        own_inputs,
        needed_inputs,
        filter_inputs,
        inputs: inputs.0,
        fingerprint,
        program,
        zone,
    };
    (mistakes.found().len() == earlier_mistakes).then(|| Arc::new(mapping) as _)
}

fn fingerprint(fields: &[Field]) -> u128 {
    let mut hash = Xxh3::new();
    for field in fields {
        field.translations().for_each(|row| hash.update(row.as_bytes()));
        hash.update(&[0xff]);
    }
    hash.digest128()
}
