//! A connection to MySQL or MariaDB, for the SQL source and target.
//!
//! `mysql_common` frames the packets and answers the login's challenges. The clients that are built on it take no TLS
//! settings but their own, so they could not check a certificate as bydawn's other clients do.

mod address;
mod connection;
mod failure;
mod login;
mod reply;
mod socket;
mod wire;

pub use address::Address;
pub use connection::{Connection, Event, Statement};
pub use failure::{Failure, ServerError};
pub use mysql_common::Value;
pub use reply::{BinaryValue, Column, Done};
