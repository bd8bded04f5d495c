use std::borrow::Cow;
use std::fmt;

use parking_lot::RwLock;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

/// Every secret that this process has seen, longest first.
static KNOWN: RwLock<Vec<String>> = RwLock::new(Vec::new());
/// Hiding anything shorter would garble ordinary words.
const SHORTEST_REDACTED: usize = 6;

/// A password, token or URL that holds one. It cannot be displayed.
///
/// Making a `Secret` also registers its text, so that [`redact`] hides the text from then on.
#[derive(Clone, Deserialize)]
#[serde(from = "String")]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        let mut known = KNOWN.write();
        if text.len() >= SHORTEST_REDACTED && !known.contains(&text) {
            let place = known.partition_point(|other| other.len() > text.len());
            known.insert(place, text.clone());
        }
        Self(text)
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}

impl JsonSchema for Secret {
    fn schema_name() -> Cow<'static, str> {
        "Secret".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "format": "secret" })
    }
}

/// Hides known secrets in text that is about to be shown or stored. This is a last guard, for servers that echo them.
pub fn redact(text: &str) -> String {
    let known = KNOWN.read();
    known.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[secret]"))
}
