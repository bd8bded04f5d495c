//! Learning what a record type is like: from the metadata catalog where the role may read it, and by trying SuiteQL.

use std::collections::HashMap;

use bydawn_core::settings::suggestion;
use bydawn_core::target::{Fit, Mode, WriteFacts};
use bydawn_core::{Column, Context, ErrorKind, Kind, Result};
use bydawn_net::http::Request;
use serde::Deserialize;
use serde_json::Value;

use super::account::Account;
use super::error_reply::ErrorReply;
use super::record_type::{RecordType, Schema};
use super::suiteql::probe;
use super::{external_id, items, multi_select};
use crate::common::{self, LARGEST_REPLY};
use crate::spelling;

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
}

/// What a field holds.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Value,
    Reference,
    MultiSelect,
    Sublist,
}

impl Property {
    /// A multi-select and a sublist have the same wrapper. A sublist's lines have fields of their own, or a type that is
    /// named after the record's, as in `inventoryItem-priceCollection`.
    fn shape(&self) -> Shape {
        const OF_A_REFERENCE: [&str; 4] = ["id", "refName", "externalId", "links"];
        let items = &self.properties["items"];
        let line = &items["items"];
        let type_name = |link: &str| link.rsplit('/').next().unwrap_or_default().to_owned();
        let own_type = self.link.as_deref().map(type_name).unwrap_or_default();
        let line_type = line["$ref"].as_str().map(type_name).unwrap_or_default();
        if items.is_null() && !own_type.ends_with("Collection") {
            return if self.link.is_some() || self.r#type == "object" { Shape::Reference } else { Shape::Value };
        }
        let mut line_fields = line["properties"].as_object().into_iter().flat_map(|fields| fields.keys());
        let has_lines = line_fields.any(|name| !OF_A_REFERENCE.contains(&name.as_str()));
        if has_lines || own_type.contains('-') || line_type.contains('-') { Shape::Sublist } else { Shape::MultiSelect }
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
        if let Some(Catalog { properties }) = &catalog {
            let Some((_, property)) = properties.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) else {
                let hint = suggestion(name, properties.keys().map(String::as_str));
                objections.push(format!("there is no field `{name}`{hint}"));
                continue;
            };
            if property.read_only && (write.mode == Mode::Upsert || written.contains(column)) {
                objections.push(format!("`{name}` is read-only"));
            }
            let holds_ids = matches!(column.kind, Kind::Text | Kind::Integer) && write.values.contains(column);
            match property.shape() {
                _ if record_type.settings.multi_selects.contains(name) => {}
                Shape::Value => {}
                Shape::Reference => schema.references.push(name.clone()),
                Shape::MultiSelect if holds_ids => schema.multi_selects.push(name.clone()),
                Shape::MultiSelect | Shape::Sublist => {
                    objections.push(format!(
                        "`{name}` is a sublist or a multi-select, which cannot take this field's values"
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
            _ if schema.multi_selects.contains(name) || record_type.settings.multi_selects.contains(name) => {
                fits.push(multi_select::fit());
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
    if let Ok(has_rows) = probe(account, cx, record_type, &[&needed[..], &write.values].concat())? {
        return Ok((!has_rows, Vec::new()));
    }
    let has_rows = probe(account, cx, record_type, &needed)?.map_err(|error| {
        error.context(format_args!("looking up `{}` with SuiteQL", write.to)).with_hint(
            "Check `to`, `table`, `columns`, the key and `skip_if`, and that the role has the SuiteAnalytics Workbook \
             permission",
        )
    })?;
    let mut unreadable = Vec::new();
    for column in &write.values {
        if probe(account, cx, record_type, std::slice::from_ref(column))?.is_err() {
            unreadable.push(column.name.clone());
        }
    }
    Ok((!has_rows, unreadable))
}
