use std::path::{Path, PathBuf};

use bydawn_core::settings::{Mistakes, Period};
use percent_encoding::percent_decode_str;
use russh::keys::ssh_key::Fingerprint;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::auth::{SshAuth, resolve};
use super::client::Client;
use super::host_keys::Trust;
use super::login::{Account, Session};

// How a server is reached, as a job file gives it beside the `url`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Settings {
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
}

struct Location {
    user: String,
    host: String,
    port: u16,
    path: String,
}

impl Settings {
    /// Returns a client that has not connected yet, and the URL's path. Neither is of use if a mistake was noted.
    pub fn load<S: Session>(self, url: &str, folder: &Path, mistakes: &mut Mistakes) -> (Client<S>, String) {
        let fingerprint = self.fingerprint.and_then(|text| mistakes.take(&["fingerprint"], fingerprint(&text)));
        let known_hosts = self.known_hosts.or_else(|| fingerprint.is_none().then(|| "~/.ssh/known_hosts".into()));
        let trust = Trust { known_hosts: known_hosts.map(|path| resolve(folder, &path)), fingerprint };
        let timeout = self.timeout.unwrap_or(Period::seconds(60)).0;
        if timeout.is_zero() {
            mistakes.note(&["timeout"], "must be more than zero");
        }
        // A stand-in for a wrong address lets the other settings be checked.
        let Location { user, host, port, path } = mistakes.take(&["url"], locate(url)).unwrap_or(Location {
            user: String::new(),
            host: String::new(),
            port: 0,
            path: "file".into(),
        });
        let account = Account {
            user,
            host,
            port,
            auth: self.auth,
            folder: folder.into(),
            trust,
            legacy_algorithms: self.legacy_algorithms,
        };
        (Client::new(account, timeout), path)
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
