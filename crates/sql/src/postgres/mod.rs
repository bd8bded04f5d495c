//! PostgreSQL, through COPY and set-based statements.

mod bulk;
mod catalog;
mod connection;
mod fault;
mod isolate;
mod link;

use std::path::Path;

use bydawn_core::settings::Secret;
use bydawn_core::{Error, Kind, Result, Stop};
use bydawn_net::postgres::{Address, AddressError};

use self::link::Link;
use crate::name::TableName;
use crate::schema::{Holds, TableColumn};
use crate::session::{Database, Session, Timeouts};

const LONGEST_NAME: usize = 63;

pub struct Postgres {
    address: Address,
    timeouts: Timeouts,
}

impl Postgres {
    /// `address` is the URL after its `//`.
    pub fn new(address: &str, password: Option<Secret>, folder: &Path, timeouts: Timeouts) -> Result<Self, String> {
        match Address::parse(address, password, folder) {
            Ok(address) => Ok(Self { address, timeouts }),
            Err(error @ AddressError::UnescapedPassword) => {
                Err(format!("{error}; or give it as the target's `password`"))
            }
            Err(error) => Err(error.to_string()),
        }
    }
}

impl Database for Postgres {
    fn identity(&self) -> String {
        self.address.identity()
    }

    /// So that the server has work while the other batch is being prepared or noted. More would cost memory.
    fn most_writers(&self) -> usize {
        2
    }

    fn connect(&self, stop: &Stop, _: bool) -> Result<Option<Box<dyn Session>>> {
        Ok(Some(Box::new(Link::open(&self.address, self.timeouts, stop)?)))
    }

    fn check_name(&self, name: &TableName) -> Result<()> {
        check_length(&name.name.text)
    }

    fn column_for(&self, name: &str, kind: Kind) -> Result<TableColumn> {
        check_length(name)?;
        let (declared, holds) = match kind {
            Kind::Text => ("text", Holds::Text { length: None, padded: false }),
            Kind::Integer => ("bigint", Holds::Integer { bits: 64 }),
            Kind::Decimal => ("numeric", Holds::Numeric(None)),
            Kind::Boolean => ("boolean", Holds::Boolean),
            Kind::Date => ("date", Holds::Date),
            Kind::Datetime => ("timestamptz", Holds::Timestamp { places: 6, zoned: true }),
        };
        let (name, declared, base) = (name.into(), declared.into(), declared.into());
        Ok(TableColumn { name, declared, base, holds, generated: false, ignores_case: false })
    }
}

fn check_length(name: &str) -> Result<()> {
    if name.len() > LONGEST_NAME {
        return Err(Error::lasting(format!("PostgreSQL would cut the name `{name}` to {LONGEST_NAME} bytes")));
    }
    Ok(())
}
