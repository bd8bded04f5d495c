//! An object's description, checked against a write.

use std::collections::HashMap;

use bydawn_core::settings::suggestion;
use bydawn_core::target::{Fit, Mode, WriteFacts};
use bydawn_core::{Collation, Column, Context, Error, KeyRule, Kind, Result, list};
use serde::Deserialize;

use super::org::Org;
use super::stored_form::{Normalization, Null, StoredForm};
use crate::common::{self, Destination, LARGEST_REPLY, is_identifier};
use crate::keys::KeyKind;
use crate::{lists, spelling};

/// In an upload, this clears a field. An empty cell leaves it as it is.
pub const NULL: &str = "#N/A";

/// A list as the value of a multi-select. `None` if it is empty.
pub fn multi_select(elements: &str) -> Option<String> {
    Some(list::elements(elements).collect::<Vec<_>>().join(";")).filter(|joined| !joined.is_empty())
}

pub type Object = Destination<(), Schema>;

impl Object {
    /// Whether its rows have no external id to upsert by, so that only a look-up tells which of them are new.
    pub fn creates_children(&self) -> bool {
        self.write.mode == Mode::Upsert && self.write.each.is_some()
    }

    pub fn key_kinds(&self) -> Vec<KeyKind> {
        self.write.key.iter().map(|column| KeyKind { job: column.kind, target: self.schema().kind(column) }).collect()
    }
}

/// A column's name: `Name`, `Account.Ext__c` for a parent, or `Lead:Who.Email` for one of several types.
pub struct Path<'a> {
    pub object: Option<&'a str>,
    pub relationship: Option<&'a str>,
    pub field: &'a str,
}

impl<'a> Path<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let split = |text: &'a str, mark| text.split_once(mark).map_or((None, text), |(head, rest)| (Some(head), rest));
        let (object, rest) = split(name, ':');
        let (relationship, field) = split(rest, '.');
        let named = object.into_iter().chain(relationship).chain([field]).all(is_identifier);
        (named && (object.is_none() || relationship.is_some())).then_some(Self { object, relationship, field })
    }
}

#[derive(Deserialize)]
struct Description {
    fields: Vec<Field>,
    deletable: Option<bool>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Field {
    name: String,
    r#type: String,
    length: usize,
    precision: usize,
    scale: usize,
    digits: usize,
    createable: bool,
    updateable: bool,
    nillable: Option<bool>,
    defaulted_on_create: bool,
    external_id: bool,
    id_lookup: bool,
    case_sensitive: bool,
    restricted_picklist: bool,
    picklist_values: Vec<Choice>,
    relationship_name: Option<String>,
    reference_to: Vec<String>,
}

#[derive(Clone, Deserialize)]
struct Choice {
    value: String,
    active: bool,
}

/// What later calls need to know of the job's columns, by the job's names for them.
#[derive(Default)]
pub struct Schema {
    kinds: HashMap<String, Kind>,
    lengths: HashMap<String, usize>,
    forms: HashMap<String, StoredForm>,
    /// For a column that sets a parent, by a key or by its id, the field that holds the parent's id.
    pub lookups: HashMap<String, String>,
    /// The objects of the parents that columns name by a key.
    pub parents: Vec<String>,
    /// The write's values that can be set only when a row is created.
    pub set_once: Vec<Column>,
}

impl Schema {
    pub fn kind(&self, column: &Column) -> Kind {
        self.kinds.get(&column.name).copied().unwrap_or(column.kind)
    }

    /// `None` for a column that is not written.
    pub fn form(&self, column: &str) -> Option<StoredForm> {
        self.forms.get(column).copied()
    }

    pub fn null(&self, column: &Column) -> Null {
        self.form(&column.name).map_or(Null::Kept, |form| form.null)
    }

    /// About the most bytes that a row of these columns takes in a reply.
    pub fn width(&self, columns: &[Column]) -> usize {
        columns.iter().map(|column| column.name.len() + 30 + self.lengths.get(&column.name).unwrap_or(&0)).sum()
    }
}

impl Description {
    fn fetch(org: &Org, cx: &Context, object: &str) -> Result<Self> {
        let response = org.get(cx, &format!("sobjects/{object}/describe/"))?;
        if response.status() == 404 {
            return Err(Error::lasting(format!("Salesforce has no object `{object}` that this user may see"))
                .with_hint(
                    "Check `to` (a custom object's name ends in `__c`), `api_version` and the user's permissions",
                ));
        }
        org.success(response)?.json(LARGEST_REPLY)
    }

