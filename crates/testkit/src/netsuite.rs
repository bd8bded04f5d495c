//! A strict NetSuite account: a login by certificate, SuiteQL, the metadata catalog, and records with their sublists.

use std::collections::HashMap;
use std::path::Path;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use ring::rand::SystemRandom;
use ring::signature::{self, EcdsaKeyPair, KeyPair, UnparsedPublicKey};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::fake::{Fake, Fields, Service, Tables, decoded, members, quoted};
use crate::http::{Reply, Request};

pub type NetSuite = Fake<Account>;

/// Table, field and type.
const FIELDS: [(&str, &str, &str); 23] = [
    ("item", "externalId", "string"),
    ("item", "isInactive", "boolean"),
    ("item", "custitem_pim_id", "string"),
    ("item", "custitem_brand", "string"),
    ("item", "custitem_upc", "string"),
    ("item", "custitem_weight_kg", "number"),
    ("item", "custitem_pack_quantity", "integer"),
    ("item", "class", "object"),
    ("item", "subsidiary", "multi-select"),
    ("item", "price", "sublist"),
    ("item", "salesDescription", "string"),
    ("item", "vendorName", "string"),
    (COPY, "externalId", "string"),
    (COPY, "isInactive", "boolean"),
    (COPY, "custrecord_pim_id", "string"),
    (COPY, "custrecord_locale", "string"),
    (COPY, "custrecord_name", "string"),
    (COPY, "custrecord_marketing_copy", "string"),
    (COPY, "custrecord_price", "number"),
    (COPY, "custrecord_rank", "integer"),
    (COPY, "custrecord_live", "boolean"),
    (COPY, "custrecord_from", "date"),
    (COPY, "custrecord_seen", "date-time"),
];
/// The fields of a line in an item's sublist `price`, and their types.
const PRICE_FIELDS: [(&str, &str); 3] = [("priceLevel", "object"), ("quantity", "integer"), ("price", "number")];
/// Record type, and its `itemtype`, `subtype` and `islotitem`.
const ITEM_TYPES: [(&str, [&str; 3]); 4] = [
    ("inventoryItem", ["InvtPart", "", "F"]),
    ("lotNumberedInventoryItem", ["InvtPart", "", "T"]),
    ("assemblyItem", ["Assembly", "", "F"]),
    ("nonInventorySaleItem", ["NonInvtPart", "Sale", "F"]),
];
/// The fields that have another name in SuiteQL, which is also their name in the tables.
const COLUMNS: [(&str, &str); 2] = [("salesDescription", "description"), ("vendorName", "vendorcode")];
pub const COPY: &str = "customrecord_item_copy";

pub struct Account {
    /// `item` and [`COPY`].
    pub tables: Tables,
    /// A write that leaves a record with one of these values is refused with its message.
    pub refuse: HashMap<String, String>,
    /// The lines of each item's sublist `price`, by its internal id, as JSON.
    pub prices: HashMap<i64, Vec<String>>,
    pub offers_catalog: bool,
    /// Whether the role has the permission to write.
    pub may_edit: bool,
    pub token_seconds: u64,
    pub query_page: usize,
    /// The writes that landed.
    pub writes: usize,
    logins: usize,
    key: Vec<u8>,
}

impl Default for Account {
    fn default() -> Self {
        let columns = |table: &str| -> String {
            FIELDS
                .iter()
                .filter(|field| field.0 == table && field.2 != "sublist")
                .map(|field| format!(", {} TEXT", column_of(field.1)))
                .collect()
        };
        let (item, copy) = (columns("item"), columns(COPY));
        let key = EcdsaKeyPair::generate_pkcs8(&signature::ECDSA_P256_SHA256_FIXED_SIGNING, &SystemRandom::new());
        Self {
            tables: Tables::new(&format!(
                "CREATE TABLE item (id INTEGER PRIMARY KEY, itemtype TEXT, subtype TEXT, islotitem TEXT{item});
                 CREATE TABLE {COPY} (id INTEGER PRIMARY KEY AUTOINCREMENT{copy});
                 CREATE INDEX external ON {COPY} (externalid COLLATE NOCASE);"
            )),
            refuse: HashMap::new(),
            prices: HashMap::new(),
            offers_catalog: true,
            may_edit: true,
            token_seconds: 3600,
            query_page: 1000,
            writes: 0,
            logins: 0,
            key: key.unwrap().as_ref().to_vec(),
        }
    }
}

