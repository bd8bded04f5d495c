use std::path::{Path, PathBuf};
use std::sync::Arc;

use bydawn_core::settings::Mistakes;
use rustls::RootCertStore;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use schemars::JsonSchema;
use serde::Deserialize;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

/// A TLS client certificate.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ClientCertificate {
    /// A PEM file with the certificate, followed by any intermediate ones.
    pub certificate: PathBuf,
    /// A PEM file with its private key, without a passphrase. Default: the certificate's file.
    pub private_key: Option<PathBuf>,
}

/// The certificates that a job names.
pub(crate) struct Tls {
    authorities: Vec<CertificateDer<'static>>,
    identity: Option<ClientCert>,
}

impl Tls {
    pub fn load(ca: Option<&Path>, client: Option<&ClientCertificate>, folder: &Path, mistakes: &mut Mistakes) -> Self {
        let authorities = ca.and_then(|ca| mistakes.take(&["ca"], authorities(&folder.join(ca))));
        let identity = client.and_then(|client| mistakes.take(&["client_certificate"], identity(client, folder)));
        Self { authorities: authorities.unwrap_or_default(), identity }
    }

    /// Reads the system's store, so it is put off until a call needs it.
    pub fn config(&self) -> TlsConfig {
        let system = rustls_native_certs::load_native_certs().certs;
        let roots = self.authorities.iter().chain(&system).chain(webpki_root_certs::TLS_SERVER_ROOT_CERTS);
        TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(provider()))
            .root_certs(RootCerts::Specific(Arc::new(roots.map(convert).collect())))
            .client_cert(self.identity.clone())
            .build()
    }
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but it builds with Rust and a C compiler alone")]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn convert(certificate: &CertificateDer<'_>) -> Certificate<'static> {
    Certificate::from_der(certificate).to_owned()
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let found: Option<Vec<_>> = CertificateDer::pem_slice_iter(&read(path)?).map(Result::ok).collect();
    found.filter(|found| !found.is_empty()).ok_or_else(|| {
        format!("{} holds no PEM certificate; `openssl x509 -inform der` converts a binary one", path.display())
    })
}

fn authorities(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let found = certificates(path)?;
    match RootCertStore::empty().add_parsable_certificates(found.iter().cloned()) {
        (_, 0) => Ok(found),
        _ => Err(format!("{} holds a damaged certificate", path.display())),
    }
}

fn identity(settings: &ClientCertificate, folder: &Path) -> Result<ClientCert, String> {
    let chain = certificates(&folder.join(&settings.certificate))?;
    let path = folder.join(settings.private_key.as_ref().unwrap_or(&settings.certificate));
    let pem = read(&path)?;
    let (Ok(der), Ok(key)) = (PrivateKeyDer::from_pem_slice(&pem), PrivateKey::from_pem(&pem)) else {
        return Err(format!("{} holds no PEM private key without a passphrase", path.display()));
    };
    // ureq panics on a pair that rustls refuses.
    CertifiedKey::from_der(chain.clone(), der, &provider())
        .map_err(|error| format!("the private key cannot be used with the certificate: {error}"))?;
    Ok(ClientCert::new_with_certs(&chain.iter().map(convert).collect::<Vec<_>>(), key))
}
