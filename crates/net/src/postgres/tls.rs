//! The URL's `ssl…` parameters, with the meaning that they have for `psql`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bydawn_core::settings::suggestion;
use bydawn_core::{OrFail, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

const MODES: [&str; 6] = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];

#[derive(Default)]
pub struct Tls {
    mode: Option<String>,
    /// `Some(None)` is the system's store.
    authorities: Option<Option<PathBuf>>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
    is_remote: bool,
}

impl Tls {
    /// Takes a parameter, if it is one of ours.
    pub fn set(&mut self, name: &str, value: &str, folder: &Path) -> Result<bool, String> {
        match name {
            "sslmode" if MODES.contains(&value) => self.mode = Some(value.into()),
            "sslmode" => return Err(format!("`sslmode` is one of {}{}", MODES.join(", "), suggestion(value, MODES))),
            "sslrootcert" => self.authorities = Some((value != "system").then(|| folder.join(value))),
            "sslcert" => self.certificate = Some(folder.join(value)),
            "sslkey" => self.key = Some(folder.join(value)),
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
        let checks = self.is_remote || self.authorities.is_some();
        self.mode.as_deref().unwrap_or(if checks { "verify-full" } else { "prefer" })
    }

    /// What to do about a failed handshake, if the URL says nothing of TLS and the server is on another machine.
    pub fn choices(&self) -> Option<&'static str> {
        (self.is_remote && self.mode.is_none() && self.authorities.is_none()).then_some(
            "With no `sslmode`, a server on another machine must show a trusted certificate. Add to the URL \
             `?sslrootcert=ca.pem` for a private authority, `?sslmode=require` to encrypt without that check, or \
             `?sslmode=disable` to send everything unencrypted",
        )
    }

    pub fn mode(&self) -> Result<SslMode, String> {
        match self.mode_name() {
            _ if self.certificate.is_some() != self.key.is_some() => Err("`sslcert` and `sslkey` go together".into()),
            "verify-ca" if !matches!(self.authorities, Some(Some(_))) => {
                Err("`sslmode=verify-ca` needs `sslrootcert`, as anyone can get a public certificate".into())
            }
            "disable" => Ok(SslMode::Disable),
            "allow" | "prefer" => Ok(SslMode::Prefer),
            _ => Ok(SslMode::Require),
        }
    }

    pub fn connector(&self) -> Result<MakeRustlsConnect> {
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it needs no further build tools")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let check_name = self.mode_name() == "verify-full" || self.authorities == Some(None);
        let roots = match &self.authorities {
            Some(Some(file)) => Some(certificates(file)?),
            _ => check_name.then(|| rustls_native_certs::load_native_certs().certs),
        };
        let roots = roots.map(|certificates| {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(certificates);
            store
        });
        let verifier = Verifier { roots, check_name, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder =
            builder.or_fail("cannot set up TLS")?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match self.certificate.as_ref().zip(self.key.as_ref()) {
            None => builder.with_no_client_auth(),
            Some((chain, key)) => {
                let key = PrivateKeyDer::from_pem_file(key).or_fail(format_args!("cannot read {}", key.display()))?;
                builder.with_client_auth_cert(certificates(chain)?, key).or_fail("`sslkey` does not fit `sslcert`")?
            }
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect)
        .or_fail(format_args!("cannot read {}", file.display()))
}

/// Checks as much as the mode asks for. Without roots that is nothing: the connection is only encrypted.
#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    check_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let certificate = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(&certificate, roots, intermediates, now, self.algorithms.all)?;
            if self.check_name {
                verify_server_name(&certificate, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
