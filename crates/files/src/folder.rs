use std::io::Read;

use bydawn_core::target::Address;
use bydawn_core::{Context, Result};

/// Where a target's files lie. Names are relative to it, with `/` between folders.
pub(crate) trait Folder: Send + Sync {
    fn address(&self) -> Address;

    /// Reaches it, and changes nothing. It need not exist yet.
    fn check(&self, cx: &Context) -> Result<()>;

    /// If that cannot be told, the file counts as there.
    fn exists(&self, cx: &Context, name: &str) -> Result<bool>;

    /// Puts `content` in the place of any file with that name, and makes the folders that are missing. No reader sees a
    /// part of it. `temporary` is a name in the same folder, which is free to use and may be left from a killed run.
    fn replace(&self, cx: &Context, name: &str, temporary: &str, content: &mut dyn Read) -> Result<()>;
}

/// A path within a folder on a server. An empty folder is the user's home, or the top of a bucket.
pub(crate) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{}/{name}", folder.trim_end_matches('/')) }
}

/// Refuses a placeholder, which would make each night's folder another destination with nothing delivered to it.
pub(crate) fn check_is_fixed(folder: &str) -> Result<(), &'static str> {
    if folder.contains("{{") { Err("the folder is the same every night; put the placeholder in `to`") } else { Ok(()) }
}
