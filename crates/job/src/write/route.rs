//! Checks one write's keys, and makes its routes.

use bydawn_core::mapper::same_locale;
use bydawn_core::settings::{Mistakes, Percent, suggestion};
use bydawn_core::target::{ActiveFlag, Mode, Reference, Stamp, Write};
use bydawn_core::{Column, Kind};
use bydawn_engine::fields::Fields;
use bydawn_engine::job::{EachChild, ItemRules, Locales, Route, Scope, Sweep};
use jiff::tz::TimeZone;

use super::columns::{self, Chosen};
use super::settings::{Constant, DeactivateSettings, LocaleChoice, LocaleRows, WriteSettings};

/// What the writes must know of the rest of their job.
pub(crate) struct Outline {
    pub columns: Vec<Column>,
    pub item: ItemRules,
    pub zone: TimeZone,
}

impl Outline {
    fn fields(&self) -> Fields<'_> {
        Fields { own: &self.columns, lists: &self.item.lists }
    }
}

impl WriteSettings {
    /// One route, or one for each locale that has its own columns.
    pub(super) fn routes(&self, position: usize, outline: &Outline, mistakes: &mut Mistakes) -> Vec<Route> {
        self.note_contradictions(mistakes);
        let (item, all) = (&outline.item, outline.fields().all());
        let list = match self.each.as_ref().map(|name| columns::find_list(&item.lists, name, mistakes)) {
            Some(None) => return Vec::new(),
            list => list.flatten(),
        };
        let mut chosen = self.chosen_columns(list, outline, mistakes);
        let key: Vec<_> = self.take_key(list, outline, &mut chosen);
        let names: Vec<_> = chosen.iter().map(|it| it.name.as_str()).collect();
        let skip_if: Vec<_> = self.skip_if.values().map(Constant::literal).collect();
        let consulted = self.skip_if.keys().zip(&skip_if).map(|(name, wanted)| Column::new(name, wanted.kind));
        let when = self.when.as_ref().map(|when| bydawn_mapping::condition(when, &outline.columns, &outline.zone));
        let stamps = self.stamps.iter().map(|(column, &value)| Stamp { column: column.clone(), value });
        let write = Write {
            to: self.to.clone(),
            position,
            mode: self.mode,
            key,
            active_flag: self.deactivate.as_ref().map(|it| it.flag(mistakes)),
            consulted: consulted.collect(),
            each: self.each.clone(),
            stamps: stamps.collect(),
            deletes: self.deactivate.is_none() && (self.delete.is_some() || list.is_some()),
            ..Write::default()
        };
        let common = Route {
            write,
            fields: chosen.iter().map(|it| it.field).collect(),
            skip_if,
            sweep: self.sweep(),
            each: list.map(|list| EachChild { list, scope: self.chosen_scope() }),
            child_constants: list.map(|list| item.lists[list].key_constants.clone()).unwrap_or_default(),
            when: when.and_then(|when| mistakes.take(&["when"], when)),
            ..Route::default()
        };

        let mut routes: Vec<Route> = Vec::new();
        for (locales, pattern) in self.locale_columns(item, mistakes) {
            let mut route = Route { locales, ..common.clone() };
            // The routes of one write share a target row, so the first route flags or deletes that row for all of them.
            if !routes.is_empty() {
                (route.write.active_flag, route.sweep) = (None, None);
            }
            for it in &chosen {
                let name = pattern.replace("{field}", &it.name);
                if let Some((nested, columns)) = it.nested(&name, outline.fields()) {
                    route.write.nested.push(nested);
                    route.nested_columns.push(columns);
                }
                route.write.values.push(Column { name, ..all[it.field].clone() });
            }
            self.set_column_rules(&mut route, &names);
            routes.push(route);
        }
        self.note_column_mistakes(&routes, &names, mistakes);
        routes
    }

    fn note_contradictions(&self, mistakes: &mut Mistakes) {
        let is_each = self.each.is_some();
        let of_item = "is for a write that has a row for the item, and this one has `each`";
        let objections = [
            ("locales", is_each && self.locales.is_some(), of_item),
            ("skip_if", is_each && !self.skip_if.is_empty(), of_item),
            ("nest", is_each && !self.nest.is_empty(), of_item),
            (
                "mode",
                is_each && self.mode == Mode::Update,
                "with `each`, a new child must get a row, so only \"upsert\" will do",
            ),
            (
                "scope",
                !is_each && self.scope.is_some(),
                "is for a write with `each`; here it goes inside `deactivate` or `delete`",
            ),
            (
                "delete",
                self.delete.is_some() && self.deactivate.is_some(),
                "a write can `deactivate` or `delete`, but not both",
            ),
        ];
        for (key, _, objection) in objections.into_iter().filter(|it| it.1) {
            mistakes.note(&[key], objection);
        }
    }

