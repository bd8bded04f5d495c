use std::path::{Path, PathBuf};

use bydawn_core::settings::{Mistakes, Period, Secret};
use percent_encoding::percent_decode_str;
use russh::keys::ssh_key::Fingerprint;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::Sftp;
use super::host_keys::Trust;
use super::login::Account;
use crate::files::{FileSettings, Files};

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
    /// The longest wait for any one answer of the server. Default: `"60s"`.
    timeout: Option<Period>,
    #[serde(flatten)]
    files: FileSettings,
}

/// How to log in to an SFTP server.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum SshAuth {
    /// A private key: Ed25519, ECDSA or RSA.
    Key {
        /// The key's file, in OpenSSH, PEM or PuTTY format, or the text of that file.
        private_key: String,
        /// The key's passphrase. Default: none.
        passphrase: Option<Secret>,
    },
    /// A password.
    Password {
        /// The user's password.
        password: Secret,
    },
}

struct Location {
    user: String,
    host: String,
    port: u16,
    path: String,
}

impl SftpSettings {
    pub(crate) fn load(self, folder: &Path, mistakes: &mut Mistakes) -> Option<Files<Sftp>> {
        let fingerprint = self.fingerprint.and_then(|text| mistakes.take(&["fingerprint"], fingerprint(&text)));
        let known_hosts = self.known_hosts.or_else(|| fingerprint.is_none().then(|| "~/.ssh/known_hosts".into()));
        let trust = Trust { known_hosts: known_hosts.map(|path| resolve(folder, &path)), fingerprint };
        let timeout = self.timeout.unwrap_or(Period::seconds(60)).0;
        if timeout.is_zero() {
            mistakes.note(&["timeout"], "must be more than zero");
        }
        // A stand-in for a wrong address lets the other settings be checked.
        let Location { user, host, port, path } = mistakes.take(&["url"], locate(&self.url)).unwrap_or(Location {
            user: String::new(),
            host: String::new(),
            port: 0,
            path: "file".into(),
        });
        let account = Account { user, host, port, auth: self.auth, folder: folder.into(), trust };
        self.files.load(Sftp { account, timeout, link: None }, "url", &path, mistakes)
    }
}

/// A path from the job file, where SSH's users are used to `~`.
pub(super) fn resolve(folder: &Path, path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}

fn fingerprint(text: &str) -> Result<Fingerprint, &'static str> {
    text.trim().trim_end_matches('=').parse().or(Err("expected `SHA256:` and 43 characters, as `ssh-keygen -l` shows"))
}

fn locate(text: &str) -> Result<Location, &'static str> {
    const EXPECTED: &str = "expected sftp://user@host/path, with the port after the host if it is not 22";
    let decode = |text| percent_decode_str(text).decode_utf8().map(String::from).or(Err(EXPECTED));
    // The path is split off by hand, since `?` and `#` mean nothing special in it.
    let rest = text.trim().strip_prefix("sftp://").ok_or(EXPECTED)?;
    let (server, path) = rest.split_at(rest.find('/').ok_or(EXPECTED)?);
    let url = Url::parse(&format!("sftp://{server}")).or(Err(EXPECTED))?;
    if url.password().is_some() {
        return Err("a password belongs in `auth`, not in the address");
    }
    let host = url.host_str().filter(|_| !url.username().is_empty()).ok_or(EXPECTED)?;
    Ok(Location {
        user: decode(url.username())?,
        host: host.trim_matches(['[', ']']).to_lowercase(),
        port: url.port().unwrap_or(22),
        path: decode(path.strip_prefix("/~/").unwrap_or(path))?,
    })
}
