//! Files on an SFTP server.

use std::io::Read;
use std::path::Path;

use bydawn_core::settings::Mistakes;
use bydawn_core::{Context, Result};
use bydawn_net::sftp::{Client, Settings};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::files::{FileSettings, FileSystem, Files, Stat};

/// Files on an SFTP server.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct SftpSettings {
    /// `sftp://user@host:port/absolute/path`, or `/~/path` for one in the user's home. The path may hold the wildcards
    /// `*` and `?`, and the night's date, as in `products_{{night:yyyyMMdd}}.csv`. A `.gz` or `.zip` is unpacked.
    url: String,
    #[serde(flatten)]
    server: Settings,
    #[serde(flatten)]
    files: FileSettings,
}

impl SftpSettings {
    pub(crate) fn files(&self) -> &FileSettings {
        &self.files
    }

    pub(crate) fn load(self, folder: &Path, mistakes: &mut Mistakes) -> Option<Files<Sftp>> {
        let (client, path) = self.server.load(&self.url, folder, mistakes);
        self.files.load(Sftp(client), "url", &path, mistakes)
    }
}

pub(crate) struct Sftp(Client);

impl FileSystem for Sftp {
    fn describe(&self, path: &str) -> String {
        self.0.describe(path)
    }

    fn list(&mut self, cx: &Context, folder: &str) -> Result<Vec<String>> {
        self.0.list(cx, folder)
    }

    fn stat(&mut self, cx: &Context, path: &str) -> Result<Option<Stat>> {
        let found = self.0.metadata(cx, path)?;
        Ok(found.map(|file| Stat {
            is_folder: file.is_folder,
            size: file.size,
            modified: file.modified,
            version: None,
        }))
    }

    fn open<'a>(&'a mut self, cx: &'a Context, path: &str) -> Result<Box<dyn Read + 'a>> {
        self.0.open(cx, path)
    }
}
