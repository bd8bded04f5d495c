//! The text by which a user names a state or a place for parts.

use std::path::{Path, PathBuf};

use bydawn_net::postgres::Address;

/// Whether the text is meant as the address of a server, even a mistyped one. Such a text must not be taken for a
/// folder, which would be created with a password in its name.
pub(crate) fn is_no_folder(text: &str) -> bool {
    let text = text.trim().to_lowercase();
    ["://", "host=", "dbname=", "password="].iter().any(|mark| text.contains(mark))
        || ["postgres:", "postgresql:", "jdbc:", "s3:"].iter().any(|start| text.starts_with(start))
}

/// A state's folder or URL, fit to be shown.
pub fn without_password(state: &Path) -> PathBuf {
    match state.to_string_lossy().split_once("://") {
        Some((scheme, address)) => format!("{scheme}://{}", Address::without_password(address)).into(),
        None => state.to_owned(),
    }
}
