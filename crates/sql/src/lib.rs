//! bydawn's SQL targets: SQLite and PostgreSQL.
//!
//! What to write, and what to take back, is decided once for both. A database is a module that implements `session`.

mod array;
mod before;
mod binding;
mod connection;
mod create;
mod created;
mod current;
mod deliver;
mod field;
mod fit;
mod items;
mod key;
mod matches;
mod name;
mod order;
mod postgres;
mod schema;
mod script;
mod session;
mod settings;
mod sqlite;
mod stored;
mod target;
mod undo;
mod wall_clock;
mod wall_rows;

pub use settings::{SqlSettings, WriteSettings};
