//! A write to one record type, and how its columns are spelt for NetSuite.

use std::collections::HashMap;

use bydawn_core::target::Change;
use bydawn_core::{Cell, Collation, Column, KeyRule, Kind};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{external_id, items};
use crate::changes::{flag_cell, value_cells};
use crate::common::{self, Destination};
use crate::json::Body;
use crate::keys::KeyKind;

pub type RecordType = Destination<NetSuiteWrite, Schema>;

/// What only a write to NetSuite has.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NetSuiteWrite {
    /// Fields that point to a record or a list entry, by NetSuite's names. Their values are internal ids. Default: those
    /// that the account's metadata shows.
    pub(super) references: Vec<String>,
    /// The SuiteQL table in which records are looked up. Default: `item` for any type of item, and else `to`.
    pub(super) table: Option<String>,
}

/// What an inspection learnt of the job's columns.
#[derive(Default)]
pub struct Schema {
    /// By the job's names. A reference has no kind of its own.
    pub kinds: HashMap<String, Kind>,
    pub references: Vec<String>,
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
            match cell {
                Cell::Value(id) if self.is_reference(column) => body.pointer(&column.name, "id", id),
                _ => body.cell(&column.name, self.kind(column), cell),
            }
        }
        body.finish()
    }
}
