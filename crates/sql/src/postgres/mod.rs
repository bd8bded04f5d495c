//! PostgreSQL, through COPY and set-based statements.

mod bulk;
mod catalog;
mod connection;
mod fault;
mod isolate;
mod link;
mod tls;

use std::path::Path;

use bydawn_core::settings::Secret;
use bydawn_core::{Error, Kind, Result, Stop, with_causes};
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::Host;

pub use link::Link;

use crate::name::TableName;
use crate::schema::{Holds, TableColumn};
use crate::session::{Database, Patience, Session, Timeouts};

const LONGEST_NAME: usize = 63;

pub struct Postgres {
    config: Config,
    tls: tls::Tls,
    timeouts: Timeouts,
}

/// The credentials, the place from the `@` that ends them, and the query.
fn split_address(address: &str) -> (&str, &str, &str) {
    // An `@` before the first `/` ends the credentials, so a password may hold a `?` or an `@` as it was typed.
    let authority = address.split_once('/').or(address.split_once('?')).map_or(address, |(start, _)| start);
    let (credentials, place) = address.split_at(authority.rfind('@').unwrap_or(0));
    let (place, query) = place.split_once('?').unwrap_or((place, ""));
    (credentials, place, query)
}

impl Postgres {
    /// An address that [`Self::new`] takes, fit to be shown.
    pub fn without_password(address: &str) -> String {
        let (credentials, place, query) = split_address(address);
        let user = credentials.split(':').next().unwrap_or_default();
        let query: Vec<_> = query.split('&').filter(|it| !it.is_empty() && !it.starts_with("password=")).collect();
        format!("{user}{place}{}{}", if query.is_empty() { "" } else { "?" }, query.join("&"))
    }

    /// `address` is the URL after its `//`. No message quotes it, as it may hold a password.
    pub fn new(address: &str, password: Option<Secret>, folder: &Path, timeouts: Timeouts) -> Result<Self, String> {
        let (credentials, place, query) = split_address(address);
        if place.rfind('@').is_some_and(|at| at > 0) {
            return Err("the URL's password must be percent-encoded; or give it as the target's `password`".into());
        }
        let (mut tls, mut others) = (tls::Tls::default(), Vec::new());
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            let value = percent_decode_str(value).decode_utf8().map_err(|_| "the URL is not UTF-8 once decoded")?;
            if !tls.set(name, &value, folder)? {
                others.push(parameter.replace('@', "%40"));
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
        if config.get_dbname().or(config.get_user()).is_none() {
            return Err("the URL names no database, as in `postgres://user@host/database`".into());
        }
        if config.get_application_name().is_none() {
            config.application_name("bydawn");
        }
        // A firewall must not drop a connection that waits hours for a feed.
        if config.get_keepalives_idle() == Config::new().get_keepalives_idle() {
            config.keepalives_idle(std::time::Duration::from_secs(60));
        }
        config.ssl_mode(tls.mode()?);
        Ok(Self { config, tls, timeouts })
    }

    /// The hosts and the database, without credentials.
    pub fn name(&self) -> String {
        self.identity()
    }

    pub fn link(&self, patience: Patience) -> Result<Link> {
        let context = |error: Error| error.context(format_args!("cannot connect to {}", self.identity()));
        Link::open(&self.config, &self.tls, self.timeouts, patience).map_err(context)
    }

    /// Sets the password, unless the URL has one.
    pub fn default_password(&mut self, password: &Secret) {
        if self.config.get_password().is_none() {
            self.config.password(password.expose());
        }
    }
}

impl Database for Postgres {
    fn identity(&self) -> String {
        let (config, ports) = (&self.config, self.config.get_ports());
        let name = |host: &Host| match host {
            Host::Tcp(name) => name.trim_end_matches('.').to_lowercase(),
            #[cfg(unix)]
            Host::Unix(_) => "localhost".into(),
        };
        let mut names: Vec<String> = config.get_hosts().iter().map(name).collect();
        if names.is_empty() {
            names.extend(config.get_hostaddrs().iter().map(ToString::to_string));
        }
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

    /// So that the server has work while the other batch is being prepared or noted. More would cost memory.
    fn most_writers(&self) -> usize {
        2
    }

    fn connect(&self, stop: &Stop, _: bool) -> Result<Option<Box<dyn Session>>> {
        Ok(Some(Box::new(self.link(Patience::new(stop))?)))
    }

    fn check_name(&self, name: &TableName) -> Result<()> {
        check_length(&name.name.text)
    }

    fn column_for(&self, name: &str, kind: Kind) -> Result<TableColumn> {
        check_length(name)?;
        let (declared, holds) = match kind {
            Kind::Text => ("text", Holds::Text { length: None, padded: false }),
            Kind::Integer => ("bigint", Holds::Integer { bits: 64 }),
            Kind::Decimal => ("numeric", Holds::Numeric(None)),
            Kind::Boolean => ("boolean", Holds::Boolean),
            Kind::Date => ("date", Holds::Date),
            Kind::Datetime => ("timestamptz", Holds::Timestamp { places: 6, zoned: true }),
        };
        let (name, declared, base) = (name.into(), declared.into(), declared.into());
        Ok(TableColumn { name, declared, base, holds, generated: false, ignores_case: false })
    }
}

fn check_length(name: &str) -> Result<()> {
    if name.len() > LONGEST_NAME {
        return Err(Error::lasting(format!("PostgreSQL would cut the name `{name}` to {LONGEST_NAME} bytes")));
    }
    Ok(())
}
