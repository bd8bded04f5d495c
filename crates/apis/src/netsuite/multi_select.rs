//! A multi-select's value in a job: internal ids with commas between them, which is also how SuiteQL gives it.

use std::collections::BTreeSet;

use bydawn_core::shorten;
use bydawn_core::target::Fit;
use serde_json::json;

pub fn ids(value: &str) -> BTreeSet<&str> {
    value.split(',').map(str::trim).filter(|id| !id.is_empty()).collect()
}

pub fn fit() -> Fit {
    Fit::new(|value| {
        let other = ids(value).into_iter().find(|id| id.parse::<i64>().is_err())?;
        Some(format!("`{}` is no internal id; a multi-select takes ids with commas between them", shorten(other, 40)))
    })
}

/// `{"items": [{"id": "2"}, …]}`.
pub fn json(value: &str) -> Vec<u8> {
    let items: Vec<_> = ids(value).into_iter().map(|id| json!({ "id": id })).collect();
    json!({ "items": items }).to_string().into_bytes()
}