    fn chosen_columns(&self, list: Option<usize>, outline: &Outline, mistakes: &mut Mistakes) -> Vec<Chosen> {
        let fields = outline.fields();
        if let Some(list) = list {
            return columns::of_child(self.fields.as_ref(), (fields, list), &outline.item.key, mistakes);
        }
        let mut chosen = columns::of_item(self.fields.as_ref(), fields, mistakes);
        chosen.extend(self.nest.iter().filter_map(|(name, nest)| columns::of_nest(name, nest, fields, mistakes)));
        chosen
    }

    /// The key's columns. One that `chosen` has is taken out of it, and keeps its name there.
    fn take_key(&self, list: Option<usize>, outline: &Outline, chosen: &mut Vec<Chosen>) -> Vec<Column> {
        let (item, fields) = (&outline.item, outline.fields());
        let has_row_per_locale = matches!(self.locales, Some(LocaleChoice::Rows(LocaleRows::Each)));
        let locale = item.locale.as_ref().filter(|_| has_row_per_locale).map(|locale| locale.0);
        let of_item = item.key.iter().copied().chain(locale).map(|field| (field, &fields.own[field]));
        let of_child = list.into_iter().flat_map(|list| {
            let own = &item.lists[list];
            own.key.iter().map(move |&column| (fields.child(list, column), &own.columns[column]))
        });
        let named = |(field, column): (usize, &Column)| {
            let renamed = chosen.iter().position(|it| it.field == field).map(|index| chosen.remove(index).name);
            Column::new(renamed.unwrap_or_else(|| column.name.clone()), column.kind)
        };
        of_item.chain(of_child).map(named).collect()
    }

    fn chosen_scope(&self) -> Scope {
        let of_removal =
            self.deactivate.as_ref().and_then(|it| it.scope).or(self.delete.as_ref().and_then(|it| it.scope));
        of_removal.or(self.scope).unwrap_or_default()
    }

    fn sweep(&self) -> Option<Sweep> {
        let at_most = self.deactivate.as_ref().map(|it| it.at_most).or(self.delete.as_ref().map(|it| it.at_most))?;
        Some(Sweep { scope: self.chosen_scope(), at_most: at_most.unwrap_or(Percent(10.0)) })
    }

    /// Applies the keys that name columns. `names` are those of the values before a locale's pattern, and serve too.
    fn set_column_rules(&self, route: &mut Route, names: &[&str]) {
        let write = &route.write;
        let places = |wanted: &[String]| -> Vec<_> {
            let is_wanted = |name: &str| wanted.iter().any(|it| it == name);
            (0..names.len()).filter(|&place| is_wanted(names[place]) || is_wanted(&write.values[place].name)).collect()
        };
        route.create_only = places(&self.create_only);
        route.keep_edits = places(&self.keep_edits);
        let plain_names = write.key.iter().map(|column| column.name.as_str()).chain(names.iter().copied());
        let reference = |(column, plain_name): (&Column, &str)| {
            let it = self.resolve.get(&column.name).or_else(|| self.resolve.get(plain_name))?.clone();
            Some(Reference { column: column.name.clone(), table: it.table, matched: it.matched, taken: it.taken })
        };
        let members = nested_members(write);
        let columns = write.key.iter().chain(&write.values).zip(plain_names);
        let columns = columns.chain(members.iter().map(|member| (member, member.name.as_str())));
        route.write.references = columns.filter_map(reference).collect();
    }

