//! bydawn's SQL targets: SQLite and PostgreSQL.
//!
//! What to write, and what to take back, is decided once for both. A database is a module that implements `session`.

mod binding;
mod create;
mod deliver;
mod fit;
mod lanes;
mod name;
mod plan;
mod postgres;
mod schema;
mod session;
mod settings;
mod sqlite;
mod stored;
mod target;
mod undo;

pub use settings::{SqlSettings, WriteSettings};
