//! Follows a server's certificate to a trusted one, and checks each on the way as OpenSSL does.
//!
//! Name constraints are not applied here. The caller has rustls apply them, or refuses a chain that has any.

use rustls::CertificateError;
use rustls::pki_types::UnixTime;
use x509_cert::Version;
use x509_cert::der::Decode;
use x509_cert::der::asn1::BitStringRef;
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::der::oid::db::rfc5280;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage};

use super::certificate::Certificate;
use super::signature::{Algorithms, check_signature};

/// The forerunner of the extended key usage, which OpenSSL still obeys.
const NETSCAPE_TYPE: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.16.840.1.113730.1.1");
const NETSCAPE_SERVER_BIT: usize = 1;

/// The extensions that may be critical. Like psql and curl, bydawn asks for no policy and fetches no revocation list.
const KNOWN_EXTENSIONS: [ObjectIdentifier; 11] = [
    rfc5280::ID_CE_BASIC_CONSTRAINTS,
    rfc5280::ID_CE_KEY_USAGE,
    rfc5280::ID_CE_EXT_KEY_USAGE,
    rfc5280::ID_CE_SUBJECT_ALT_NAME,
    rfc5280::ID_CE_NAME_CONSTRAINTS,
    rfc5280::ID_CE_CERTIFICATE_POLICIES,
    rfc5280::ID_CE_POLICY_CONSTRAINTS,
    rfc5280::ID_CE_POLICY_MAPPINGS,
    rfc5280::ID_CE_INHIBIT_ANY_POLICY,
    rfc5280::ID_CE_CRL_DISTRIBUTION_POINTS,
    NETSCAPE_TYPE,
];

type Checked<T = ()> = Result<T, CertificateError>;

/// The authorities above a server's certificate.
pub struct Chain<'a> {
    /// The server's own issuer comes first.
    pub intermediates: Vec<&'a Certificate>,
    pub root: &'a Certificate,
}

impl Chain<'_> {
    pub fn has_name_constraints(&self) -> bool {
        let authorities = self.intermediates.iter().chain([&self.root]);
        let mut extensions = authorities.flat_map(|authority| authority.body().extensions.iter().flatten());
        extensions.any(|extension| extension.extn_id == rfc5280::ID_CE_NAME_CONSTRAINTS)
    }
}

/// The certificates that may have issued a server's.
pub struct Issuers<'a> {
    /// Those at which a chain may end.
    pub roots: Vec<&'a Certificate>,
    /// Each is followed at most once, which bounds the signatures that are checked.
    pub intermediates: Vec<&'a Certificate>,
    pub algorithms: Algorithms<'a>,
    pub now: UnixTime,
}

impl<'a> Issuers<'a> {
    /// Checks all that is above the server's own certificate.
    pub fn chain_of(mut self, server: &Certificate) -> Checked<Chain<'a>> {
        self.chain_above(server, 0)
    }

    /// `below` counts the authorities that the path length of the certificate's issuer must allow.
    fn chain_above(&mut self, issued: &Certificate, below: usize) -> Checked<Chain<'a>> {
        let is_named = |issuer: &Certificate| issuer.body().subject == issued.body().issuer;
        let mut fault = CertificateError::UnknownIssuer;
        for &root in self.roots.iter().filter(|root| is_named(root)) {
            match self.check_link(root, issued, below, true) {
                Ok(()) => return Ok(Chain { intermediates: Vec::new(), root }),
                Err(error) => fault = error,
            }
        }
        // An authority can have several certificates, of which only one leads to a root that is trusted here.
        let candidates: Vec<_> = self.intermediates.iter().copied().filter(|issuer| is_named(issuer)).collect();
        for issuer in candidates {
            let Some(position) = self.intermediates.iter().position(|unused| unused.der == issuer.der) else {
                continue;
            };
            let found = self.check_link(issuer, issued, below, false).and_then(|()| {
                self.intermediates.remove(position);
                self.chain_above(issuer, below + usize::from(!issuer.is_self_issued()))
            });
            match found {
                Ok(mut chain) => {
                    chain.intermediates.insert(0, issuer);
                    return Ok(chain);
                }
                Err(error) if fault == CertificateError::UnknownIssuer => fault = error,
                Err(_) => {}
            }
        }
        Err(fault)
    }

    fn check_link(&self, issuer: &Certificate, issued: &Certificate, below: usize, is_root: bool) -> Checked {
        check_signature(issuer, issued, self.algorithms)?;
        check_authority(issuer, is_root, self.now)?;
        let most_below = issuer.extension::<BasicConstraints>()?.and_then(|it| it.path_len_constraint);
        if most_below.is_some_and(|most| below > most.into()) {
            return Err(CertificateError::InvalidPurpose);
        }
        Ok(())
    }
}