/// An error as NetSuite words it.
pub fn error(status: u16, code: &str, detail: &str) -> Reply {
    let details = json!([{ "detail": detail, "o:errorCode": code }]);
    Reply::json(status, &json!({ "title": "Bad Request", "status": status, "o:errorDetails": details }))
}

fn column_of(field: &str) -> String {
    COLUMNS.iter().find(|(name, _)| *name == field).map_or(field, |(_, column)| column).to_lowercase()
}

fn table_of(record_type: &str) -> Option<&'static str> {
    if record_type == COPY { Some(COPY) } else { item_columns(record_type).map(|_| "item") }
}

fn item_columns(record_type: &str) -> Option<Vec<(&'static str, &'static str)>> {
    let (_, values) = ITEM_TYPES.iter().find(|(name, _)| *name == record_type)?;
    Some(["itemtype", "subtype", "islotitem"].into_iter().zip(*values).collect())
}

/// A JSON value as it is stored, if it is of the field's type.
fn stored(kind: &str, json: &str) -> Option<Option<String>> {
    Some(Some(match (kind, serde_json::from_str(json).ok()?) {
        (_, Value::Null) => return Some(None),
        ("boolean", Value::Bool(checked)) => if checked { "T" } else { "F" }.into(),
        ("number" | "integer", Value::Number(_)) => json.into(),
        ("string" | "date" | "date-time", Value::String(text)) => text,
        ("object", reference) => reference["id"].as_str()?.into(),
        ("multi-select", list) => {
            let ids = list["items"].as_array()?.iter().rev().map(|item| item["id"].as_str());
            ids.collect::<Option<Vec<_>>>()?.join(", ")
        }
        _ => return None,
    }))
}

impl Account {
    /// Writes the key of the certificate `cert-1`, which is mapped to the client `sync`.
    pub fn write_key(&self, path: &Path) {
        let (label, key) = ("PRIVATE KEY", BASE64_STANDARD.encode(&self.key));
        std::fs::write(path, format!("-----BEGIN {label}-----\n{key}\n-----END {label}-----\n")).unwrap();
    }

    /// Makes an item, and returns its internal id.
    pub fn add_item(&self, record_type: &str, pim_id: &str, inactive: bool) -> i64 {
        let own = [("custitem_pim_id", pim_id), ("isinactive", if inactive { "T" } else { "F" })];
        self.tables.insert("item", &[&item_columns(record_type).unwrap()[..], &own].concat())
    }

    fn admits(&self, request: &Request) -> Option<bool> {
        let assertion = request.form("client_assertion")?;
        let parts: Vec<_> =
            assertion.split('.').map(|part| BASE64_URL_SAFE_NO_PAD.decode(part).ok()).collect::<Option<_>>()?;
        let [header, claims] = [0, 1].map(|n| serde_json::from_slice::<Value>(&parts[n]).unwrap_or_default());
        let key =
            EcdsaKeyPair::from_pkcs8(&signature::ECDSA_P256_SHA256_FIXED_SIGNING, &self.key, &SystemRandom::new());
        let key = UnparsedPublicKey::new(&signature::ECDSA_P256_SHA256_FIXED, key.ok()?.public_key().as_ref().to_vec());
        key.verify(assertion.rsplit_once('.')?.0.as_bytes(), &parts[2]).ok()?;
        let audience = format!("http://{}{}", request.header("host")?, request.path());
        let named =
            [&header["alg"], &header["kid"], &claims["iss"], &claims["aud"]] == ["ES256", "cert-1", "sync", &audience];
        Some(named && claims["exp"].as_i64()? - claims["iat"].as_i64()? < 3600)
    }

