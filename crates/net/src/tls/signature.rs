//! Checks signatures with the key of a certificate of any version.

use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, Error};
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode, EncodeValue};
use x509_cert::spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned};

pub type Algorithms<'a> = &'a [&'static dyn SignatureVerificationAlgorithm];

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but it builds with Rust and a C compiler alone")]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub fn public_key(certificate: &CertificateDer<'_>) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
    if let Ok(parsed) = ParsedCertificate::try_from(certificate) {
        return Ok(parsed.subject_public_key_info());
    }
    let key = Certificate::from_der(certificate).and_then(|it| it.tbs_certificate.subject_public_key_info.to_der());
    Ok(key.map_err(|_| CertificateError::BadEncoding)?.into())
}

/// Whether one of the algorithms suits the key, and finds that the key made the signature.
pub fn is_valid(key: &SubjectPublicKeyInfoOwned, algorithms: Algorithms<'_>, message: &[u8], signature: &[u8]) -> bool {
    let Some(bits) = key.subject_public_key.as_bytes() else { return false };
    let kind = contents(&key.algorithm);
    let mut suitable = algorithms.iter().filter(|algorithm| kind.as_deref() == Some(&algorithm.public_key_alg_id()));
    suitable.any(|algorithm| algorithm.verify_signature(bits, message, signature).is_ok())
}

/// Whether the issuer's key signed the certificate, by an algorithm that is still sound.
pub fn has_signed(issuer: &Certificate, certificate: &Certificate, algorithms: Algorithms<'_>) -> bool {
    let body = &certificate.tbs_certificate;
    let (Ok(message), Some(signature)) = (body.to_der(), certificate.signature.as_bytes()) else { return false };
    let kind = contents(&body.signature);
    let stated: Vec<_> =
        algorithms.iter().copied().filter(|algorithm| kind.as_deref() == Some(&algorithm.signature_alg_id())).collect();
    body.signature == certificate.signature_algorithm
        && is_valid(&issuer.tbs_certificate.subject_public_key_info, &stated, &message, signature)
}

/// An algorithm's identifier in the form that rustls has it: DER, without the sequence around it.
fn contents(identifier: &AlgorithmIdentifierOwned) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    identifier.encode_value(&mut bytes).ok()?;
    Some(bytes)
}
