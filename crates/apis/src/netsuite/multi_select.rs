//! A multi-select's value in a job: a list of internal ids, or a text with commas between them, as SuiteQL gives it.

use std::collections::BTreeSet;

use bydawn_core::target::Fit;
use bydawn_core::{list, shorten};
use serde_json::json;

pub fn ids(value: &str, is_list: bool) -> BTreeSet<String> {
    if is_list {
        return list::elements(value).map(|id| id.trim().to_owned()).collect();
    }
    value.split(',').map(str::trim).filter(|id| !id.is_empty()).map(str::to_owned).collect()
}

pub fn fit(is_list: bool) -> Fit {
    Fit::new(move |value| {
        let other = ids(value, is_list).into_iter().find(|id| id.parse::<i64>().is_err())?;
        Some(format!(
            "`{}` is no internal id; a multi-select takes ids, as a list or with commas between them",
            shorten(&other, 40)
        ))
    })
}

/// `{"items": [{"id": "2"}, …]}`.
pub fn json(value: &str, is_list: bool) -> Vec<u8> {
    let items: Vec<_> = ids(value, is_list).into_iter().map(|id| json!({ "id": id })).collect();
    json!({ "items": items }).to_string().into_bytes()
}