    fn field(&self, name: &str) -> Result<&Field, String> {
        self.fields.iter().find(|field| field.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            format!("there is no field `{name}`{}", suggestion(name, self.fields.iter().map(|field| &*field.name)))
        })
    }

    fn lookup(&self, relationship: &str) -> Result<&Field, String> {
        let named = || self.fields.iter().filter_map(|field| Some((field.relationship_name.as_deref()?, field)));
        named().find(|(name, _)| name.eq_ignore_ascii_case(relationship)).map(|(_, field)| field).ok_or_else(|| {
            format!(
                "there is no relationship `{relationship}`{}",
                suggestion(relationship, named().map(|(name, _)| name))
            )
        })
    }

    /// The field that a column sets, and the one that its values come from: the same, or a parent's.
    fn resolve(&self, org: &Org, cx: &Context, path: &Path<'_>) -> Result<Result<(Field, Field), String>> {
        let Some(relationship) = path.relationship else {
            return Ok(self.field(path.field).map(|field| (field.clone(), field.clone())));
        };
        let lookup = match self.lookup(relationship) {
            Ok(lookup) => lookup,
            Err(objection) => return Ok(Err(objection)),
        };
        let parent = match (path.object, &lookup.reference_to[..]) {
            (Some(_), [_]) => {
                let field = path.field;
                return Ok(Err(format!("`{relationship}` has only one type, so write `{relationship}.{field}`")));
            }
            (Some(object), several) if several.iter().any(|other| other.eq_ignore_ascii_case(object)) => object,
            (Some(object), several) => {
                return Ok(Err(format!("`{relationship}` may be {}, but not `{object}`", several.join(" or "))));
            }
            (None, [object]) => object,
            (None, several) => {
                let types = several.join(" or ");
                let field = path.field;
                return Ok(Err(format!("`{relationship}` may be {types}, so write `TYPE:{relationship}.{field}`")));
            }
        };
        let found = Self::fetch(org, cx, parent)?.field(path.field).map(|field| (lookup.clone(), field.clone()));
        Ok(found.map_err(|objection| format!("in `{parent}`, {objection}")))
    }
}

