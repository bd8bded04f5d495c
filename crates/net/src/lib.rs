//! The network clients that bydawn's sources, targets and shared state have in common.
//!
//! Every call blocks, also where the library behind it is asynchronous, and every wait ends at a time-out or when the
//! run is told to stop. A failure is classified as passing or lasting, so that the caller can decide whether to retry.

mod database_url;
mod driver;
pub mod http;
mod loopback;
pub mod mysql;
pub mod postgres;
pub mod s3;
pub mod sftp;
pub mod tls;

pub use database_url::AddressError;
