//! The external id under which a record is created, so that creating it twice makes one record.

use std::fmt::Write as _;

use bydawn_core::target::Write;
use bydawn_core::{Column, Row};
use ring::digest::{Context, SHA256};

/// How much of the key an id shows, for people who search by it.
const SHOWN: usize = 40;

pub fn is_column(column: &Column) -> bool {
    column.name.eq_ignore_ascii_case("externalId")
}

/// Whether the job gives the external id itself.
pub fn is_key(write: &Write) -> bool {
    matches!(&write.key[..], [column] if is_column(column))
}

fn is_legal(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// Why an id cannot be given to a record over REST, or stand in an address. Records made elsewhere do have such ids.
pub fn objection(id: &str) -> Option<String> {
    let legal = id.len() <= 255 && id.chars().all(is_legal);
    (!legal).then(|| "a new external id has at most 255 letters, digits, `_` and `-`".into())
}

/// The id of a key. Records in accounts carry it, so how it is derived must never change.
///
/// NetSuite ignores case and allows few characters, so it is the digest that tells keys apart. It covers the record
/// type and the key's field names too, since types share ids and two jobs may use the same values for different keys.
pub fn of(write: &Write, key: Row<'_>) -> String {
    if is_key(write) {
        return key.to_string();
    }
    let mut parts: Vec<(String, &str)> = (write.key.iter().zip(key))
        .map(|(column, cell)| (column.name.to_lowercase(), column.kind.essence(cell.value().unwrap_or_default())))
        .collect();
    parts.sort();
    let mut digest = Context::new(&SHA256);
    let record_type = write.to.to_lowercase();
    for text in [&*record_type].into_iter().chain(parts.iter().flat_map(|(name, value)| [name.as_str(), value])) {
        digest.update(format!("{}:{text}", text.len()).as_bytes());
    }
    let shown = parts.iter().map(|(_, value)| *value).collect::<Vec<_>>().join("_");
    let mut id: String = shown.chars().map(|c| if is_legal(c) { c } else { '_' }).take(SHOWN).chain(['-']).collect();
    for byte in &digest.finish().as_ref()[..16] {
        let _ = write!(id, "{byte:02x}");
    }
    id
}
