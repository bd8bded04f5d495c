//! Files on an SFTP server.

use std::io::Read;
use std::path::{Path, PathBuf};

use bydawn_core::settings::{Mistakes, Period};
use bydawn_core::{Context, Result};
use bydawn_net::sftp::{Client, Settings, SshAuth};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::files::{FileSettings, FileSystem, Files, Stat};

/// Files on an SFTP server.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct SftpSettings {
    /// `sftp://user@host:port/absolute/path`, or `/~/path` for one in the user's home. The path may hold the wildcards
    /// `*` and `?`, and the night's date, as in `products_{{night:yyyyMMdd}}.csv`. A `.gz` or `.zip` is unpacked.
    url: String,
    /// How to log in.
    auth: SshAuth,
    /// A file in OpenSSH's format that lists the server's key. Default: `~/.ssh/known_hosts`, unless `fingerprint` is set.
    known_hosts: Option<PathBuf>,
    /// The fingerprint of the server's key, as `SHA256:…`. Default: none.
    fingerprint: Option<String>,
    /// Also offers SHA-1 and CBC algorithms, for a server that has no safer ones. Default: `false`.
    #[serde(default)]
    legacy_algorithms: bool,
    /// The longest wait for any one answer of the server. Default: `"60s"`.
    timeout: Option<Period>,
    #[serde(flatten)]
    files: FileSettings,
}

impl SftpSettings {
    pub(crate) fn files(&self) -> &FileSettings {
        &self.files
    }

    pub(crate) fn load(self, folder: &Path, mistakes: &mut Mistakes) -> Option<Files<Sftp>> {
        let Self { url, auth, known_hosts, fingerprint, legacy_algorithms, timeout, files } = self;
        let (client, path) =
            Settings { url, auth, known_hosts, fingerprint, legacy_algorithms, timeout }.load(folder, mistakes);
        files.load(Sftp(client), "url", &path, mistakes)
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