impl Field {
    fn kind(&self) -> Kind {
        match self.r#type.as_str() {
            "boolean" => Kind::Boolean,
            "int" | "long" => Kind::Integer,
            "double" | "currency" | "percent" => Kind::Decimal,
            "date" => Kind::Date,
            "datetime" => Kind::Datetime,
            _ => Kind::Text,
        }
    }

    /// Salesforce trims text before it stores it, and puts an email address in lower case.
    fn collation(&self, column: &Column) -> Collation {
        let keeps_case = self.case_sensitive && self.r#type != "email";
        let case = if keeps_case { Collation::EXACT } else { Collation::CASELESS };
        KeyKind { job: column.kind, target: self.kind() }.collation(case.loosest(Collation::TRIMMED))
    }

    /// How its values read back. `names_parent` is whether they are keys by which a parent is found.
    fn normalization(&self, names_parent: bool) -> Normalization {
        match self.r#type.as_str() {
            "id" | "reference" => Normalization::Id,
            "email" | "picklist" => Normalization::Caseless,
            "multipicklist" => Normalization::Set,
            "time" => Normalization::Time,
            _ if self.kind() != Kind::Text => Normalization::None,
            _ if names_parent && !self.case_sensitive => Normalization::Caseless,
            _ => Normalization::Trimmed,
        }
    }

    fn null(&self) -> Null {
        match self.kind() {
            Kind::Boolean => Null::Unchecked,
            _ if self.defaulted_on_create && self.nillable == Some(false) => Null::LeftOut,
            _ => Null::Kept,
        }
    }

    fn identifies(&self) -> bool {
        self.external_id || self.id_lookup
    }

    /// Each element must be one value of a multi-select, and all together must fit the field.
    fn list_fit(&self) -> Fit {
        let each = Fit::new(|element| {
            let is_one_value = !element.contains(';') && !element.trim().is_empty();
            (!is_one_value).then(|| "a value of a multi-select can neither be blank nor hold `;`".into())
        });
        let whole = self.fit(&Column::new(&self.name, Kind::Text), false);
        let whole = Fit::new(move |list| whole.as_ref()?.objection(&multi_select(list)?));
        lists::fit_of_elements(each).and(whole)
    }

    fn fit(&self, column: &Column, is_key: bool) -> Option<Fit> {
        if column.list {
            return Some(self.list_fit());
        }
        let mut fits = vec![Fit::new(|value| match value {
            NULL => {
                Some(format!("Salesforce reads the text `{NULL}` as null; add it to `null_values` if that is meant"))
            }
            "" => Some("Salesforce has no empty text, and would keep its old value; let the field become null".into()),
            _ => None,
        })];
        match self.kind() {
            Kind::Text if self.length > 0 => fits.push(Fit::characters(self.length)),
            Kind::Integer if self.digits > 0 => fits.push(Fit::digits(Some(self.digits), 0)),
            Kind::Decimal if self.precision > 0 => {
                fits.push(Fit::digits(Some(self.precision.saturating_sub(self.scale)), self.scale));
            }
            Kind::Datetime => fits.push(spelling::second_places(0)),
            _ => {}
        }
        if self.restricted_picklist && !self.picklist_values.is_empty() {
            let active = self.picklist_values.iter().filter(|choice| choice.active).map(|choice| choice.value.clone());
            fits.push(spelling::one_of(active.collect(), (self.r#type == "multipicklist").then_some(';')));
        }
        if is_key && matches!(self.r#type.as_str(), "id" | "reference") {
            // Results name a record by its long id, and a malformed one fails a whole look-up.
            fits.push(Fit::new(|id| {
                let long = id.len() == 18 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
                (!long).then(|| "expected a Salesforce id in its 18-character form".into())
            }));
        }
        spelling::fit(column.kind, self.kind(), fits)
    }
}

pub fn inspect(org: &Org, cx: &Context, object: &Object) -> Result<WriteFacts> {
    let write = &object.write;
    let description = Description::fetch(org, cx, &write.to)?;
    let mut schema = Schema::default();
    let mut facts = WriteFacts::default();
    let mut objections = Vec::new();
    let mut collations = Vec::new();
    let written = write.key.len()..write.key.len() + common::written_columns(write).len();
    for (place, column) in common::all_columns(write).iter().enumerate() {
        let name = &column.name;
        let is_key = place < written.start;
        let Some(path) = Path::parse(name) else { continue };
        let (own, source) = match description.resolve(org, cx, &path)? {
            Ok(fields) => fields,
            Err(objection) => {
                objections.push(objection);
                continue;
            }
        };
        schema.kinds.insert(name.clone(), source.kind());
        schema.lengths.insert(name.clone(), source.length);
        if place >= written.end {
            continue;
        }
        if is_key {
            collations.push(source.collation(column));
            if object.creates_children() && !own.createable {
                objections.push(format!("`{}` is read-only for this user", own.name));
            }
            let must_identify =
                if object.creates_children() { path.relationship.is_some() } else { write.mode == Mode::Upsert };
            if must_identify && !source.identifies() {
                objections.push(format!("the key `{name}` is not an External ID field"));
            }
        } else if column.list && own.r#type != "multipicklist" {
            objections.push(format!("`{name}` is no multi-select picklist, so it cannot take a list"));
        } else if !own.updateable && !own.createable {
            objections.push(format!("`{}` is read-only for this user", own.name));
        } else if !own.updateable && (write.mode == Mode::Update || !write.values.contains(column)) {
            objections.push(format!("`{}` is read-only once a row has been created", own.name));
        } else {
            let names_parent = path.relationship.is_some();
            if names_parent && !source.identifies() {
                objections.push(format!("`{name}` cannot name a parent, since it is not an External ID field"));
            }
            if names_parent {
                schema.parents.extend(path.object.map(str::to_owned).or(own.reference_to.first().cloned()));
            }
            if own.r#type == "reference" {
                schema.lookups.insert(name.clone(), own.name.clone());
            }
            schema.set_once.extend((!own.updateable).then(|| column.clone()));
            let normalization = if column.list { Normalization::List } else { source.normalization(names_parent) };
            let form = StoredForm { normalization, null: own.null() };
            schema.forms.insert(name.clone(), form);
        }
        facts.fits.extend(source.fit(column, is_key).map(|fit| (name.clone(), fit)));
    }
    if write.deletes && description.deletable == Some(false) {
        let advice = "allow that, or give the write a `deactivate` (or a log `delete_old = false`)";
        objections.push(format!("this user may not delete its rows; {advice}"));
    }
    common::reject(write, objections, "A field that the user has no permission for looks as if it were not there")?;
    facts.key_rule = KeyRule::new(collations);
    object.set_key_rule(&facts.key_rule);
    object.learn(schema);
    // A new row gets the active flag, and one that someone switched off does not.
    facts.needs_presence = write.active_flag.is_some();
    Ok(facts)
}
