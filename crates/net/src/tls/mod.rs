//! What all TLS clients share: which servers they trust, and how they identify themselves.
//!
//! rustls follows the rules of the public web. Private servers are set up so that `psql` or `curl` takes them, and
//! OpenSSL, on which those two are built, also takes a certificate of version 1, one that is marked as an authority, and
//! one that has its host only as its common name. Those are judged here, and all others by rustls.

mod chain;
mod config;
mod names;
mod signature;
mod verifier;

pub(crate) use config::{Identity, client_config};
pub use config::{authorities, certificates};
pub use names::Convention;
pub use verifier::{Trust, Verifier};
