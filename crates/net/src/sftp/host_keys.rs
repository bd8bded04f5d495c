//! Decides whether a server's key is trusted. russh's own reader ignores wildcards and `@revoked`.

use std::io::ErrorKind;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use bydawn_core::{Error, OrFail, Result};
use ring::hmac;
use russh::keys::ssh_key::Fingerprint;
use russh::keys::{Algorithm, HashAlg, PublicKey, parse_public_key_base64};
use wildmatch::WildMatch;

#[derive(Clone)]
pub(super) struct Trust {
    pub known_hosts: Option<PathBuf>,
    pub fingerprint: Option<Fingerprint>,
}

/// What is known about one host.
#[derive(Clone)]
pub(super) struct HostKeys {
    trust: Trust,
    /// As `known_hosts` spells it.
    name: String,
    known: Vec<PublicKey>,
    revoked: Vec<PublicKey>,
}

impl Trust {
    pub fn keys_of(&self, host: &str, port: u16) -> Result<HostKeys> {
        let name = if port == 22 { host.to_owned() } else { format!("[{host}]:{port}") };
        let mut keys = HostKeys { trust: self.clone(), name, known: Vec::new(), revoked: Vec::new() };
        if let Some(path) = &self.known_hosts {
            match std::fs::read(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                read => keys.add(&String::from_utf8_lossy(&read.or_fail(path.display())?)),
            }
        }
        Ok(keys)
    }
}

impl HostKeys {
    /// As in OpenSSH, a line that cannot be read is passed over. So is `@cert-authority`.
    fn add(&mut self, file: &str) {
        for line in file.trim_start_matches('\u{feff}').lines() {
            let words: Vec<_> = line.split_whitespace().collect();
            let (list, hosts, key) = match words[..] {
                ["@revoked", hosts, _, key, ..] => (&mut self.revoked, hosts, key),
                [hosts, _, key, ..] if !hosts.starts_with(['#', '@']) => (&mut self.known, hosts, key),
                _ => continue,
            };
            if names(hosts, &self.name) {
                list.extend(parse_public_key_base64(key));
            }
        }
    }

    /// Whether a key of this type is listed. A server has several, and shows the one that the client asks for first.
    pub fn has(&self, algorithm: &Algorithm) -> bool {
        self.known.iter().any(|key| same_type(key, algorithm))
    }

    pub fn verify(&self, key: &PublicKey) -> Result<()> {
        let is_in = |list: &[PublicKey]| list.iter().any(|other| other.key_data() == key.key_data());
        let shown = key.fingerprint(HashAlg::Sha256);
        let subject = format!("the server's {} key {shown}", key.algorithm());
        if is_in(&self.revoked) {
            return Err(Error::lasting(format!("{subject} is revoked")));
        }
        if is_in(&self.known) || self.trust.fingerprint.is_some_and(|pin| pin == key.fingerprint(pin.algorithm())) {
            return Ok(());
        }
        let is_new = self.known.is_empty() && self.trust.fingerprint.is_none();
        let fault =
            if is_new { "is not known" } else { "is not the trusted one: it was replaced, or this is another server" };
        let mut hint = format!("If the server's owner confirms that fingerprint, set `fingerprint = \"{shown}\"`");
        if let (Some(path), Ok(line)) = (&self.trust.known_hosts, key.to_openssh()) {
            hint += &format!(", or add this line to {}: {} {line}", path.display(), self.name);
        }
        Err(Error::lasting(format!("{subject} {fault}")).with_hint(hint))
    }
}

pub(super) fn same_type(key: &PublicKey, algorithm: &Algorithm) -> bool {
    key.algorithm() == *algorithm || (key.algorithm().is_rsa() && matches!(algorithm, Algorithm::Rsa { .. }))
}

/// Whether a line's first field covers the host.
fn names(hosts: &str, host: &str) -> bool {
    if let Some((salt, hash)) = hosts.strip_prefix("|1|").and_then(|hashed| hashed.split_once('|')) {
        let (Ok(salt), Ok(hash)) = (BASE64_STANDARD.decode(salt), BASE64_STANDARD.decode(hash)) else { return false };
        return hmac::verify(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &salt), host.as_bytes(), &hash)
            .is_ok();
    }
    let matches = |pattern: &str| WildMatch::new(&pattern.to_lowercase()).matches(host);
    hosts.split(',').any(matches) && !hosts.split(',').filter_map(|pattern| pattern.strip_prefix('!')).any(matches)
}

#[cfg(test)]
mod tests {
    use super::names;

    #[test]
    fn host_patterns_match_as_in_openssh() {
        assert!(names("other,*.Example.com", "sftp.example.com"));
        assert!(names("[10.0.0.?]:2222", "[10.0.0.7]:2222"));
        assert!(!names("*.example.com,!sftp.*", "sftp.example.com"));
        assert!(!names("sftp.example.com", "[sftp.example.com]:2222"));
    }
}
