//! A database URL's `ssl…` parameters, with the meaning that they have for `psql`.

use std::path::{Path, PathBuf};

use bydawn_core::settings::suggestion;
use bydawn_core::{Error, Result};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, SupportedProtocolVersion};

use super::config::{Identity, certificates, client_config};
use super::names::Convention;
use super::verifier::{Trust, Verifier};

const MODES: [&str; 6] = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
const VERSIONS: [&str; 4] = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];

/// Whether a connection is encrypted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TlsMode {
    Disable,
    /// If the server offers it.
    Prefer,
    Require,
}

#[derive(Default)]
pub(crate) struct DatabaseTls {
    mode: Option<String>,
    /// Whether the URL asks for TLS without naming a mode, as `ssl=true` does.
    is_required: bool,
    /// `Some(None)` is the system's store.
    authorities: Option<Option<PathBuf>>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
    withholds_certificate: bool,
    withholds_name: bool,
    /// Positions in [`VERSIONS`].
    oldest_version: Option<usize>,
    newest_version: Option<usize>,
    is_remote: bool,
}

impl DatabaseTls {
    /// Takes a parameter, if it is one of ours.
    pub fn set(&mut self, name: &str, value: &str, folder: &Path) -> Result<bool, String> {
        let version = || {
            let position = VERSIONS.iter().position(|known| known.eq_ignore_ascii_case(value));
            position.ok_or_else(|| format!("`{name}` is one of {}", VERSIONS.join(", ")))
        };
        match (name, value) {
            ("sslmode", _) if MODES.contains(&value) => self.mode = Some(value.into()),
            ("sslmode", _) => {
                return Err(format!("`sslmode` is one of {}{}", MODES.join(", "), suggestion(value, MODES)));
            }
            ("ssl", "true") | ("requiressl", "1") => self.is_required = true,
            ("requiressl", "0") => {}
            ("ssl" | "requiressl", _) => return Err(format!("`{name}` can only ask for TLS; set `sslmode` instead")),
            ("sslrootcert", _) => self.authorities = Some((value != "system").then(|| folder.join(value))),
            ("sslcert", _) => self.certificate = Some(folder.join(value)),
            ("sslkey", _) => self.key = Some(folder.join(value)),
            ("sslcertmode", "allow" | "disable") => self.withholds_certificate = value == "disable",
            ("sslsni", _) => self.withholds_name = !value.starts_with('1'),
            ("ssl_min_protocol_version", _) => self.oldest_version = Some(version()?),
            ("ssl_max_protocol_version", _) => self.newest_version = Some(version()?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Declares that the connection may leave this machine.
    pub fn note_remote(&mut self) {
        self.is_remote = true;
    }

    /// With no mode, the full check is made of another machine, and wherever an authority is named.
    fn mode_name(&self) -> &str {
        match &self.mode {
            Some(mode) if self.is_required && matches!(mode.as_str(), "allow" | "prefer") => "require",
            Some(mode) => mode,
            None if self.is_remote || self.authorities.is_some() => "verify-full",
            None if self.is_required => "require",
            None => "prefer",
        }
    }

    /// What to do about a failed handshake, if the URL says nothing of TLS and the server is on another machine.
    pub fn choices(&self) -> Option<&'static str> {
        (self.is_remote && self.mode.is_none() && self.authorities.is_none()).then_some(
            "With no `sslmode`, a server on another machine must show a trusted certificate. Add to the URL \
             `?sslrootcert=ca.pem` for a private authority, `?sslmode=require` to encrypt without that check, or \
             `?sslmode=disable` to send everything unencrypted",
        )
    }

    pub fn mode(&self) -> Result<TlsMode, String> {
        match self.mode_name() {
            _ if self.certificate.is_some() != self.key.is_some() => Err("`sslcert` and `sslkey` go together".into()),
            _ if self.versions().is_empty() => Err("the URL allows neither TLSv1.2 nor TLSv1.3".into()),
            "verify-ca" if !matches!(self.authorities, Some(Some(_))) => {
                Err("`sslmode=verify-ca` needs `sslrootcert`, as anyone can get a public certificate".into())
            }
            "disable" if self.is_required => Err("the URL asks for TLS, and also has `sslmode=disable`".into()),
            "disable" => Ok(TlsMode::Disable),
            "allow" | "prefer" => Ok(TlsMode::Prefer),
            _ => Ok(TlsMode::Require),
        }
    }

    fn versions(&self) -> Vec<&'static SupportedProtocolVersion> {
        let allowed = self.oldest_version.unwrap_or(0)..=self.newest_version.unwrap_or(usize::MAX);
        let supported = [(3, &TLS13), (2, &TLS12)].into_iter();
        supported.filter(|(position, _)| allowed.contains(position)).map(|(_, version)| version).collect()
    }

    pub fn config(&self) -> Result<ClientConfig> {
        let checks_name = self.mode_name() == "verify-full" || self.authorities == Some(None);
        let trust = match &self.authorities {
            Some(Some(file)) => Trust::Only(certificates(file).map_err(Error::lasting)?),
            _ if checks_name => Trust::System,
            _ => Trust::Anyone,
        };
        let verifier = Verifier::new(trust, Convention::Psql);
        let verifier = if checks_name { verifier } else { verifier.for_any_name() };
        let files = self.certificate.as_ref().zip(self.key.as_ref()).filter(|_| !self.withholds_certificate);
        let identity = files.map(|(certificate, key)| Identity::read(certificate, key)).transpose();
        let identity = identity.map_err(|why| Error::lasting(why).with_hint("Check `sslcert` and `sslkey`"))?;
        let mut config = client_config(verifier, identity.as_ref(), &self.versions())?;
        config.enable_sni = !self.withholds_name;
        Ok(config)
    }
}
