use bydawn_core::settings::Secret;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Escapes text for one segment of a path, or for a name or value in a query or form.
///
/// No escaping keeps a whole segment of `.` or `..` from being resolved: callers refuse those.
pub fn percent_encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// `https://host:port`: all of a URL that may be shown.
pub fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// Reads a job's `http` or `https` address. The objection does not quote it.
pub fn parse_url(text: &str) -> Result<Url, String> {
    const EXPECTED: &str = "expected an address that starts with https:// or http://";
    let url = Url::parse(text).map_err(|error| format!("{EXPECTED} ({error})"))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(EXPECTED.into());
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err("a user name and password belong in `auth`, not in the address".into());
    }
    Ok(url)
}

/// Makes the keys in an address's query known as secrets, in case a service echoes one in an error.
pub(crate) fn note_secrets(url: &Url) {
    for (name, value) in url.query_pairs() {
        if ["key", "token", "secret", "pass", "sig"].iter().any(|word| name.to_lowercase().contains(word)) {
            drop((Secret::from(percent_encode(&value)), Secret::from(&*value)));
        }
    }
}