/// Checks that the certificate may sign a server's now. As in OpenSSL, a root may be from before the mark of an
/// authority existed.
fn check_authority(certificate: &Certificate, is_root: bool, now: UnixTime) -> Checked {
    let usage = certificate.extension::<KeyUsage>()?;
    let is_old_root = certificate.body().version == Version::V1 && certificate.is_self_issued();
    let is_authority = match certificate.extension::<BasicConstraints>()? {
        Some(constraints) => constraints.ca,
        None => is_root && (is_old_root || usage.is_some()),
    };
    if !is_authority || usage.is_some_and(|usage| !usage.key_cert_sign()) {
        return Err(CertificateError::InvalidPurpose);
    }
    check_use(certificate, now)
}

/// Checks that the certificate may be a server's now.
pub fn check_server(certificate: &Certificate, now: UnixTime) -> Checked {
    let suits = |usage: KeyUsage| usage.digital_signature() || usage.key_encipherment() || usage.key_agreement();
    if !certificate.extension::<KeyUsage>()?.is_none_or(suits) {
        return Err(CertificateError::InvalidPurpose);
    }
    for extension in certificate.body().extensions.iter().flatten().filter(|it| it.extn_id == NETSCAPE_TYPE) {
        let types =
            BitStringRef::from_der(extension.extn_value.as_bytes()).map_err(|_| CertificateError::BadEncoding)?;
        if types.bits().nth(NETSCAPE_SERVER_BIT) != Some(true) {
            return Err(CertificateError::InvalidPurpose);
        }
    }
    check_use(certificate, now)
}

fn check_use(certificate: &Certificate, now: UnixTime) -> Checked {
    let validity = &certificate.body().validity;
    let not_before = UnixTime::since_unix_epoch(validity.not_before.to_unix_duration());
    let not_after = UnixTime::since_unix_epoch(validity.not_after.to_unix_duration());
    if now < not_before {
        return Err(CertificateError::NotValidYetContext { time: now, not_before });
    }
    if now > not_after {
        return Err(CertificateError::ExpiredContext { time: now, not_after });
    }
    let mut extensions = certificate.body().extensions.iter().flatten();
    if extensions.any(|extension| extension.critical && !KNOWN_EXTENSIONS.contains(&extension.extn_id)) {
        return Err(CertificateError::UnhandledCriticalExtension);
    }
    match certificate.extension::<ExtendedKeyUsage>()? {
        Some(purposes) if !purposes.0.contains(&rfc5280::ID_KP_SERVER_AUTH) => Err(CertificateError::InvalidPurpose),
        _ => Ok(()),
    }
}

/// Whether rustls refuses the certificate as a server's for its form alone.
pub fn is_irregular(certificate: &Certificate) -> bool {
    let is_authority = matches!(certificate.extension::<BasicConstraints>(), Ok(Some(constraints)) if constraints.ca);
    is_authority || certificate.body().version != Version::V3 || certificate.body().extensions.is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_public_root_may_sign_while_it_is_valid() {
        for der in webpki_root_certs::TLS_SERVER_ROOT_CERTS {
            let root = Certificate::parse(der).unwrap();
            let first_day = UnixTime::since_unix_epoch(root.body().validity.not_before.to_unix_duration());
            assert_eq!(check_authority(&root, true, first_day), Ok(()), "{}", root.body().subject);
        }
    }
}
