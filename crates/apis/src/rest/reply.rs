//! Reads a reply whose status says that all went well, since many APIs report a failure only in the body.

use bydawn_core::Result;
use serde_json::Value;

use crate::common::refuse_web_page;

/// What the body says has failed: the `errors` at its top level, or all of it if `success` is false.
pub fn reported_failure(body: &[u8]) -> Result<Option<String>> {
    refuse_web_page(&body[..body.len().min(256)])?;
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let reply: Value = serde_json::from_slice(body).unwrap_or_default();
    let errors = member(&reply, "errors");
    let has_errors = match errors {
        Value::Array(errors) => !errors.is_empty(),
        Value::Object(errors) => !errors.is_empty(),
        Value::String(error) => !error.trim().is_empty(),
        Value::Number(count) => count.as_f64() != Some(0.0),
        Value::Bool(has_errors) => *has_errors,
        Value::Null => false,
    };
    if has_errors && !errors.is_boolean() && !errors.is_number() {
        return Ok(Some(errors.to_string()));
    }
    let has_failed = match member(&reply, "success") {
        Value::Bool(success) => !success,
        Value::String(word) => word.eq_ignore_ascii_case("false"),
        _ => false,
    };
    Ok((has_errors || has_failed).then(|| reply.to_string()))
}

/// An object's member whatever its case, since some frameworks write `Success`. Null if there is none.
fn member<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut members = object.as_object().into_iter().flatten();
    members.find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or(&Value::Null, |(_, value)| value)
}
