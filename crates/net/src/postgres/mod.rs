//! A connection to PostgreSQL, for the SQL target and for the shared state.

mod address;
mod connection;
mod failure;
mod options;

pub use address::Address;
pub use connection::{Connection, Reply};
pub use failure::{Failure, classify, failed_parameter, refusal_reason};