    fn note_column_mistakes(&self, routes: &[Route], plain_names: &[&str], mistakes: &mut Mistakes) {
        let Some(key) = routes.first().map(|route| &route.write.key) else { return };
        let columns: Vec<_> = key.iter().chain(routes.iter().flat_map(|route| &route.write.values)).collect();
        let mut names: Vec<_> = columns.iter().map(|column| column.name.as_str()).collect();
        let unknown = |name: &String| {
            let advice = suggestion(name, names.iter().copied());
            let is_known = names.contains(&name.as_str()) || plain_names.contains(&name.as_str());
            (!is_known).then(|| format!("the write has no column `{name}`; columns go by the target's names{advice}"))
        };
        for (setting, wanted) in [("create_only", &self.create_only), ("keep_edits", &self.keep_edits)] {
            for (place, name) in wanted.iter().enumerate() {
                let in_key = key
                    .iter()
                    .any(|it| it.name == *name)
                    .then(|| format!("`{name}` is part of the key, which never changes"));
                let in_both = (setting == "keep_edits" && self.create_only.contains(name))
                    .then(|| format!("`{name}` is in `create_only` too"));
                unknown(name)
                    .or(in_key)
                    .or(in_both)
                    .into_iter()
                    .for_each(|why| mistakes.note(&[setting, &place.to_string()], why));
            }
        }
        let members: Vec<_> = routes.iter().flat_map(|route| nested_members(&route.write)).collect();
        for name in self.resolve.keys() {
            let objection = match columns.iter().copied().chain(&members).find(|it| it.name == *name) {
                Some(column) if column.kind == Kind::Json || (column.list && members.contains(column)) => Some(
                    "only single values can be resolved; name a child's field, or write the children with `each`"
                        .into(),
                ),
                Some(_) => None,
                None => unknown(name),
            };
            objection.into_iter().for_each(|why| mistakes.note(&["resolve", name], why));
        }
        let also_sent = "the write also sends a field to this column; leave it out with `fields`";
        let flag = self.deactivate.as_ref().map(|it| it.field.as_str());
        if flag.is_some_and(|flag| names.contains(&flag)) {
            mistakes.note(&["deactivate", "field"], also_sent);
        }
        for name in self.stamps.keys() {
            let of_flag = (flag == Some(name)).then_some("this column is the write's active flag");
            names
                .contains(&name.as_str())
                .then_some(also_sent)
                .or(of_flag)
                .into_iter()
                .for_each(|why| mistakes.note(&["stamps", name], why));
        }
        names.sort_unstable();
        if let Some(twice) = names.windows(2).find(|pair| pair[0] == pair[1]) {
            mistakes.note(&["fields"], format!("`{}` would be written twice", twice[0]));
        }
    }

    /// The rows that each route takes, with the pattern for its columns' names. The default locale comes first.
    fn locale_columns(&self, item: &ItemRules, mistakes: &mut Mistakes) -> Vec<(Locales, &str)> {
        match (&self.locales, &item.locale) {
            (None | Some(LocaleChoice::Rows(LocaleRows::Default)), _) => vec![(Locales::Default, "{field}")],
            (Some(_), None) => {
                mistakes.note(&["locales"], "needs a `locale` under [item]");
                Vec::new()
            }
            (Some(LocaleChoice::Rows(LocaleRows::Each)), _) => vec![(Locales::Each, "{field}")],
            (Some(LocaleChoice::Columns(patterns)), Some((_, default))) => {
                if patterns.is_empty() {
                    mistakes.note(&["locales"], "name at least one locale");
                }
                for (locale, _) in patterns.iter().filter(|(_, pattern)| !pattern.contains("{field}")) {
                    mistakes
                        .note(&["locales", locale], "expected a pattern with {field} in it, such as \"{field}_fr\"");
                }
                let mut patterns: Vec<_> = patterns.iter().collect();
                patterns.sort_by_key(|(locale, _)| !same_locale(locale, default));
                patterns
                    .into_iter()
                    .map(|(locale, pattern)| (Locales::Only(locale.clone()), pattern.as_str()))
                    .collect()
            }
        }
    }
}

/// The members of a write's nested columns, named by their paths.
fn nested_members(write: &Write) -> Vec<Column> {
    let members = write.nested.iter().flat_map(|nested| nested.members.iter().map(move |member| (nested, member)));
    members.map(|(nested, member)| Column { name: nested.path_of(member), ..member.clone() }).collect()
}

impl DeactivateSettings {
    fn flag(&self, mistakes: &mut Mistakes) -> ActiveFlag {
        let active = self.active.literal();
        let inactive = self.inactive.literal();
        if active.kind != inactive.kind || active == inactive {
            mistakes.note(&["deactivate", "inactive"], "expected another value than `active`, of the same type");
        }
        ActiveFlag { column: self.field.clone(), active, inactive }
    }
}
