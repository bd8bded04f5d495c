//! Decides whether a server's certificate is trusted.

use std::sync::OnceLock;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::Decode;
use x509_cert::spki::SubjectPublicKeyInfoOwned;

use super::certificate::Certificate;
use super::chain::{Chain, Issuers, check_server, is_irregular};
use super::names::{self, Convention};
use super::signature::{is_valid, provider, public_key};

/// A server sends a handful. The limit bounds the signatures that a hostile one can have checked.
const MOST_INTERMEDIATES: usize = 16;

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
    trusted: OnceLock<Vec<Certificate>>,
}

impl Trust {
    /// A certificate that cannot be read cannot be checked, and so is not trusted.
    fn certificates(&self) -> Vec<Certificate> {
        let system = || rustls_native_certs::load_native_certs().certs;
        let encoded = match self {
            Self::Anyone => Vec::new(),
            Self::Only(named) => named.clone(),
            Self::System => system(),
            Self::PublicAnd(named) => [named, &system()[..], webpki_root_certs::TLS_SERVER_ROOT_CERTS].concat(),
        };
        encoded.iter().filter_map(|der| Certificate::parse(der).ok()).collect()
    }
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

    /// Whether the certificate, if it is trusted, needs no issuer.
    fn may_end_chain(&self, certificate: &Certificate) -> bool {
        self.convention == Convention::Curl || certificate.is_self_issued()
    }

    /// Checks that a trusted certificate vouches for the server's, and says whether it does so under name constraints.
    fn check_chain(&self, server: &Certificate, sent: &[CertificateDer<'_>], now: UnixTime) -> Result<bool, Error> {
        let trusted = self.trusted.get_or_init(|| self.trust.certificates());
        let (roots, mut intermediates): (Vec<_>, Vec<_>) = trusted.iter().partition(|it| self.may_end_chain(it));
        if roots.iter().any(|root| root.der == server.der) {
            return Ok(false);
        }
        let sent: Vec<_> =
            sent.iter().take(MOST_INTERMEDIATES).filter_map(|der| Certificate::parse(der).ok()).collect();
        intermediates.extend(&sent);
        let chain = Issuers { roots, intermediates, algorithms: self.algorithms.all, now }.chain_of(server)?;
        if !is_irregular(server) {
            self.check_by_web_rules(server, &chain, now)?;
        } else if chain.has_name_constraints() {
            return Err(CertificateError::UnhandledCriticalExtension.into());
        }
        Ok(chain.has_name_constraints())
    }

    /// rustls is given this one chain, so that it applies that chain's name constraints and cannot find another.
    fn check_by_web_rules(&self, server: &Certificate, chain: &Chain<'_>, now: UnixTime) -> Result<(), Error> {
        let mut root = RootCertStore::empty();
        root.add(chain.root.der.clone())?;
        let intermediates: Vec<_> = chain.intermediates.iter().map(|it| it.der.clone()).collect();
        let server = ParsedCertificate::try_from(&server.der)?;
        verify_server_cert_signed_by_trust_anchor(&server, &root, &intermediates, now, self.algorithms.all)
    }

    fn check_name(&self, server: &Certificate, host: &ServerName<'_>, is_constrained: bool) -> Result<(), Error> {
        let by_web_rules = match ParsedCertificate::try_from(&server.der) {
            Ok(parsed) => verify_server_name(&parsed, host),
            Err(_) => Err(CertificateError::NotValidForName.into()),
        };
        match by_web_rules {
            // rustls has applied the name constraints only to the names that it takes itself.
            Err(refusal) if !is_constrained => self.check_textual_names(server, host, refusal),
            outcome => outcome,
        }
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
        let server = Certificate::parse(der)?;
        check_server(&server, now)?;
        let is_constrained = self.check_chain(&server, intermediates, now)?;
        if self.checks_name {
            self.check_name(&server, host, is_constrained)?;
        }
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
