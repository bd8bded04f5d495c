//! Learning what a record type is like: from the metadata catalog where the role may read it, and by trying SuiteQL.

use std::collections::HashMap;

use bydawn_core::settings::suggestion;
use bydawn_core::target::{Fit, Mode, Nested, WriteFacts};
use bydawn_core::{Column, Context, Error, ErrorKind, Kind, Result};
use bydawn_net::http::{Request, percent_encode};
use serde::Deserialize;
use serde_json::Value;

use super::account::Account;
use super::error_reply::ErrorReply;
use super::record_type::{NetSuiteWrite, RecordType, Schema};
use super::sublist::LineFields;
use super::suiteql::probe;
use super::{external_id, items, multi_select};
use crate::common::{self, LARGEST_REPLY};
use crate::resolver::only_reads;
use crate::{lists, spelling};

#[derive(Deserialize)]
struct Catalog {
    properties: HashMap<String, Property>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Property {
    r#type: Value,
    format: String,
    max_length: Option<usize>,
    read_only: bool,
    #[serde(rename = "$ref")]
    link: Option<String>,
    properties: Value,
    /// What an array holds.
    items: Value,
}

/// What a field holds.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    Value,
    Reference,
    MultiSelect,
    /// Or a subrecord, such as an address.
    Sublist,
}

impl Property {
    /// A multi-select and a sublist have the same wrapper. A sublist's lines have fields of their own, or a type that is
    /// named after the record's, as in `inventoryItem-locationsCollection`. Not every such name ends in `Collection`:
    /// an item's prices are an `inventoryItem-price`, and a subrecord is named alike.
    fn shape(&self) -> Shape {
        const OF_A_REFERENCE: [&str; 4] = ["id", "refName", "externalId", "links"];
        let items = &self.properties["items"];
        let line = &items["items"];
        let type_name = |link: &str| link.rsplit('/').next().unwrap_or_default().to_owned();
        let own_type = self.link.as_deref().map(type_name).unwrap_or_default();
        let line_type = line["$ref"].as_str().map(type_name).unwrap_or_default();
        let mut line_fields = line["properties"].as_object().into_iter().flat_map(|fields| fields.keys());
        let has_lines = line_fields.any(|name| !OF_A_REFERENCE.contains(&name.as_str()));
        if has_lines || own_type.contains('-') || line_type.contains('-') {
            Shape::Sublist
        } else if !items.is_null() || own_type.ends_with("Collection") {
            Shape::MultiSelect
        } else if self.link.is_some() || self.r#type == "object" {
            Shape::Reference
        } else {
            Shape::Value
        }
    }

    fn kind(&self) -> Option<Kind> {
        Some(match (self.r#type.as_str()?, self.format.as_str()) {
            ("boolean", _) => Kind::Boolean,
            ("integer", _) => Kind::Integer,
            ("number", _) => Kind::Decimal,
            ("string", "date") => Kind::Date,
            ("string", "date-time") => Kind::Datetime,
            ("string", _) => Kind::Text,
            _ => return None,
        })
    }
}

/// `None` if the account or the role has no catalog.
fn fetch_catalog(account: &Account, cx: &Context, name: &str) -> Result<Option<Catalog>> {
    let url = common::below(&account.root, &format!("record/v1/metadata-catalog/{name}"));
    let request = Request::get(url).header("accept", "application/schema+json").interruptible();
    let mut response = account.client.send(cx, &request)?;
    if response.is_success() {
        return response.json(LARGEST_REPLY).map(Some);
    }
    let absent = matches!(response.status(), 400 | 403..=406 | 501);
    let error = ErrorReply::read(response).explained();
    if absent && error.kind() != ErrorKind::Throttled { Ok(None) } else { Err(error) }
}

/// The fields of a sublist's lines, which the catalog has in place or under further names. `None` if it does not tell.
fn line_properties(account: &Account, cx: &Context, sublist: &Property) -> Result<Option<HashMap<String, Property>>> {
    let members = |link: Option<&str>, in_place: &Value| match link.and_then(|link| link.rsplit('/').next()) {
        Some(name) => Ok(fetch_catalog(account, cx, &percent_encode(name))?.map(|catalog| catalog.properties)),
        None => Ok::<_, Error>(HashMap::<String, Property>::deserialize(in_place).ok()),
    };
    let wrapper = members(sublist.link.as_deref(), &sublist.properties)?;
    let Some(list) = wrapper.as_ref().and_then(|wrapper| wrapper.get("items")) else { return Ok(None) };
    members(list.items["$ref"].as_str(), &list.items["properties"])
}

