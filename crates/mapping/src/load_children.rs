//! From a `[children.NAME]` section to the mapping of that list.

use bydawn_core::children::{ChildList, POSITION};
use bydawn_core::format::{Input, RawRecord, Shape, inputs_within};
use bydawn_core::mapper::Mapped;
use bydawn_core::settings::{Mistakes, suggestion};
use bydawn_core::{Cell, Kind};
use jiff::civil::Date;

use crate::children::{ListMapping, Listing, Split, Supply};
use crate::field::{JobContext, Role};
use crate::inputs::Inputs;
use crate::load_row::RowSettings;
use crate::program::Tests;
use crate::row::{Origin, RowBuffers, RowMapping};
use crate::settings::{ChildSettings, FieldSettings, FieldTable, OnMissingList, Roles, Unlisted};

/// The path that reads a child's number within its list.
const POSITION_PATH: &str = "$position";

pub(crate) struct ListLoader<'a> {
    pub item: &'a RowMapping,
    pub roles: &'a Roles,
    pub job: &'a JobContext<'a>,
    /// The whole job's, which each list adds to.
    pub inputs: Inputs,
    pub input_names: Vec<String>,
    pub removal_inputs: Vec<usize>,
}

impl ListLoader<'_> {
    pub fn load(
        &mut self,
        name: String,
        mut settings: ChildSettings,
        mistakes: &mut Mistakes,
    ) -> Option<(ChildList, ListMapping)> {
        let from_rows = settings.rows == Some(true);
        let (key, adds_position) = mistakes.within(&["children", &name], |mistakes| {
            self.note_misplaced(&name, &settings, mistakes);
            key_columns(&mut settings, mistakes)
        })?;
        let key_names: Vec<_> = key.iter().filter_map(|&column| settings.fields.keys().nth(column).cloned()).collect();
        // A position that is not known yet must not count as a missing key.
        let role = |field: &String| Role { key: key_names.contains(field) && !adds_position, ..Role::default() };
        let test = |source, key| (source, vec!["children", &name, key]);
        let tests = Tests {
            filter: settings.filter.as_deref().map(|filter| test(filter, "filter")),
            remove_if: settings.remove_if.as_deref().map(|remove_if| test(remove_if, "remove_if")),
            checks: &[],
        };
        let mut own_inputs = Inputs::default();
        let fields = std::mem::take(&mut settings.fields);
        let section = ["children", &name, "fields"];
        let row = RowSettings { section: &section, fields, role: &role, tests, item_columns: &self.item.columns };
        let row = row.load(self.job, &mut own_inputs, mistakes);
        if from_rows {
            self.note_inherited(&name, &row, mistakes);
        }

        let list_input = (!from_rows).then(|| self.add_list_input(&name, &settings));
        let mut shared = Vec::new();
        let mut supplies = Vec::new();
        for (own, input) in own_inputs.0.into_iter().enumerate() {
            if input.path == POSITION_PATH {
                if from_rows && !adds_position {
                    let setting: Vec<_> = input.setting.iter().map(String::as_str).collect();
                    mistakes.note(&setting, "with `rows = true`, only a list without a `key` is numbered");
                }
                supplies.push(if from_rows { Supply::Later } else { Supply::Position });
                shared.push(None);
                continue;
            }
            let field = row.own_inputs.iter().position(|it| *it == Some(own));
            let input_name = format!("{name}.{}", field.map_or(&input.path, |column| &row.columns[column].name));
            let input = self.add_input(Input { within: list_input, ..input }, input_name);
            supplies.push(list_input.map_or(Supply::Record(input), |list| Supply::Child(self.place_in(list, input))));
            shared.push(Some(input));
        }
        let listing = list_input.map_or(Listing::Record, |input| self.listing(&name, input, &settings));

        let shared = |own: &[usize]| own.iter().filter_map(|&input| shared[input]).collect::<Vec<_>>();
        self.removal_inputs.extend(shared(&row.removal_inputs));
        let needed_list = list_input.filter(|_| settings.on_missing.is_none());
        // A row that has mistakes cannot be mapped.
        let constant =
            |&column: &usize| mistakes.found().is_empty().then(|| self.constant(&row, column, supplies.len()))?;
        let list = ChildList {
            name: name.clone(),
            columns: row.columns.clone(),
            key_constants: key.iter().map(constant).collect(),
            key,
            keeps_unlisted: settings.unlisted == Some(Unlisted::Keep),
            from_rows,
            listing_inputs: needed_list.into_iter().chain(shared(&row.filter_inputs)).collect(),
            needed_inputs: row.needed_inputs.iter().map(|inputs| shared(inputs)).collect(),
            may_keep: row.may_keep(),
        };
        let Roles { most_children, most_bytes, .. } = *self.roles;
        Some((list, ListMapping { row, supplies, listing, most_children, most_bytes }))
    }

    /// The value that a column has in every child, if the job gives it as a constant. A child has so many `inputs`.
    fn constant(&self, row: &RowMapping, column: usize, inputs: usize) -> Option<String> {
        if let Origin::Constant(value) = row.origins.get(column)? {
            return Some(value.to_string());
        }
        if !row.expression(column)?.is_literal() {
            return None;
        }
        // The field may respell the literal, and does so alike for every child.
        let item = Mapped { row: self.item.columns.iter().map(|_| Cell::Null).collect(), ..Mapped::default() };
        let mut raw = RawRecord::default();
        raw.reset(inputs);
        let mut child = Mapped::default();
        row.map(&raw, Date::default(), Some(&item), &mut RowBuffers::default(), &mut child);
        child.row.row().nth(column)?.value().map(str::to_owned)
    }

    fn add_input(&mut self, input: Input, name: String) -> usize {
        let place = self.inputs.add(input);
        if place == self.input_names.len() {
            self.input_names.push(name);
        }
        place
    }

    fn place_in(&self, list: usize, input: usize) -> usize {
        inputs_within(&self.inputs.0[..input], list).len()
    }

    fn add_list_input(&mut self, name: &str, settings: &ChildSettings) -> usize {
        let most = self.roles.most_children;
        let (key, path, shape) = match &settings.columns {
            Some(pattern) => ("columns", pattern.as_str(), Shape::Columns { most }),
            None => ("from", settings.from.as_deref().unwrap_or(name), Shape::Children { most }),
        };
        let input = Input {
            shape,
            optional: settings.on_missing.is_some_and(|choice| choice != OnMissingList::Invalid),
            is_split: settings.split.is_some(),
            ..Inputs::plain(path, &["children", name, key])
        };
        self.add_input(input, name.to_owned())
    }

    fn listing(&mut self, name: &str, input: usize, settings: &ChildSettings) -> Listing {
        let split = settings.split.clone().map(|separator| {
            let text =
                Input { within: Some(input), optional: true, ..Inputs::plain(".", &["children", name, "split"]) };
            let text = self.add_input(text, name.to_owned());
            Split { separator, text: self.place_in(input, text) }
        });
        Listing::Input { input, split, on_missing: settings.on_missing }
    }

    /// Notes the settings that contradict each other, or would have no effect.
    fn note_misplaced(&self, name: &str, settings: &ChildSettings, mistakes: &mut Mistakes) {
        let ChildSettings { from, columns, split, key, .. } = settings;
        let from_rows = settings.rows == Some(true);
        let one_source = "children come from one of `from`, `columns` and `rows = true`";
        let needs_key = "needs a `key`: a position says nothing in a list that is not whole";
        let is_field = self.item.columns.iter().any(|column| column.name == name);
        let objections: [(&[&str], bool, &str); 11] = [
            (&[], is_field, "a field has this name too; give the list another, and say where it is with `from`"),
            (
                &[],
                name.is_empty() || name.contains('.'),
                "a list's name cannot be empty or have a dot; `from` takes a path",
            ),
            (&["columns"], columns.is_some() && from.is_some(), one_source),
            (&["rows"], from_rows && (columns.is_some() || from.is_some()), one_source),
            (
                &["from"],
                from.as_ref().is_some_and(|from| from.trim().is_empty()),
                "expected the name of a column, or a path",
            ),
            (&["split"], split.as_deref() == Some(""), "expected what stands between the pieces, such as \",\""),
            (&["split"], split.is_some() && from_rows, "is for a text that `from` or `columns` leads to"),
            (
                &["on_missing"],
                settings.on_missing.is_some() && from_rows,
                "is for a list that `from` or `columns` leads to",
            ),
            (&["remove_if"], settings.remove_if.is_some() && key.is_none(), needs_key),
            (&["unlisted"], settings.unlisted == Some(Unlisted::Keep) && key.is_none(), needs_key),
            (&["fields"], settings.fields.is_empty(), "a child needs at least one field"),
        ];
        for (path, _, objection) in objections.into_iter().filter(|it| it.1) {
            mistakes.note(path, objection);
        }
    }

    /// Notes an expression that reads one of the item's fields, which the later rows of an item may leave empty.
    fn note_inherited(&self, name: &str, row: &RowMapping, mistakes: &mut Mistakes) {
        for &(_, column, ref field) in &row.inherited {
            if !self.item.fields[column].is_key && !matches!(self.item.origins[column], Origin::Constant(_)) {
                let message = format!(
                    "with `rows = true`, an expression cannot read the item's `{field}`, which later rows may leave \
                     empty; if every row has it, make it a field of the child too"
                );
                mistakes.note(&["children", name], message);
            }
        }
    }
}

