//! A `mysql://` URL.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bydawn_core::settings::Secret;
use percent_encoding::percent_decode_str;
use url::{Host, Url};

use crate::database_url::{AddressError, split_address};
use crate::loopback::is_loopback;
use crate::tls::DatabaseTls;

const EXAMPLE: &str = "as in `mysql://user@host/database`";

/// Where a database is, and how to log in to it.
pub struct Address {
    pub(super) host: String,
    pub(super) port: u16,
    /// A socket file, which takes the place of the host and port.
    pub(super) socket: Option<PathBuf>,
    pub(super) database: String,
    pub(super) user: String,
    pub(super) password: Option<Secret>,
    pub(super) connect_timeout: Duration,
    pub(super) tls: DatabaseTls,
}

impl Address {
    /// `address` is the URL after its `//`. Files are relative to `folder`.
    pub fn parse(address: &str, password: Option<Secret>, folder: &Path) -> Result<Self, AddressError> {
        let (credentials, place, query) = split_address(address);
        let place = place.strip_prefix('@').unwrap_or(place);
        if place.contains('@') {
            return Err(AddressError::UnescapedPassword);
        }
        let mut address = Self::from_parts(credentials, place, query, folder).map_err(AddressError::Other)?;
        address.password = password.or(address.password);
        Ok(address)
    }

    fn from_parts(credentials: &str, place: &str, query: &str, folder: &Path) -> Result<Self, String> {
        let url = Url::parse(&format!("mysql://{place}")).map_err(|error| format!("the URL has an {error}"))?;
        let (user, password) = credentials.split_once(':').map_or((credentials, None), |(user, it)| (user, Some(it)));
        let mut address = Self {
            host: match url.host() {
                Some(Host::Ipv6(address)) => address.to_string(),
                host => host.map(|host| host.to_string().trim_end_matches('.').to_lowercase()).unwrap_or_default(),
            },
            port: url.port().unwrap_or(3306),
            socket: None,
            database: decoded(url.path().trim_start_matches('/'))?,
            user: decoded(user)?,
            password: password.map(secret).transpose()?,
            connect_timeout: Duration::from_secs(30),
            tls: DatabaseTls::default(),
        };
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            address.set(name, value, folder)?;
        }
        let has_host = !address.host.is_empty() || address.socket.is_some();
        for (what, is_named) in
            [("host", has_host), ("user", !address.user.is_empty()), ("database", !address.database.is_empty())]
        {
            if !is_named {
                return Err(format!("the URL names no {what}, {EXAMPLE}"));
            }
        }
        if address.socket.is_none() && !is_loopback(&address.host) {
            address.tls.note_remote();
        }
        address.tls.mode()?;
        Ok(address)
    }

    /// TLS options are taken under PostgreSQL's names, and under those of MySQL's own clients.
    fn set(&mut self, name: &str, written: &str, folder: &Path) -> Result<(), String> {
        let value = decoded(written)?;
        match name {
            "user" => self.user = value,
            "password" => self.password = Some(secret(written)?),
            "socket" | "unix_socket" => self.socket = Some(folder.join(value)),
            "connect_timeout" => {
                let seconds = value.parse().ok().filter(|&seconds| seconds > 0);
                self.connect_timeout = Duration::from_secs(seconds.ok_or("`connect_timeout` is a number of seconds")?);
            }
            // Text always travels as UTF-8, and the server converts it.
            "charset" => {}
            _ => {
                let (name, value) = match name.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
                    "sslmode" => ("sslmode", mode(&value)),
                    "sslca" => ("sslrootcert", value.as_str()),
                    "sslcert" => ("sslcert", value.as_str()),
                    "sslkey" => ("sslkey", value.as_str()),
                    _ => (name, value.as_str()),
                };
                if !self.tls.set(name, value, folder)? {
                    return Err(format!("the URL's option `{name}` is not supported"));
                }
            }
        }
        Ok(())
    }

    pub fn user(&self) -> &str {
        &self.user
    }

    pub fn database(&self) -> &str {
        &self.database
    }

    /// The server and the database in one fixed spelling, without credentials.
    pub fn identity(&self) -> String {
        let Self { host, port, database, .. } = self;
        match &self.socket {
            Some(socket) => format!("mysql://localhost/{database}?socket={}", socket.display()),
            None if matches!(host.as_str(), "127.0.0.1" | "::1") => format!("mysql://localhost:{port}/{database}"),
            None if host.contains(':') => format!("mysql://[{host}]:{port}/{database}"),
            None => format!("mysql://{host}:{port}/{database}"),
        }
    }
}

fn mode(written: &str) -> &str {
    match written.to_ascii_uppercase().as_str() {
        "DISABLED" => "disable",
        "PREFERRED" => "prefer",
        "REQUIRED" => "require",
        "VERIFY_CA" => "verify-ca",
        "VERIFY_IDENTITY" => "verify-full",
        _ => written,
    }
}

fn decoded(written: &str) -> Result<String, String> {
    let text = percent_decode_str(written).decode_utf8().map_err(|_| "the URL is not UTF-8 once decoded")?;
    Ok(text.into_owned())
}

/// Making a `Secret` is what gets a text redacted, so one is made of both spellings.
fn secret(written: &str) -> Result<Secret, String> {
    drop(Secret::from(written));
    Ok(Secret::from(decoded(written)?.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tls::TlsMode;

    #[test]
    fn another_machine_needs_a_trusted_certificate_unless_the_url_says_otherwise() {
        for (url, mode, is_implied) in [
            ("u@localhost/d", TlsMode::Prefer, false),
            ("u@[::1]:3307/d", TlsMode::Prefer, false),
            ("u@db.example.com/d?socket=/run/mysqld/mysqld.sock", TlsMode::Prefer, false),
            ("u@db.example.com/d", TlsMode::Require, true),
            ("u@db.example.com/d?ssl-mode=REQUIRED", TlsMode::Require, false),
            ("u@db.example.com/d?sslmode=disable", TlsMode::Disable, false),
        ] {
            let tls = Address::parse(url, None, Path::new(".")).unwrap().tls;
            assert_eq!((tls.mode().unwrap(), tls.choices().is_some()), (mode, is_implied), "{url}");
        }
    }
}