/// What is known of a sublist's fields, and what its lines must keep to. `known` are the catalog's fields for a line.
fn inspect_lines(
    nested: &Nested,
    known: Option<HashMap<String, Property>>,
    settings: &NetSuiteWrite,
    objections: &mut Vec<String>,
) -> (LineFields, Option<Fit>) {
    let mut fields = LineFields::default();
    let mut all_fits = Vec::new();
    for member in &nested.members {
        let (name, path) = (&member.name, nested.path_of(member));
        let property = known.iter().flatten().find(|(other, _)| other.eq_ignore_ascii_case(name)).map(|it| it.1);
        if let Some(known) = known.as_ref().filter(|_| property.is_none()) {
            objections
                .push(format!("there is no field `{path}`{}", suggestion(name, known.keys().map(String::as_str))));
        }
        if property.is_some_and(|property| property.read_only) {
            objections.push(format!("`{path}` is read-only"));
        }
        let is_json = member.whole_kind() == Kind::Json;
        match property.map(Property::shape) {
            _ if member.list => objections.push(format!("`{path}` is a list, which a line cannot take")),
            _ if settings.references.contains(&path) => fields.references.push(name.clone()),
            Some(Shape::Reference) if !is_json => fields.references.push(name.clone()),
            Some(Shape::MultiSelect | Shape::Sublist) if !is_json => {
                objections.push(format!("`{path}` is a subrecord or a multi-select, which in a line takes only json"));
            }
            _ => {}
        }
        let kind = property.and_then(Property::kind).unwrap_or(member.kind);
        let mut fits = Vec::from_iter(property.and_then(|property| property.max_length).map(Fit::characters));
        fits.extend((kind == Kind::Datetime).then(|| spelling::second_places(0)));
        all_fits.extend(spelling::fit(member.kind, kind, fits).map(|fit| (name.clone(), fit)));
        fields.kinds.insert(name.clone(), kind);
    }
    (fields, lists::fit_of_lines(all_fits))
}

