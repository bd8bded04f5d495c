//! Decides whether a server's certificate is trusted.

use std::sync::OnceLock;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::spki::SubjectPublicKeyInfoOwned;

use super::chain::{Issuers, check_authority, check_extensions, check_server, is_irregular};
use super::names::{self, Convention};
use super::signature::{is_valid, provider, public_key};

/// Which certificates are trusted.
#[derive(Clone, Debug)]
pub enum Trust {
    /// Any: the connection is only encrypted.
    Anyone,
    Only(Vec<CertificateDer<'static>>),
    /// Those of the system's store.
    System,
    /// These, those of the system's store, and Mozilla's public roots.
    PublicAnd(Vec<CertificateDer<'static>>),
}

#[derive(Debug)]
pub struct Verifier {
    trust: Trust,
    convention: Convention,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
    /// The system's store is read when the first certificate is checked.
    trusted: OnceLock<Trusted>,
}

#[derive(Debug)]
struct Trusted {
    all: Vec<Certificate>,
    /// Those that may sign. rustls does not ask that of a root, and would take one that has expired.
    roots: RootCertStore,
}

impl Trusted {
    fn read(trust: &Trust, now: UnixTime) -> Self {
        let system = || rustls_native_certs::load_native_certs().certs;
        let encoded = match trust {
            Trust::Anyone => Vec::new(),
            Trust::Only(named) => named.clone(),
            Trust::System => system(),
            Trust::PublicAnd(named) => [named, &system()[..], webpki_root_certs::TLS_SERVER_ROOT_CERTS].concat(),
        };
        let mut trusted = Self { all: Vec::new(), roots: RootCertStore::empty() };
        for der in encoded {
            let certificate = parse(&der);
            if certificate.as_ref().is_none_or(|it| check_authority(it, true, now).is_ok()) {
                trusted.roots.add_parsable_certificates([der]);
            }
            trusted.all.extend(certificate);
        }
        trusted
    }
}

/// `None` for a certificate that is not strictly DER. It is left to rustls, which is more lenient about that.
fn parse(der: &CertificateDer<'_>) -> Option<Certificate> {
    Certificate::from_der(der).ok()
}

impl Verifier {
    pub fn new(trust: Trust, convention: Convention) -> Self {
        let algorithms = provider().signature_verification_algorithms;
        Self { trust, convention, checks_name: true, algorithms, trusted: OnceLock::new() }
    }

    /// Takes a trusted certificate for any host.
    pub(crate) fn for_any_name(self) -> Self {
        Self { checks_name: false, ..self }
    }

    /// For a client that cannot be given a verifier, and shows the server's certificates after its handshake.
    pub fn check(&self, host: &str, chain: &[Vec<u8>]) -> Result<(), Error> {
        let host = ServerName::try_from(host).map_err(|_| Error::UnsupportedNameType)?;
        let chain: Vec<_> = chain.iter().map(|der| CertificateDer::from(&der[..])).collect();
        let (server, intermediates) = chain.split_first().ok_or(Error::NoCertificatesPresented)?;
        self.verify_server_cert(server, intermediates, &host, &[], UnixTime::now()).map(drop)
    }

    fn check_by_web_rules(
        &self,
        trusted: &Trusted,
        server: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<(), Error> {
        let may_sign = |der: &&CertificateDer<'_>| parse(der).is_none_or(|it| check_authority(&it, false, now).is_ok());
        let signers: Vec<_> = intermediates.iter().filter(may_sign).cloned().collect();
        let server = ParsedCertificate::try_from(server)?;
        verify_server_cert_signed_by_trust_anchor(&server, &trusted.roots, &signers, now, self.algorithms.all)
    }

    /// Whether the server's very certificate is among the trusted ones.
    fn is_pinned(&self, trusted: &Trusted, server: &Certificate) -> bool {
        let is_self_issued = server.tbs_certificate.issuer == server.tbs_certificate.subject;
        (is_self_issued || self.convention == Convention::Curl) && trusted.all.contains(server)
    }

    /// For a host that is none of the alternative names that rustls takes. `refusal` is what rustls said of that.
    fn check_textual_names(&self, server: &Certificate, host: &ServerName<'_>, refusal: Error) -> Result<(), Error> {
        let names = names::textual_names(server, host, self.convention)?;
        if names.is_empty() {
            return Err(refusal);
        }
        if names.iter().any(|name| names::matches(name, host)) {
            return Ok(());
        }
        let presented = names.iter().map(|name| format!("{name:?}")).collect();
        Err(CertificateError::NotValidForNameContext { expected: host.to_owned(), presented }.into())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if matches!(self.trust, Trust::Anyone) {
            return Ok(ServerCertVerified::assertion());
        }
        let trusted = self.trusted.get_or_init(|| Trusted::read(&self.trust, now));
        let web_chain = self.check_by_web_rules(trusted, der, intermediates, now);
        let web_name = match ParsedCertificate::try_from(der) {
            _ if !self.checks_name => Ok(()),
            Ok(parsed) => verify_server_name(&parsed, host),
            Err(_) => Err(CertificateError::NotValidForName.into()),
        };
        let Some(server) = parse(der) else {
            return web_chain.and(web_name).map(|()| ServerCertVerified::assertion());
        };
        check_server(&server, now)?;
        if web_chain.is_ok() && web_name.is_ok() {
            return Ok(ServerCertVerified::assertion());
        }

        let intermediates: Vec<_> = intermediates.iter().filter_map(parse).collect();
        let issuers =
            Issuers { trusted: &trusted.all, intermediates: &intermediates, algorithms: self.algorithms.all, now };
        let is_pinned = self.is_pinned(trusted, &server);
        let own_chain = if is_pinned { Ok(()) } else { issuers.check(&server) };
        match web_chain {
            Ok(()) => {}
            Err(_) if is_pinned || is_irregular(&server) => own_chain.clone()?,
            // An authority that may not sign is unknown to rustls, and the other check can say why.
            Err(Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
                return Err(own_chain.err().unwrap_or(CertificateError::UnknownIssuer).into());
            }
            Err(error) => return Err(error),
        }
        web_name.or_else(|refusal| self.check_textual_names(&server, host, refusal))?;
        // rustls applies name constraints to no common name, so the check that refuses them must pass too.
        own_chain?;
        check_extensions(&server)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = SubjectPublicKeyInfoOwned::from_der(&public_key(certificate)?);
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        let mut of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        if of_scheme.any(|(_, algorithms)| is_valid(&key, algorithms, message, signed.signature())) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        Err(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature_with_raw_key(message, &public_key(certificate)?, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
