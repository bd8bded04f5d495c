//! Keeps credentials from crossing a network in plain HTTP.

use url::Url;

use super::address::origin;
use crate::loopback::is_exposed;

const CREDENTIAL_ENDINGS: [&str; 19] = [
    "accesskey",
    "apikey",
    "appkey",
    "auth",
    "authkey",
    "authorization",
    "cookie",
    "credentials",
    "jwt",
    "passwd",
    "password",
    "privatekey",
    "pwd",
    "secret",
    "secretkey",
    "sessionid",
    "signature",
    "subscriptionkey",
    "token",
];

/// Whether a header, parameter or placeholder of this name is taken to hold a credential.
pub fn names_a_credential(name: &str) -> bool {
    let mut letters = name.to_ascii_lowercase();
    letters.retain(|letter| letter.is_ascii_alphanumeric());
    matches!(letters.as_str(), "key" | "pass" | "sig") || CREDENTIAL_ENDINGS.iter().any(|end| letters.ends_with(end))
}

/// Says why credentials may not go to this address unless the job allows it.
pub(crate) fn check_encrypted(url: &Url) -> Result<(), String> {
    if !is_exposed(url) {
        return Ok(());
    }
    Err(format!(
        "credentials would go to {} unencrypted; use https://, or add `allow_plain_http = true` beside `url`",
        origin(url)
    ))
}
