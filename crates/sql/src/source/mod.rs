//! A query as a source. Its rows come from one snapshot, and are stored as one part of JSON Lines.
//!
//! A database is a module that implements [`Reader`](reader::Reader).

mod lines;
mod mysql;
mod postgres;
mod postgres_values;
mod query;
mod reader;
mod settings;
mod snapshot;
mod sqlite;

pub use settings::QuerySettings;
