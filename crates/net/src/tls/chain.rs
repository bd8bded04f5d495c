//! Follows a server's certificate to a trusted one, for the certificates that rustls does not take.
//!
//! Whatever this does not understand, it refuses: name constraints, and any other extension that is critical.

use rustls::CertificateError;
use rustls::pki_types::UnixTime;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::rfc5280::ID_KP_SERVER_AUTH;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName};
use x509_cert::{Certificate, Version};

use super::signature::{Algorithms, has_signed};

/// A server sends a handful. The limit bounds the signatures that a hostile one can have checked.
const MOST_INTERMEDIATES: usize = 8;

type Checked = Result<(), CertificateError>;

/// The certificates that may have issued a server's.
pub struct Issuers<'a> {
    pub trusted: &'a [Certificate],
    /// What the server sent after its own certificate.
    pub intermediates: &'a [Certificate],
    pub algorithms: Algorithms<'a>,
    pub now: UnixTime,
}

impl Issuers<'_> {
    /// Checks all that is above the server's own certificate.
    pub fn check(&self, server: &Certificate) -> Checked {
        let mut unused: Vec<_> = self.intermediates.iter().take(MOST_INTERMEDIATES).collect();
        let mut reached = server;
        let mut fault = CertificateError::UnknownIssuer;
        for below in 0..=MOST_INTERMEDIATES {
            let mut is_issuer = |issuer: &Certificate, is_trusted| {
                if issuer.tbs_certificate.subject != reached.tbs_certificate.issuer || issuer == server {
                    return false;
                }
                let checked = self.check_link(issuer, reached, below, is_trusted);
                checked.map_err(|error| fault = error).is_ok()
            };
            if self.trusted.iter().any(|issuer| is_issuer(issuer, true)) {
                return Ok(());
            }
            let Some(next) = unused.iter().position(|issuer| is_issuer(issuer, false)) else { break };
            reached = unused.remove(next);
        }
        Err(fault)
    }

    /// `below` counts the authorities between the issuer and the server.
    fn check_link(&self, issuer: &Certificate, issued: &Certificate, below: usize, is_trusted: bool) -> Checked {
        if !has_signed(issuer, issued, self.algorithms) {
            return Err(CertificateError::BadSignature);
        }
        check_authority(issuer, is_trusted, self.now)?;
        check_extensions(issuer)?;
        let most_below = extension::<BasicConstraints>(issuer)?.and_then(|constraints| constraints.path_len_constraint);
        if most_below.is_some_and(|most| below > most.into()) {
            return Err(CertificateError::InvalidPurpose);
        }
        Ok(())
    }
}

/// Checks that the certificate may sign a server's now. As in OpenSSL, a trusted one may be from before the mark of an
/// authority existed.
pub fn check_authority(certificate: &Certificate, is_trusted: bool, now: UnixTime) -> Checked {
    let usage = extension::<KeyUsage>(certificate)?;
    let is_authority = match extension::<BasicConstraints>(certificate)? {
        Some(constraints) => constraints.ca,
        None => is_trusted && (certificate.tbs_certificate.version == Version::V1 || usage.is_some()),
    };
    if !is_authority || usage.is_some_and(|usage| !usage.key_cert_sign()) {
        return Err(CertificateError::InvalidPurpose);
    }
    check_use(certificate, now)
}

/// Checks that the certificate may be a server's now.
pub fn check_server(certificate: &Certificate, now: UnixTime) -> Checked {
    let suits = |usage: KeyUsage| usage.digital_signature() || usage.key_encipherment() || usage.key_agreement();
    if !extension::<KeyUsage>(certificate)?.is_none_or(suits) {
        return Err(CertificateError::InvalidPurpose);
    }
    check_use(certificate, now)
}

fn check_use(certificate: &Certificate, now: UnixTime) -> Checked {
    let validity = &certificate.tbs_certificate.validity;
    let not_before = UnixTime::since_unix_epoch(validity.not_before.to_unix_duration());
    let not_after = UnixTime::since_unix_epoch(validity.not_after.to_unix_duration());
    if now < not_before {
        return Err(CertificateError::NotValidYetContext { time: now, not_before });
    }
    if now > not_after {
        return Err(CertificateError::ExpiredContext { time: now, not_after });
    }
    match extension::<ExtendedKeyUsage>(certificate)? {
        Some(purposes) if !purposes.0.contains(&ID_KP_SERVER_AUTH) => Err(CertificateError::InvalidPurpose),
        _ => Ok(()),
    }
}

/// Refuses the extensions that would limit the certificate in a way that is not checked here.
pub fn check_extensions(certificate: &Certificate) -> Checked {
    let understood = [BasicConstraints::OID, KeyUsage::OID, ExtendedKeyUsage::OID, SubjectAltName::OID];
    let mut extensions = certificate.tbs_certificate.extensions.iter().flatten();
    if extensions.any(|it| it.extn_id == NameConstraints::OID || (it.critical && !understood.contains(&it.extn_id))) {
        return Err(CertificateError::UnhandledCriticalExtension);
    }
    Ok(())
}

/// Whether rustls refuses the certificate as a server's for its form alone.
pub fn is_irregular(certificate: &Certificate) -> bool {
    let is_authority = matches!(extension::<BasicConstraints>(certificate), Ok(Some(constraints)) if constraints.ca);
    is_authority
        || certificate.tbs_certificate.version != Version::V3
        || certificate.tbs_certificate.extensions.is_none()
}

pub fn extension<'a, T>(certificate: &'a Certificate) -> Result<Option<T>, CertificateError>
where
    T: x509_cert::der::Decode<'a> + AssociatedOid,
{
    let found = certificate.tbs_certificate.get::<T>().map_err(|_| CertificateError::BadEncoding)?;
    Ok(found.map(|(_, value)| value))
}
