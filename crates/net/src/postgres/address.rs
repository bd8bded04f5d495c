//! A `postgres://` URL.

use std::path::Path;
use std::time::Duration;

use bydawn_core::settings::Secret;
use bydawn_core::{Result, StopGrace, with_causes};
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::connection::Connection;
use super::options::{Handling, handling};
use crate::database_url::{AddressError, split_address};
use crate::loopback::is_loopback;
use crate::tls::{DatabaseTls, TlsMode};

/// Where a database is, and how to log in to it.
pub struct Address {
    config: Config,
    tls: DatabaseTls,
}

/// Whether every server that may be tried is on loopback or a socket file. A `hostaddr` takes the place of its host.
fn stays_on_this_machine(config: &Config) -> bool {
    if !config.get_hostaddrs().is_empty() {
        return config.get_hostaddrs().iter().all(|address| address.to_canonical().is_loopback());
    }
    config.get_hosts().iter().all(|host| match host {
        Host::Tcp(name) => is_loopback(name),
        #[cfg(unix)]
        Host::Unix(_) => true,
    })
}

impl Address {
    /// An address that [`Self::parse`] takes, fit to be shown.
    pub fn without_password(address: &str) -> String {
        let (credentials, place, query) = split_address(address);
        let user = credentials.split(':').next().unwrap_or_default();
        let query: Vec<_> = query.split('&').filter(|it| !it.is_empty() && !it.starts_with("password=")).collect();
        format!("{user}{place}{}{}", if query.is_empty() { "" } else { "?" }, query.join("&"))
    }

    /// `address` is the URL after its `//`. Certificate files are relative to `folder`.
    pub fn parse(address: &str, password: Option<Secret>, folder: &Path) -> Result<Self, AddressError> {
        let (credentials, place, query) = split_address(address);
        if place.rfind('@').is_some_and(|at| at > 0) {
            return Err(AddressError::UnescapedPassword);
        }
        Self::from_parts(credentials, place, query, password, folder).map_err(AddressError::Other)
    }

    fn from_parts(
        credentials: &str,
        place: &str,
        query: &str,
        password: Option<Secret>,
        folder: &Path,
    ) -> Result<Self, String> {
        let mut tls = DatabaseTls::default();
        let mut others = Vec::new();
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            let value = percent_decode_str(value).decode_utf8().map_err(|_| "the URL is not UTF-8 once decoded")?;
            if tls.set(name, &value, folder)? {
                continue;
            }
            match handling(name, &value)? {
                Handling::PassOn => others.push(parameter.replace('@', "%40")),
                Handling::Respell(respelt) => others.push(respelt),
                Handling::Ignore => {}
            }
        }
        let url = format!("postgres://{}{place}?{}", credentials.replace('@', "%40"), others.join("&"));
        let mut config: Config = url.parse().map_err(|error| with_causes(&error))?;
        if let Some(password) = password {
            config.password(password.expose());
        }
        // Making a `Secret` is what gets a text redacted.
        let written = credentials.split_once(':').map(|(_, password)| password);
        let decoded = config.get_password().and_then(|bytes| str::from_utf8(bytes).ok());
        written.into_iter().chain(decoded).for_each(|password| drop(Secret::from(password)));
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err("the URL names no host, as in `postgres://user@host/database`".into());
        }
        // The client library makes no TLS handshake without a host.
        if config.get_hosts().is_empty() {
            for address in config.get_hostaddrs().to_vec() {
                config.host(address.to_string());
            }
        }
        if config.get_dbname().or(config.get_user()).is_none() {
            return Err("the URL names no database, as in `postgres://user@host/database`".into());
        }
        if config.get_application_name().is_none() {
            config.application_name("bydawn");
        }
        // A firewall must not drop a connection that waits hours for a feed.
        if config.get_keepalives_idle() == Config::new().get_keepalives_idle() {
            config.keepalives_idle(Duration::from_secs(60));
        }
        if !stays_on_this_machine(&config) {
            tls.note_remote();
        }
        config.ssl_mode(match tls.mode()? {
            TlsMode::Disable => SslMode::Disable,
            TlsMode::Prefer => SslMode::Prefer,
            TlsMode::Require => SslMode::Require,
        });
        Ok(Self { config, tls })
    }

    pub fn user(&self) -> Option<&str> {
        self.config.get_user()
    }

    /// The hosts and the database in one fixed spelling, without credentials.
    pub fn identity(&self) -> String {
        let config = &self.config;
        let ports = config.get_ports();
        let name = |host: &Host| match host {
            Host::Tcp(name) => name.trim_end_matches('.').to_lowercase(),
            #[cfg(unix)]
            Host::Unix(_) => "localhost".into(),
        };
        let names: Vec<String> = config.get_hosts().iter().map(name).collect();
        let place = |(n, name): (usize, &String)| {
            let name = if matches!(name.as_str(), "127.0.0.1" | "::1") { "localhost" } else { name };
            format!("{name}:{}", ports.get(n).or(ports.first()).unwrap_or(&5432))
        };
        let mut places: Vec<String> = names.iter().enumerate().map(place).collect();
        places.sort();
        let database = config.get_dbname().or(config.get_user()).unwrap_or_default();
        // The search path decides which table a plain name means.
        let path = config.get_options().and_then(|options| options.split_once("search_path=")?.1.split(' ').next());
        let path = path.map(|path| format!("?search_path={path}")).unwrap_or_default();
        format!("postgres://{}/{database}{path}", places.join(","))
    }

    /// `timeout` is the longest wait for any one answer of the server.
    pub fn connect(&self, timeout: Duration, grace: StopGrace) -> Result<Connection> {
        let connection = Connection::open(&self.config, &self.tls, timeout, grace);
        connection.map_err(|error| error.context(format_args!("cannot connect to {}", self.identity())))
    }

    /// Sets the password, unless the URL has one.
    pub fn default_password(&mut self, password: &Secret) {
        if self.config.get_password().is_none() {
            self.config.password(password.expose());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_machine_needs_tls_unless_sslmode_says_otherwise() {
        for (url, mode, is_implied) in [
            ("u@localhost/d", SslMode::Prefer, false),
            ("u@[::1]:5433/d", SslMode::Prefer, false),
            ("u@db.example.com/d?hostaddr=127.0.0.1", SslMode::Prefer, false),
            ("u@db.example.com/d", SslMode::Require, true),
            ("u@localhost,db.example.com/d", SslMode::Require, true),
            ("u@localhost/d?hostaddr=192.0.2.1", SslMode::Require, true),
            ("u@localhost/d?ssl=true", SslMode::Require, false),
            ("u@db.example.com/d?ssl=true", SslMode::Require, true),
            ("u@db.example.com/d?sslmode=disable", SslMode::Disable, false),
        ] {
            let address = Address::parse(url, None, Path::new(".")).unwrap();
            assert_eq!(address.config.get_ssl_mode(), mode, "{url}");
            assert_eq!(address.tls.choices().is_some(), is_implied, "{url}");
        }
    }
}
