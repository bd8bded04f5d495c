//! How each of a write's columns is spelt for the service, and which values it would not keep.

use std::collections::{BTreeMap, HashMap};

use bydawn_core::settings::suggestion;
use bydawn_core::target::Fit;
use bydawn_core::{Column, Kind, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::metadata::{Metadata, Property};
use crate::common::{self, Destination};
use crate::keys::KeyKind;
use crate::spelling::{self, canonical};

pub type EntitySet = Destination<ODataWrite, Schema>;

/// What only a write to an OData service has.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ODataWrite {
    /// The fields that are associations, by the service's names. Their values are keys of the related entities. Default:
    /// those that `$metadata` shows.
    pub(super) associations: BTreeMap<String, Association>,
    /// Whether the service takes text keys that differ only in case for one. Default: found out by looking up one of the
    /// set's first entities in another case, and `false` if none of those has a letter in its key.
    pub(super) keys_ignore_case: Option<bool>,
}

/// Where an association leads.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Association {
    /// The related entity set.
    pub(super) to: String,
    /// The property that is its key.
    pub(super) key: String,
}

/// A property, or an association and the key of the entity that it leads to.
#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub kind: Kind,
    pub association: Option<Association>,
    quoting: Quoting,
}

#[derive(Clone)]
enum Quoting {
    ByKind,
    Guid,
    /// With its type's name.
    Enumeration(String),
}

impl Field {
    fn new(name: &str, property: &Property, metadata: &Metadata) -> Self {
        let kind = match property.type_name.as_str() {
            "Edm.Boolean" => Kind::Boolean,
            "Edm.Byte" | "Edm.SByte" | "Edm.Int16" | "Edm.Int32" | "Edm.Int64" => Kind::Integer,
            "Edm.Decimal" | "Edm.Double" | "Edm.Single" => Kind::Decimal,
            "Edm.Date" => Kind::Date,
            "Edm.DateTimeOffset" => Kind::Datetime,
            _ => Kind::Text,
        };
        let quoting = match &property.type_name {
            name if name == "Edm.Guid" => Quoting::Guid,
            name if metadata.members(name).is_some() => Quoting::Enumeration(name.clone()),
            _ => Quoting::ByKind,
        };
        Self { name: name.to_owned(), kind, association: None, quoting }
    }

    /// A value as it stands in an address, before escaping. `None` if the property cannot hold it.
    pub fn literal(&self, value: &str) -> Option<String> {
        let value = canonical(self.kind, value)?;
        let quoted = || format!("'{}'", value.replace('\'', "''"));
        match &self.quoting {
            Quoting::Guid => is_guid(&value).then(|| value.to_string()),
            Quoting::Enumeration(name) => Some(format!("{name}{}", quoted())),
            Quoting::ByKind => Some(if self.kind == Kind::Text { quoted() } else { value.to_string() }),
        }
    }

    pub fn is_guid(&self) -> bool {
        matches!(self.quoting, Quoting::Guid)
    }

    /// Whether it holds any text, so that the service's database decides how that is compared.
    pub fn is_free_text(&self) -> bool {
        self.kind == Kind::Text && matches!(self.quoting, Quoting::ByKind)
    }

    /// What a filter calls it.
    pub fn path(&self) -> String {
        self.association.as_ref().map_or_else(|| self.name.clone(), |related| format!("{}/{}", self.name, related.key))
    }
}

fn is_guid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}

fn fits(property: &Property, metadata: &Metadata) -> Vec<Fit> {
    let within = |least: i64, most: i64| {
        Fit::new(move |value| {
            let number = canonical(Kind::Integer, value).and_then(|number| number.parse::<i64>().ok());
            let fits = number.is_some_and(|number| (least..=most).contains(&number));
            (!fits).then(|| format!("{value} is outside the target's range of {least} to {most}"))
        })
    };
    let Property { precision, scale, .. } = *property;
    let by_type = match property.type_name.as_str() {
        "Edm.String" => property.max_length.map(Fit::characters),
        "Edm.Decimal" => scale.map(|scale| Fit::digits(precision.map(|digits| digits.saturating_sub(scale)), scale)),
        "Edm.Double" => Some(spelling::significant_digits(15)),
        "Edm.Single" => Some(spelling::significant_digits(6)),
        "Edm.Byte" => Some(within(0, 255)),
        "Edm.SByte" => Some(within(-128, 127)),
        "Edm.Int16" => Some(within(i16::MIN.into(), i16::MAX.into())),
        "Edm.Int32" => Some(within(i32::MIN.into(), i32::MAX.into())),
        "Edm.DateTimeOffset" => precision.map(spelling::second_places),
        "Edm.Guid" => Some(Fit::new(|value| (!is_guid(value)).then(|| "expected a GUID".into()))),
        name => metadata.members(name).map(|members| spelling::one_of(members.clone(), Some(','))),
    };
    by_type.into_iter().collect()
}

