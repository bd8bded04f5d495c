//! MySQL and MariaDB, through statements of many rows.
//!
//! Even in strict mode these servers round numbers and times, and compare keys loosely. So `types` has each value
//! checked before it is sent, and `collation` learns from the server which keys are one. No statement is an upsert,
//! which would go through any unique index and so change another key's row.

mod catalog;
mod collation;
mod connection;
mod fault;
mod keys;
mod link;
mod read;
mod types;
mod values;
mod write;

use std::sync::Arc;

use bydawn_core::{Error, Kind, Result, Stop, target};
use bydawn_net::mysql::Address;

use self::link::{Link, Shared};
use self::types::Declaration;
use crate::name::TableName;
use crate::schema::{Comparison, Storage, TableColumn};
use crate::session::{Database, Session, Timeouts};

/// In characters.
const LONGEST_NAME: usize = 64;
/// The most bytes of an index's columns together. A character counts as four.
const LONGEST_KEY: usize = 3072;
/// As many bytes as any column that is not text takes in an index.
const LARGEST_NUMBER: usize = 32;

pub struct Mysql {
    shared: Arc<Shared>,
}

impl Mysql {
    pub fn new(address: Arc<Address>, timeouts: Timeouts) -> Self {
        Self { shared: Arc::new(Shared::new(address, timeouts)) }
    }

    fn column(&self, name: &str, declared: &str) -> TableColumn {
        types::column(&Declaration { name, declared, repertoire: None }, self.shared.flavour())
    }
}

impl Database for Mysql {
    fn address(&self) -> target::Address {
        target::Address::named(self.shared.address.identity())
    }

    /// So that the server has work while the other batch is being prepared or noted. More would cost memory.
    fn most_writers(&self) -> usize {
        2
    }

    fn connect(&self, stop: &Stop, _: bool) -> Result<Option<Box<dyn Session>>> {
        Ok(Some(Box::new(Link::open(&self.shared, stop)?)))
    }

    fn check_name(&self, name: &TableName) -> Result<()> {
        check_length(&name.name.text)
    }

    fn column_for(&self, name: &str, kind: Kind) -> Result<TableColumn> {
        check_length(name)?;
        let declared = match kind {
            Kind::Text => "longtext CHARACTER SET utf8mb4",
            Kind::Integer => "bigint",
            Kind::Decimal => "decimal(65,30)",
            Kind::Boolean => "tinyint(1)",
            Kind::Date => "date",
            // A `timestamp` would end in 2038.
            Kind::Datetime => "datetime(6)",
            Kind::Json => "json",
        };
        Ok(self.column(name, declared))
    }

    /// The texts share what an index has room for, and every byte of them counts.
    fn adapt_key(&self, key: &mut [TableColumn]) {
        let is_text = |column: &TableColumn| matches!(column.storage, Storage::Text { .. });
        let texts = key.iter().filter(|column| is_text(column)).count();
        let length = LONGEST_KEY.saturating_sub((key.len() - texts) * LARGEST_NUMBER) / 4 / texts.max(1);
        let collation = if self.shared.flavour().is_mariadb { "utf8mb4_nopad_bin" } else { "utf8mb4_0900_bin" };
        for column in key.iter_mut().filter(|column| is_text(column)) {
            let declared = format!("varchar({length}) COLLATE {collation}");
            *column = TableColumn { comparison: Comparison::EXACT, ..self.column(&column.name, &declared) };
        }
    }
}

fn check_length(name: &str) -> Result<()> {
    if name.chars().count() > LONGEST_NAME {
        return Err(Error::lasting(format!("the name `{name}` is longer than MySQL's {LONGEST_NAME} characters")));
    }
    Ok(())
}