    fn query(&self, statement: &str) -> Reply {
        if statement.split(" IN (").skip(1).any(|list| list.matches(", ").count() >= 1000) {
            return error(400, "INVALID_PARAMETER", "maximum number of expressions in a list is 1000");
        }
        let sql = (statement.replace("FETCH FIRST 1 ROWS ONLY", "LIMIT 1").replace("SYS_EXTRACT_UTC(", "datetime("))
            .replace("TO_CHAR(", "substr(")
            .replace("TO_TIMESTAMP(", "substr(")
            .replace("'YYYY-MM-DD HH24:MI:SS')", "1, 19)")
            .replace("'YYYY-MM-DD')", "1, 10)");
        match self.tables.select(&sql) {
            Ok(rows) => {
                let items: Vec<&Fields> = rows.iter().take(self.query_page).collect();
                Reply::json(
                    200,
                    &json!({ "hasMore": items.len() < rows.len(), "items": items, "totalResults": rows.len() }),
                )
            }
            Err(message) => error(400, "INVALID_PARAMETER", &format!("Invalid search query: {message}")),
        }
    }

    fn write(&mut self, request: &Request, record_type: &str, address: &str) -> Result<(), Reply> {
        let missing = || error(404, "NONEXISTENT_ID", "The record instance does not exist.");
        let table = table_of(record_type).ok_or_else(missing)?;
        if !self.may_edit {
            return Err(error(403, "INSUFFICIENT_PERMISSION", "You need a higher level of the permission."));
        }
        let type_columns = item_columns(record_type).unwrap_or_default();
        let of_type: String = type_columns.iter().map(|(name, value)| format!(" AND {name} = '{value}'")).collect();
        let mut values: Vec<_> = type_columns.iter().map(|&(name, value)| (name.into(), Some(value.into()))).collect();
        let row = match (&*request.method, address.strip_prefix("eid:"), address.parse::<i64>()) {
            ("PUT", Some(id), _) if id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) => {
                values.push(("externalid".into(), Some(id.into())));
                self.tables.find(table, &format!("externalid = {} COLLATE NOCASE", quoted(id))).pop()
            }
            ("PATCH" | "DELETE", _, Ok(id)) => {
                Some(self.tables.find(table, &format!("id = {id}{of_type}")).pop().ok_or_else(missing)?)
            }
            _ => return Err(error(400, "INVALID_ID", "The id is not valid.")),
        };
        if let Some(id) = row.filter(|_| request.method == "DELETE") {
            self.tables.execute(&format!("DELETE FROM {table} WHERE id = {id}"));
            self.writes += 1;
            return Ok(());
        }
        let mut body = members(&request.body);
        let prices = body.remove("price").filter(|_| table == "item").map(|json| price_lines(&json)).transpose()?;
        for (name, json) in body {
            match FIELDS.iter().find(|field| (field.0, field.1) == (table, &name)).map(|field| stored(field.2, &json)) {
                Some(Some(value)) => values.push((column_of(&name), value)),
                None if request.header("x-netsuite-propertynamevalidation") != Some("error") => {}
                _ => return Err(error(400, "INVALID_CONTENT", &format!("Invalid field or value: {name}"))),
            }
        }
        let old = self.tables.select(&format!("SELECT * FROM {table} WHERE id = {}", row.unwrap_or(0))).unwrap();
        let mut held = old.iter().flat_map(Fields::values).chain(values.iter().filter_map(|(_, value)| value.as_ref()));
        if let Some(message) = held.find_map(|value| self.refuse.get(value)) {
            return Err(error(400, "USER_ERROR", message));
        }
        // A multi-select or sublist keeps its items beside the new ones, unless a PATCH says to replace them.
        let replaced = request.query("replace").filter(|_| request.method == "PATCH").unwrap_or_default();
        let replaces = |name| replaced.split(',').any(|other| other == name);
        let kept = old.first().and_then(|old| old.get("subsidiary")).filter(|_| !replaces("subsidiary"));
        if let (Some(kept), Some((_, Some(ids)))) = (kept, values.iter_mut().find(|(name, _)| name == "subsidiary")) {
            *ids = format!("{kept}, {ids}");
        }
        let id = self.tables.put(table, row, &values);
        if let Some(lines) = prices {
            let held = self.prices.entry(id).or_default();
            held.retain(|_| !replaces("price"));
            held.extend(lines);
        }
        self.writes += 1;
        Ok(())
    }
}