#[derive(Default)]
pub struct Schema {
    fields: HashMap<String, Field>,
    /// The entity's own key, which need not be the job's. Empty without `$metadata`.
    key: Vec<Field>,
}

impl EntitySet {
    pub fn field(&self, column: &Column) -> Field {
        self.schema().fields.get(&column.name).cloned().unwrap_or_else(|| Field {
            name: column.name.clone(),
            kind: column.kind,
            association: self.settings.associations.get(&column.name).cloned(),
            quoting: Quoting::ByKind,
        })
    }

    pub fn fields(&self, columns: &[Column]) -> Vec<Field> {
        columns.iter().map(|column| self.field(column)).collect()
    }

    pub fn key_kinds(&self) -> Vec<KeyKind> {
        self.write.key.iter().map(|column| KeyKind { job: column.kind, target: self.field(column).kind }).collect()
    }

    /// The properties by which an entity is addressed.
    pub fn entity_key(&self) -> Vec<Field> {
        if self.schema().key.is_empty() { self.fields(&self.write.key) } else { self.schema().key.clone() }
    }

    /// The key of the entity that an association leads to.
    fn related_key<'a>(&self, name: &str, metadata: &'a Metadata) -> Result<(Association, &'a Property), String> {
        let stated = self.settings.associations.get(name);
        let bound = metadata.sets.get(&self.write.to).and_then(|set| set.bindings.get(name));
        let to = stated.map(|association| &association.to).or(bound);
        let related = to.and_then(|to| Some((to, metadata.entity(to)?)));
        let (to, related) =
            related.ok_or(format!("`{name}` leads to no known entity set, so name one in `associations`"))?;
        match related.key[..] {
            [key] if stated.is_none_or(|association| association.key == key.name) => {
                Ok((Association { to: to.clone(), key: key.name.clone() }, key))
            }
            [key] => Err(format!("the key of `{to}` is `{}`, and `{name}` must be set by that", key.name)),
            _ => Err(format!("`{name}` cannot be set from one field, since the key of `{to}` has several")),
        }
    }

    /// Checks the write against the metadata, keeps what it learns, and returns the fits.
    pub fn check_against(&self, metadata: &Metadata) -> Result<Vec<(String, Fit)>> {
        let Some(entity) = metadata.entity(&self.write.to) else { return Ok(Vec::new()) };
        let mut fields = HashMap::new();
        let mut all_fits = Vec::new();
        let mut objections = Vec::new();
        for Column { name, kind } in common::all_columns(&self.write) {
            let source = match entity.properties.iter().find(|property| property.name == name) {
                _ if fields.contains_key(&name) => continue,
                None if entity.open => continue,
                None => {
                    let hint = suggestion(&name, entity.properties.iter().map(|property| &*property.name));
                    Err(format!("there is no property `{name}`{hint}"))
                }
                Some(list) if list.type_name.starts_with("Collection(") => Err(format!("`{name}` is a list")),
                Some(link) if link.is_association => self.related_key(&name, metadata).map(|(to, key)| (Some(to), key)),
                Some(_) if self.settings.associations.contains_key(&name) => Err(format!("`{name}` is no association")),
                Some(property) => Ok((None, *property)),
            };
            match source {
                Ok((association, property)) => {
                    let field = Field { association, ..Field::new(&name, property, metadata) };
                    all_fits.extend(
                        spelling::fit(kind, field.kind, fits(property, metadata)).map(|fit| (name.clone(), fit)),
                    );
                    fields.insert(name, field);
                }
                Err(objection) => objections.push(objection),
            }
        }
        common::reject(&self.write, objections, "Use the names that the service publishes, in their letter case")?;
        let key = entity.key.iter().map(|property| Field::new(&property.name, property, metadata)).collect();
        self.learn(Schema { fields, key });
        Ok(all_fits)
    }
}
