//! Keeps a value that is filled into a request from being read as markup.

use quick_xml::escape::escape;

pub(super) fn escape_xml(text: &str) -> String {
    escape(text).into_owned()
}

/// The inside of a JSON string.
pub(super) fn escape_json(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
