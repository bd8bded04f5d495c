//! A write to one record type, and how its columns are spelt for NetSuite.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use bydawn_core::target::Change;
use bydawn_core::{Cell, Collation, Column, KeyRule, Kind};
use schemars::JsonSchema;
use serde::Deserialize;

use super::sublist::{self, LineFields};
use super::{external_id, items, multi_select};
use crate::changes::{flag_cell, value_cells};
use crate::common::{self, Destination};
use crate::json::Body;
use crate::keys::KeyKind;

pub type RecordType = Destination<NetSuiteWrite, Schema>;

/// What only a write to NetSuite has.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NetSuiteWrite {
    /// Fields that point to a record or a list entry, by NetSuite's names. Their values are internal ids. A sublist's is
    /// named as in `"item.location"`. Default: those that the account's metadata shows.
    pub(super) references: Vec<String>,
    /// Fields that hold several references. Their values are internal ids, as a list or with commas between them.
    /// Default: those that the account's metadata shows, and any list.
    pub(super) multi_selects: Vec<String>,
    /// What SuiteQL calls a field, where that is not its name: `{ vendorName = "vendorcode" }`. Default: none, but an
    /// item's `salesDescription` is known to be `description`.
    pub(super) columns: BTreeMap<String, String>,
    /// The SuiteQL table in which records are looked up. Default: `item` for any type of item, and else `to`.
    pub(super) table: Option<String>,
}

/// What an inspection learnt of the job's columns.
#[derive(Default)]
pub struct Schema {
    /// By the job's names. A reference has no kind of its own.
    pub kinds: HashMap<String, Kind>,
    pub references: Vec<String>,
    pub multi_selects: Vec<String>,
    /// By the nested column's name.
    pub sublists: HashMap<String, LineFields>,
    /// The written fields that SuiteQL does not have, so that they cannot be verified.
    pub unreadable: Vec<String>,
    /// Keeps the warning about those to one.
    pub warning: OnceLock<()>,
    /// Those of [`items::OPTIONAL_COLUMNS`] that the account has.
    pub item_columns: Vec<&'static str>,
}

impl RecordType {
    pub fn kind(&self, column: &Column) -> Kind {
        self.schema().kinds.get(&column.name).copied().unwrap_or(column.kind)
    }

    pub fn is_reference(&self, column: &Column) -> bool {
        self.settings.references.contains(&column.name) || self.schema().references.contains(&column.name)
    }

    pub fn is_multi_select(&self, name: &str) -> bool {
        self.settings.multi_selects.iter().chain(&self.schema().multi_selects).any(|other| other == name)
            || common::is_list(&self.write, name)
    }

    /// What SuiteQL calls a field. It has a catalog of its own, in which most names are the same.
    pub fn column_name<'a>(&'a self, field: &'a str) -> &'a str {
        match self.settings.columns.get(field) {
            Some(name) => name,
            None if self.holds_items() && field.eq_ignore_ascii_case("salesDescription") => "description",
            None => field,
        }
    }

    /// Says which of the written fields cannot be verified, if any.
    pub fn unreadable_warning(&self) -> Option<String> {
        let names = self.schema().unreadable.join("`, `");
        let (to, table) = (&self.write.to, self.table());
        (!names.is_empty()).then(|| {
            format!(
                "`{names}` of `{to}` cannot be read back or verified, since SuiteQL has no such column in `{table}`; \
                 give its name there in the write's `columns`"
            )
        })
    }

    /// The multi-selects and sublists to which a change gives a value.
    pub fn collections_set_by(&self, change: &Change<'_>) -> Vec<&str> {
        let is_collection = |name: &str| self.is_multi_select(name) || common::nested(&self.write, name).is_some();
        let cells = self.write.values.iter().zip(change.values.clone());
        let set = cells.filter(|(column, cell)| cell.value().is_some() && is_collection(&column.name));
        set.map(|(column, _)| column.name.as_str()).collect()
    }

    /// The table in which SuiteQL finds the records.
    pub fn table(&self) -> &str {
        self.settings.table.as_deref().unwrap_or(if items::is_item_type(&self.write.to) {
            "item"
        } else {
            &self.write.to
        })
    }

    pub fn holds_items(&self) -> bool {
        self.table().eq_ignore_ascii_case("item")
    }

    /// Internal ids are numbers in SuiteQL, whatever they are in REST.
    pub fn stored_kind(&self, column: &Column) -> Kind {
        if column.name.eq_ignore_ascii_case("id") || self.is_reference(column) {
            Kind::Integer
        } else {
            self.kind(column)
        }
    }

    pub fn key_kinds(&self) -> Vec<KeyKind> {
        self.write.key.iter().map(|column| KeyKind { job: column.kind, target: self.stored_kind(column) }).collect()
    }

    /// SuiteQL compares text exactly, but no two records have external ids that differ only in case.
    pub fn derive_key_rule(&self) -> KeyRule {
        let of_text = |column| if external_id::is_column(column) { Collation::CASELESS } else { Collation::EXACT };
        KeyRule::new(self.write.key.iter().zip(self.key_kinds()).map(|(column, kind)| kind.collation(of_text(column))))
    }

    /// The JSON that writes a change.
    pub fn body(&self, change: &Change<'_>, with_key: bool, creating: bool) -> Vec<u8> {
        let write = &self.write;
        let flag = common::flag_column(write);
        let key = write.key.iter().zip(change.key.clone()).filter(|_| with_key);
        let cells = value_cells(write, change).chain([flag_cell(write, change.action, creating)]);
        let mut body = Body::new();
        for (column, cell) in key.chain(write.values.iter().chain(&flag).zip(cells)) {
            let sublist = common::nested(write, &column.name).zip(self.schema().sublists.get(&column.name));
            if let Some(((nested, fields), lines)) = sublist.zip(cell.value()) {
                body.nest(&column.name, &sublist::json(nested, fields, lines));
                continue;
            }
            match cell {
                Cell::Value(ids) if self.is_multi_select(&column.name) => {
                    body.nest(&column.name, &multi_select::json(ids, column.list))
                }
                Cell::Value(id) if self.is_reference(column) => body.pointer(&column.name, "id", id),
                _ => body.cell(&column.name, self.kind(column), cell),
            }
        }
        body.finish()
    }
}
