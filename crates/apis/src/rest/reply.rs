//! Reads a reply whose status says that all went well, since many APIs report a failure only in the body.

use bydawn_core::Result;
use serde_json::Value;

use crate::common::refuse_web_page;

/// What the body says has failed: the `errors` at its top level, or all of it if `success` is false.
pub fn reported_failure(body: &[u8]) -> Result<Option<String>> {
    refuse_web_page(&body[..body.len().min(256)])?;
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let reply: Value = serde_json::from_slice(body).unwrap_or_default();
    let has_errors = match &reply["errors"] {
        Value::Array(errors) => !errors.is_empty(),
        Value::Object(errors) => !errors.is_empty(),
        Value::String(error) => !error.trim().is_empty(),
        Value::Number(count) => count.as_f64() != Some(0.0),
        Value::Bool(has_errors) => *has_errors,
        Value::Null => false,
    };
    if has_errors && !reply["errors"].is_boolean() && !reply["errors"].is_number() {
        return Ok(Some(reply["errors"].to_string()));
    }
    Ok((has_errors || reply["success"] == false).then(|| reply.to_string()))
}