/// The key's columns, and whether the key is a position that this has added to the fields.
fn key_columns(settings: &mut ChildSettings, mistakes: &mut Mistakes) -> Option<(Vec<usize>, bool)> {
    let fields = &mut settings.fields;
    let names = settings.key.as_ref().map_or(vec![POSITION.to_owned()], |key| key.to_vec());
    let adds_position = names == [POSITION] && !fields.contains_key(POSITION);
    if adds_position {
        let position = FieldTable { from: Some(POSITION_PATH.into()), kind: Kind::Integer, ..FieldTable::default() };
        fields.insert(POSITION.into(), FieldSettings::Table(position.into()));
    } else if settings.key.is_none() {
        let message = "without a `key`, children are numbered in a field of this name; set `key`, or rename the field";
        mistakes.note(&["fields", POSITION], message);
    }
    let mut key = Vec::new();
    for (place, name) in names.iter().enumerate() {
        let objection = match fields.get_index_of(name) {
            Some(column) if key.contains(&column) => format!("`{name}` is in the key twice"),
            Some(column) => {
                key.push(column);
                continue;
            }
            None => {
                let advice = suggestion(name, fields.keys().map(String::as_str));
                format!("`{name}` is not one of the child's fields{advice}")
            }
        };
        mistakes.note(&["key", &place.to_string()], objection);
    }
    (!key.is_empty()).then_some((key, adds_position))
}
