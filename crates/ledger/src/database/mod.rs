//! The database that holds a ledger: the interface, and SQLite behind it.

mod checkpointer;
mod interface;
mod sqlite;

pub use interface::{Database, Durability, EachRow, Value};
pub(crate) use interface::{to_document, values};
pub(crate) use sqlite::Sqlite;
