//! The keys of a `[[target.write]]` that every kind of target takes.

use bydawn_core::mapper::same_locale;
use bydawn_core::settings::{Mistakes, Percent};
use bydawn_core::target::{ActiveFlag, Mode, Write};
use bydawn_core::{Column, Kind, Literal};
use bydawn_engine::job::{ItemRules, Locales, Route, Scope, Sweep};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::item::find_field;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub(crate) struct WriteSettings {
    /// The table, object, record type, entity set, URL path or file to write to.
    to: String,
    /// `"update"` never creates: a record that matches no row is invalid. Default: `"upsert"`.
    #[serde(default)]
    mode: Mode,
    /// The fields to send besides the key: a list of names, or a table of `target_name = "field"`, which may also
    /// rename the key and the locale. Default: all.
    fields: Option<FieldChoice>,
    /// Which of an item's rows to send: the default locale's; each, with the locale as a further key; or a table of
    /// locales, each with a pattern for its own columns, as in `{ "fr-CA" = "{field}_fr" }`. Default: `"default"`.
    locales: Option<LocaleChoice>,
    /// Leaves out items whose target row has all these values, as in `{ is_inactive = true }`. Default: none.
    #[serde(default)]
    skip_if: IndexMap<String, Constant>,
    deactivate: Option<DeactivateSettings>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
enum FieldChoice {
    Named(Vec<String>),
    Renamed(IndexMap<String, String>),
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
enum LocaleChoice {
    Rows(LocaleRows),
    Columns(IndexMap<String, String>),
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum LocaleRows {
    Default,
    Each,
}

/// Marks the rows that a complete read of a full list did not list.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
struct DeactivateSettings {
    /// The target's column that says whether a row is active.
    field: String,
    /// Its value for a new row, and for one that returns after this job deactivated it.
    active: Constant,
    /// Its value for a row that is no longer listed.
    inactive: Constant,
    /// Deactivation waits for approval if it would pass this share of the active rows. Default: `"10%"`.
    at_most: Option<Percent>,
    /// The rows that this job has delivered, or any active row with the job's constants in its key.
    /// Default: `"delivered"`.
    #[serde(default)]
    scope: Scope,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Constant {
    Boolean(bool),
    Integer(i64),
    Text(String),
}

impl Constant {
    fn literal(&self) -> Literal {
        match self {
            Self::Boolean(flag) => Literal::new(Kind::Boolean, flag.to_string()),
            Self::Integer(number) => Literal::new(Kind::Integer, number.to_string()),
            Self::Text(text) => Literal::new(Kind::Text, text),
        }
    }
}

impl WriteSettings {
    /// One route, or one for each locale that has its own columns.
    pub fn routes(&self, position: usize, columns: &[Column], item: &ItemRules, mistakes: &mut Mistakes) -> Vec<Route> {
        let mut chosen = self.chosen_fields(columns, mistakes);
        let each = matches!(self.locales, Some(LocaleChoice::Rows(LocaleRows::Each)));
        let key_fields = item.key.iter().copied().chain(item.locale.as_ref().filter(|_| each).map(|locale| locale.0));
        let key = key_fields.map(|field| {
            let renamed = chosen.iter().position(|it| it.1 == field).map(|index| chosen.remove(index).0);
            Column::new(renamed.unwrap_or_else(|| columns[field].name.clone()), columns[field].kind)
        });
        let key: Vec<_> = key.collect();
        let skip_if: Vec<_> = self.skip_if.values().map(Constant::literal).collect();
        let consulted = self.skip_if.keys().zip(&skip_if).map(|(name, wanted)| Column::new(name, wanted.kind));
        let consulted: Vec<_> = consulted.collect();

        let mut routes: Vec<Route> = Vec::new();
        for (locales, pattern) in self.locale_columns(item, mistakes) {
            // The routes of one write share a target row, so the first route keeps that row's flag for all of them.
            let deactivate = self.deactivate.as_ref().filter(|_| routes.is_empty());
            let values =
                chosen.iter().map(|(name, field)| Column::new(pattern.replace("{field}", name), columns[*field].kind));
            let write = Write {
                to: self.to.clone(),
                position,
                mode: self.mode,
                key: key.clone(),
                values: values.collect(),
                active_flag: deactivate.map(|it| it.flag(mistakes)),
                consulted: consulted.clone(),
                ..Write::default()
            };
            let sweep = deactivate.map(|it| Sweep { scope: it.scope, at_most: it.at_most.unwrap_or(Percent(10.0)) });
            routes.push(Route {
                write,
                fields: chosen.iter().map(|it| it.1).collect(),
                locales,
                skip_if: skip_if.clone(),
                sweep,
            });
        }
        let values = routes.iter().flat_map(|route| &route.write.values);
        let mut names: Vec<_> = key.iter().chain(values).map(|column| column.name.as_str()).collect();
        if self.deactivate.as_ref().is_some_and(|it| names.contains(&it.field.as_str())) {
            mistakes.note(
                &["deactivate", "field"],
                "the write also sends a field to this column; leave it out with `fields`",
            );
        }
        names.sort_unstable();
        if let Some(twice) = names.windows(2).find(|pair| pair[0] == pair[1]) {
            mistakes.note(&["fields"], format!("`{}` would be written twice", twice[0]));
        }
        routes
    }

    /// The target's name for each field that is sent.
    fn chosen_fields(&self, columns: &[Column], mistakes: &mut Mistakes) -> Vec<(String, usize)> {
        let mut find = |at: &str, name: &String, field: &str| {
            Some((name.clone(), find_field(columns, field, &["fields", at], mistakes)?))
        };
        match &self.fields {
            None => columns.iter().map(|column| column.name.clone()).zip(0..).collect(),
            Some(FieldChoice::Named(names)) => {
                names.iter().zip(0..).filter_map(|(name, n)| find(&format!("{n}"), name, name)).collect()
            }
            Some(FieldChoice::Renamed(names)) => {
                names.iter().filter_map(|(name, field)| find(name, name, field)).collect()
            }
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