pub fn inspect(account: &Account, cx: &Context, record_type: &RecordType) -> Result<WriteFacts> {
    let write = &record_type.write;
    let mut schema = Schema::default();
    let mut objections = Vec::new();
    let mut facts = WriteFacts {
        // A record that was made without our external id must be updated, and not made again.
        needs_presence: true,
        ..WriteFacts::default()
    };
    let catalog = fetch_catalog(account, cx, &write.to)?;
    let written = common::written_columns(write);
    for column in write.key.iter().chain(&written) {
        let name = &column.name;
        let mut kind = column.kind;
        let mut fits = Vec::new();
        let properties = catalog.as_ref().map(|catalog| &catalog.properties);
        let property =
            properties.into_iter().flatten().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|it| it.1);
        // What is only searched need be no more than a column in SuiteQL.
        if let Some(properties) = properties.filter(|_| property.is_none() && !only_reads(write)) {
            let hint = suggestion(name, properties.keys().map(String::as_str));
            objections.push(format!("there is no field `{name}`{hint}"));
            continue;
        }
        if let Some(nested) = common::nested(write, name) {
            if property.is_some_and(|property| matches!(property.shape(), Shape::Value | Shape::Reference)) {
                objections.push(format!("`{name}` is no sublist"));
            }
            let known = property.map(|property| line_properties(account, cx, property)).transpose()?.flatten();
            let (fields, fit) = inspect_lines(nested, known, &record_type.settings, &mut objections);
            schema.sublists.insert(name.clone(), fields);
            facts.fits.extend(fit.map(|fit| (name.clone(), fit)));
            continue;
        }
        if let Some(property) = property {
            if property.read_only && (write.mode == Mode::Upsert || written.contains(column)) {
                objections.push(format!("`{name}` is read-only"));
            }
            let holds_ids = matches!(column.kind, Kind::Text | Kind::Integer) && write.values.contains(column);
            match property.shape() {
                _ if record_type.settings.multi_selects.contains(name) => {}
                Shape::Value | Shape::Reference if column.list => {
                    objections.push(format!("`{name}` is no multi-select, so it cannot take a list"));
                }
                Shape::Value => {}
                Shape::Reference => schema.references.push(name.clone()),
                Shape::MultiSelect if holds_ids => schema.multi_selects.push(name.clone()),
                Shape::MultiSelect | Shape::Sublist => {
                    objections.push(format!(
                        "`{name}` is a sublist, a subrecord or a multi-select, which cannot take this field's values; \
                         a sublist takes children, with `nest`"
                    ));
                }
            }
            kind = property.kind().unwrap_or(kind);
            fits.extend(property.max_length.map(Fit::characters));
        }
        match kind {
            _ if external_id::is_column(column) && written.contains(column) => {
                fits.push(Fit::new(external_id::objection))
            }
            _ if column.list
                || schema.multi_selects.contains(name)
                || record_type.settings.multi_selects.contains(name) =>
            {
                fits.push(multi_select::fit(column.list));
            }
            Kind::Datetime => fits.push(spelling::second_places(0)),
            _ => {}
        }
        schema.kinds.insert(name.clone(), kind);
        // SuiteQL finds a record by its internal id, or by a reference, only if that is given as a number.
        let is_id = name.eq_ignore_ascii_case("id")
            || schema.references.contains(name)
            || record_type.settings.references.contains(name);
        if is_id && write.key.contains(column) {
            kind = Kind::Integer;
        }
        facts.fits.extend(spelling::fit(column.kind, kind, fits).map(|fit| (name.clone(), fit)));
    }
    common::reject(write, objections, "Fields go by their ids, such as `custitem_brand`, and need the role's access")?;
    (facts.vacant, schema.unreadable) = probe_columns(account, cx, record_type)?;
    for name in items::OPTIONAL_COLUMNS.into_iter().filter(|_| record_type.holds_items()) {
        if probe(account, cx, record_type, &[Column::new(name, Kind::Text)])?.is_ok() {
            schema.item_columns.push(name);
        }
    }
    record_type.learn(schema);
    facts.key_rule = record_type.derive_key_rule();
    record_type.set_key_rule(&facts.key_rule);
    Ok(facts)
}

/// Whether the table is empty, and the values that SuiteQL does not have. One unknown column fails a whole query.
fn probe_columns(account: &Account, cx: &Context, record_type: &RecordType) -> Result<(bool, Vec<String>)> {
    let write = &record_type.write;
    let needed = [&write.key[..], &write.consulted].concat();
    let values: Vec<_> =
        write.values.iter().filter(|column| common::nested(write, &column.name).is_none()).cloned().collect();
    if let Ok(has_rows) = probe(account, cx, record_type, &[&needed[..], &values].concat())? {
        return Ok((!has_rows, Vec::new()));
    }
    let has_rows = probe(account, cx, record_type, &needed)?.map_err(|error| {
        error.context(format_args!("looking up `{}` with SuiteQL", write.to)).with_hint(
            "Check `to`, `table`, `columns`, the key, `resolve` and `skip_if`, and that the role has the SuiteAnalytics Workbook \
             permission",
        )
    })?;
    let mut unreadable = Vec::new();
    for column in &values {
        if probe(account, cx, record_type, std::slice::from_ref(column))?.is_err() {
            unreadable.push(column.name.clone());
        }
    }
    Ok((!has_rows, unreadable))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_fields_shape_follows_from_the_name_of_its_type() {
        let link = |name: &str| json!({ "$ref": format!("/services/rest/record/v1/metadata-catalog/{name}") });
        let list_of = |name| json!({ "type": "object", "properties": { "items": { "items": link(name) } } });
        for (schema, shape) in [
            (json!({ "type": "string" }), Shape::Value),
            (link("nsResource"), Shape::Reference),
            (link("subsidiaryCollection"), Shape::MultiSelect),
            (list_of("subsidiary"), Shape::MultiSelect),
            (link("inventoryItem-price"), Shape::Sublist),
            (link("inventoryItem-locationsCollection"), Shape::Sublist),
            (list_of("inventoryItem-priceElement"), Shape::Sublist),
        ] {
            assert_eq!(Property::deserialize(&schema).unwrap().shape(), shape, "{schema}");
        }
    }
}