/// The lines in the sublist `price`, if each has only the fields of one, spelt as their types demand.
fn price_lines(json: &str) -> Result<Vec<String>, Reply> {
    let invalid = || error(400, "INVALID_CONTENT", "Invalid field or value: price");
    let lines: Option<Vec<Box<RawValue>>> =
        members(json.as_bytes()).get("items").and_then(|it| serde_json::from_str(it).ok());
    let is_valid = |(name, json): (String, String)| {
        PRICE_FIELDS.iter().any(|(known, kind)| *known == name && stored(kind, &json).is_some())
    };
    let line =
        |line: &RawValue| members(line.get().as_bytes()).into_iter().all(is_valid).then(|| line.get().to_owned());
    lines.and_then(|lines| lines.iter().map(|it| line(it)).collect()).ok_or_else(invalid)
}

/// The sublist and its lines each have a page of their own in the catalog.
fn price_catalog(name: &str) -> Reply {
    let element = json!({ "$ref": "/services/rest/record/v1/metadata-catalog/inventoryItem-priceElement" });
    let properties = match name {
        "inventoryItem-price" => json!({ "items": { "type": "array", "items": element } }),
        _ => PRICE_FIELDS.iter().map(|&(name, kind)| (name, json!({ "type": kind }))).collect(),
    };
    Reply::json(200, &json!({ "type": "object", "properties": properties }))
}

fn catalog(table: &str) -> Reply {
    let property = |&(_, name, kind): &(&str, &str, &str)| {
        let schema = match kind {
            "date" | "date-time" => json!({ "type": "string", "format": kind }),
            "string" => json!({ "type": kind, "maxLength": if name.ends_with("copy") { 100_000 } else { 300 } }),
            "multi-select" => json!({ "type": "object", "properties": { "items": { "type": "array" } } }),
            "sublist" => json!({ "$ref": format!("/services/rest/record/v1/metadata-catalog/inventoryItem-{name}") }),
            _ => json!({ "type": kind }),
        };
        (name.to_owned(), schema)
    };
    let properties: serde_json::Map<_, _> = FIELDS.iter().filter(|field| field.0 == table).map(property).collect();
    Reply::json(200, &json!({ "type": "object", "properties": properties }))
}

impl Service for Account {
    fn answer(&mut self, request: &Request) -> Reply {
        let path = decoded(request.path().strip_prefix("/services/rest/").unwrap_or_default());
        match (&*request.method, &path.split('/').collect::<Vec<_>>()[..]) {
            ("POST", ["auth", "oauth2", "v1", "token"]) if self.admits(request) == Some(true) => {
                self.logins += 1;
                let (token, seconds) = (format!("ns-token-{}", self.logins), self.token_seconds.to_string());
                Reply::json(200, &json!({ "access_token": token, "expires_in": seconds, "token_type": "bearer" }))
            }
            (_, ["auth", ..]) => Reply::json(400, &json!({ "error": "invalid_grant" })),
            _ if request.header("authorization") != Some(&format!("Bearer ns-token-{}", self.logins)) => {
                error(401, "INVALID_LOGIN", "Invalid login attempt.")
            }
            ("POST", ["query", "v1", "suiteql"]) if request.header("prefer") == Some("transient") => {
                self.query(request.json()["q"].as_str().unwrap())
            }
            ("GET", ["record", "v1", "metadata-catalog", name]) if self.offers_catalog && table_of(name).is_some() => {
                catalog(table_of(name).unwrap())
            }
            ("GET", ["record", "v1", "metadata-catalog", name]) if name.starts_with("inventoryItem-price") => {
                price_catalog(name)
            }
            ("GET", ["record", "v1", _, id, "price"])
                if request.query("expandSubResources").as_deref() == Some("true") =>
            {
                let lines = self.prices.get(&id.parse().unwrap()).into_iter().flatten().rev().cloned();
                Reply::new(200, "application/json", format!(r#"{{"items":[{}]}}"#, Vec::from_iter(lines).join(",")))
            }
            ("PUT" | "PATCH" | "DELETE", ["record", "v1", record_type, address]) => {
                self.write(request, record_type, address).err().unwrap_or(Reply::status(204))
            }
            _ => error(404, "NONEXISTENT_ID", "The record type does not exist."),
        }
    }
}
