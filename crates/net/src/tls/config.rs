//! Reads certificates and keys, and puts a client's settings together.

use std::path::Path;
use std::sync::Arc;

use bydawn_core::{OrFail, Result};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore, SupportedProtocolVersion};

use super::signature::{provider, public_key};
use super::verifier::Verifier;

pub(crate) fn client_config(
    verifier: Verifier,
    identity: Option<&Identity>,
    versions: &[&'static SupportedProtocolVersion],
) -> Result<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(Arc::new(provider())).with_protocol_versions(versions);
    let builder =
        builder.or_fail("cannot set up TLS")?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    Ok(match identity {
        Some(identity) => builder.with_client_cert_resolver(identity.0.clone()),
        None => builder.with_no_client_auth(),
    })
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
}

/// The certificates of a PEM file, of which there is at least one.
pub fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let found: Option<Vec<_>> = CertificateDer::pem_slice_iter(&read(path)?).map(Result::ok).collect();
    found.filter(|found| !found.is_empty()).ok_or_else(|| {
        format!("{} holds no PEM certificate; `openssl x509 -inform der` converts a binary one", path.display())
    })
}

/// As [`certificates`], but each must be sound enough to be trusted.
pub fn authorities(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let found = certificates(path)?;
    match RootCertStore::empty().add_parsable_certificates(found.iter().cloned()) {
        (_, 0) => Ok(found),
        _ => Err(format!("{} holds a damaged certificate", path.display())),
    }
}

/// A client's certificate, with its private key.
#[derive(Clone)]
pub(crate) struct Identity(Arc<SingleCertAndKey>);

impl Identity {
    /// The key is compared with the certificate here, since rustls cannot read a certificate of version 1.
    pub fn read(certificate: &Path, key: &Path) -> Result<Self, String> {
        let chain = certificates(certificate)?;
        let der = PrivateKeyDer::from_pem_slice(&read(key)?)
            .map_err(|_| format!("{} holds no PEM private key without a passphrase", key.display()))?;
        let unusable =
            |why: &dyn std::fmt::Display| format!("the private key cannot be used with the certificate: {why}");
        let key = provider().key_provider.load_private_key(der).map_err(|error| unusable(&error))?;
        let certified = public_key(&chain[0]).map_err(|error| unusable(&error))?;
        if key.public_key().is_some_and(|own| own != certified) {
            return Err(unusable(&"it belongs to another one"));
        }
        Ok(Self(Arc::new(CertifiedKey::new(chain, key).into())))
    }
}
