//! Servers, fakes and shared suites for bydawn's tests.

#[cfg(unix)]
pub mod cap;
mod daemon;
pub use daemon::{Daemon, free_ports};
pub mod fake;
pub mod http;
#[cfg(unix)]
pub mod mysql;
pub mod netsuite;
pub mod odata;
#[cfg(unix)]
pub mod pgbouncer;
#[cfg(unix)]
pub mod postgres;
pub mod replay;
pub mod s3;
pub mod salesforce;
pub mod sap;
#[cfg(unix)]
pub mod sshd;
#[cfg(unix)]
pub mod state;
pub mod temporal;
