//! What the URLs of database servers have in common.

use std::fmt;

/// Why a URL cannot be used. No message quotes the URL, as it may hold a password.
#[derive(Debug)]
pub enum AddressError {
    /// The password holds a `/`, so that its end cannot be found. Callers add where else a password can be given.
    UnescapedPassword,
    Other(String),
}

impl fmt::Display for AddressError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnescapedPassword => f.write_str("the URL's password must be percent-encoded"),
            Self::Other(message) => f.write_str(message),
        }
    }
}

impl std::error::Error for AddressError {}

/// Splits a URL after its `//` into the credentials, the place from the `@` that ends them, and the query.
pub(crate) fn split_address(address: &str) -> (&str, &str, &str) {
    // An `@` before the first `/` ends the credentials, so a password may hold a `?` or an `@` as it was typed.
    let authority = address.split_once('/').or(address.split_once('?')).map_or(address, |(start, _)| start);
    let (credentials, place) = address.split_at(authority.rfind('@').unwrap_or(0));
    let (place, query) = place.split_once('?').unwrap_or((place, ""));
    (credentials, place, query)
}
