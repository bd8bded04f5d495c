use bydawn_core::Retry;
use bydawn_core::settings::{Mistakes, Size};
use schemars::JsonSchema;
use serde::Deserialize;

use super::find::Finder;
use super::ready::{Ready, ReadySettings};
use super::{FileSystem, Files};
use crate::unpack::DEFAULT_LIMIT;

/// What local files, SFTP and S3 share.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub(crate) struct FileSettings {
    /// Which of the files that match a wildcard are read. Default: `"all"`.
    #[serde(default)]
    pick: Pick,
    /// How to tell that a file is whole, and how long to wait for it. Default: a file is ready when it exists.
    ready: Option<ReadySettings>,
    /// The largest file that is read, measured unpacked. Default: `"8GB"`.
    max_size: Option<Size>,
    /// How a failed fetch is tried again.
    #[serde(default)]
    retry: Retry,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Pick {
    /// All of them as one feed, in natural order: `part-2` before `part-10`.
    #[default]
    All,
    /// The one that was modified last.
    Newest,
    /// The last in natural order, for names that hold a date.
    Last,
}

impl FileSettings {
    /// `key` is the setting that gave `path`.
    pub fn load<F: FileSystem>(self, system: F, key: &str, path: &str, mistakes: &mut Mistakes) -> Option<Files<F>> {
        let finder = mistakes.take(&[key], Finder::new(path, self.pick));
        let ready = mistakes.within(&["ready"], |mistakes| Ready::load(self.ready, mistakes));
        Some(Files::new(system, finder?, ready, self.max_size.unwrap_or(DEFAULT_LIMIT), self.retry))
    }
}
