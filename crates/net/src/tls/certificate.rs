//! A certificate of any version, with the bytes that it was read from.

use rustls::CertificateError;
use rustls::pki_types::CertificateDer;
use x509_cert::certificate::{CertificateInner, Raw, TbsCertificateInner};
use x509_cert::der::asn1::AnyRef;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::{Decode, Reader, SliceReader};

#[derive(Debug)]
pub struct Certificate {
    pub der: CertificateDer<'static>,
    /// The `Raw` profile takes a serial number of any length, as OpenSSL does.
    pub parsed: CertificateInner<Raw>,
}

impl Certificate {
    pub fn parse(der: &CertificateDer<'_>) -> Result<Self, CertificateError> {
        let parsed = CertificateInner::from_der(der).map_err(|_| CertificateError::BadEncoding)?;
        Ok(Self { der: der.clone().into_owned(), parsed })
    }

    pub fn body(&self) -> &TbsCertificateInner<Raw> {
        &self.parsed.tbs_certificate
    }

    /// The body as the issuer signed it. Encoding it again could give other bytes.
    pub fn signed_bytes(&self) -> Result<&[u8], CertificateError> {
        let read = || SliceReader::new(AnyRef::from_der(&self.der)?.value())?.tlv_bytes();
        read().map_err(|_| CertificateError::BadEncoding)
    }

    pub fn is_self_issued(&self) -> bool {
        self.body().issuer == self.body().subject
    }

    /// Fails if the extension is damaged, or is there twice.
    pub fn extension<'a, T: Decode<'a> + AssociatedOid>(&'a self) -> Result<Option<T>, CertificateError> {
        let found = self.body().get::<T>().map_err(|_| CertificateError::BadEncoding)?;
        Ok(found.map(|(_, value)| value))
    }
}
