//! From a table of fields, the item's or a child's, to the mapping of one row.

use bydawn_core::format::{Input, Shape};
use bydawn_core::settings::Mistakes;
use bydawn_core::{Column, Kind};
use indexmap::IndexMap;

use crate::expr::{ITEM, Scope, Value, compile};
use crate::field::{Field, JobContext, Role};
use crate::inputs::Inputs;
use crate::program::{Program, Tests};
use crate::row::{Origin, RowMapping};
use crate::settings::{FieldSettings, FieldTable};

pub(crate) struct RowSettings<'a> {
    /// The keys that lead to the fields in the job file.
    pub section: &'a [&'a str],
    pub fields: IndexMap<String, FieldSettings>,
    pub role: &'a dyn Fn(&String) -> Role,
    pub tests: Tests<'a>,
    /// For a child, its item's fields.
    pub item_columns: &'a [Column],
}

impl RowSettings<'_> {
    /// Adds what the row reads to `inputs`. The result must not be used if a mistake was noted.
    pub fn load(self, job: &JobContext<'_>, inputs: &mut Inputs, mistakes: &mut Mistakes) -> RowMapping {
        let columns: Vec<_> = self.fields.iter().map(|(name, field)| field.column(name)).collect();
        // Expressions see a child's own fields, then its item's by their plain names, and those again as `item.NAME`.
        let prefixed = |column: &Column| Column { name: format!("{ITEM}.{}", column.name), ..column.clone() };
        let inherited = self.item_columns.iter().cloned().chain(self.item_columns.iter().map(prefixed));
        let visible: Vec<_> = columns.iter().cloned().chain(inherited).collect();
        let mut scope = Scope { columns: &visible, inputs, zone: job.zone };
        let mut row = RowMapping::new(columns, job.zone);
        let mut computed = Vec::new();
        for (column, (name, settings)) in self.fields.into_iter().enumerate() {
            let settings = settings.into_table();
            let role = (self.role)(&name);
            let own_section = [self.section, &[&name]].concat();
            let setting = |key| [&own_section[..], &[key]].concat();
            let (field, constant) = mistakes.within(&own_section, |found| Field::load(&settings, role, job, found));
            let (origin, own_input) = if let Some(source) = &settings.expr {
                let wanted = Value::accepted_by(&row.columns[column]);
                let expression = mistakes.take(&setting("expr"), compile(source, wanted, &setting("expr"), &mut scope));
                let first = expression.as_ref().and_then(|expression| expression.needed_inputs.first().copied());
                computed.extend(expression.map(|expression| (column, expression)));
                (Origin::Computed, first)
            } else if settings.value.is_some() {
                (Origin::Constant(constant.unwrap_or_default().into()), None)
            } else {
                let path = settings.from.as_ref().unwrap_or(&name);
                if path.trim().is_empty() {
                    mistakes.note(&setting("from"), "expected the name of a column, or a path");
                }
                let input = scope.inputs.add(field_input(path, &settings, &setting("from")));
                let origin = match (field.plain, field.is_key) {
                    (true, false) => Origin::Plain(input),
                    (true, true) => Origin::PlainKey(input),
                    (false, _) => Origin::Input(input),
                };
                (origin, Some(input))
            };
            row.origins.push(origin);
            row.own_inputs.push(own_input);
            row.needed_inputs.push(Vec::from_iter(own_input.filter(|_| !settings.may_be_absent())));
            row.fields.push(field);
        }
        if let Some(program) = Program::load(computed, &self.tests, self.section, &mut scope, mistakes) {
            row.set_program(program, self.item_columns);
        }
        row
    }
}

fn field_input(path: &str, settings: &FieldTable, setting: &[&str]) -> Input {
    let shape = match settings.kind {
        _ if settings.is_list() => Shape::List,
        Kind::Json => Shape::Json,
        _ => Shape::Value,
    };
    Input {
        markup: settings.markup,
        optional: settings.may_be_absent(),
        shape,
        is_split: settings.split.is_some(),
        ..Inputs::plain(path, setting)
    }
}
