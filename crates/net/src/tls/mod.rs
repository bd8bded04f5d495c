//! What all TLS clients share: which servers they trust, and how they identify themselves.
//!
//! rustls follows the rules of the public web. Private servers are set up so that `psql` or `curl` takes them, and
//! OpenSSL, on which those two are built, also takes a certificate of version 1, one that is marked as an authority, and
//! one that has its host only as its common name. OpenSSL is also stricter about a root. So every chain is found
//! and checked here, and rustls then checks that same chain if it can read the server's certificate.

mod certificate;
mod chain;
mod config;
mod database;
mod names;
mod signature;
mod verifier;

pub(crate) use config::{Identity, client_config};
pub use config::{authorities, certificates};
pub(crate) use database::{DatabaseTls, TlsMode};
pub use names::Convention;
pub use verifier::{Trust, Verifier};
