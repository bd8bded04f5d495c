//! Signed JSON Web Tokens, for logins by certificate.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use bydawn_core::{Error, Result};
use ring::rand::SystemRandom;
use ring::signature::{self, EcdsaKeyPair, EcdsaSigningAlgorithm, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

const CURVES: [(&str, &EcdsaSigningAlgorithm); 2] =
    [("ES256", &signature::ECDSA_P256_SHA256_FIXED_SIGNING), ("ES384", &signature::ECDSA_P384_SHA384_FIXED_SIGNING)];

/// How an RSA key signs. An EC key has only one way.
#[derive(Clone, Copy)]
pub enum Padding {
    /// RS256.
    Pkcs1,
    /// PS256.
    Pss,
}

pub enum SigningKey {
    Rsa(RsaKeyPair),
    Ec(&'static str, EcdsaKeyPair),
}

impl SigningKey {
    /// Reads an unencrypted PEM file: PKCS#8, PKCS#1 or SEC1.
    pub fn read(path: &Path) -> Result<Self> {
        let fail = |why: &str| Error::lasting(format!("the private key {} {why}", path.display()));
        let pem = std::fs::read(path).map_err(|error| fail(&format!("cannot be read: {error}")))?;
        let der = PrivateKeyDer::from_pem_slice(&pem).map_err(|_| {
            fail("holds no unencrypted key in PEM form")
                .with_hint("Give the key and not its certificate; `openssl pkey -in OLD -out NEW` removes a passphrase")
        })?;
        Self::from_der(&der).ok_or_else(|| fail("is neither RSA of 2048 to 4096 bits nor EC on P-256 or P-384"))
    }

    fn from_der(der: &PrivateKeyDer<'_>) -> Option<Self> {
        let bytes = der.secret_der();
        let random = SystemRandom::new();
        let on_some_curve = |load: &dyn Fn(&'static EcdsaSigningAlgorithm) -> Option<EcdsaKeyPair>| {
            CURVES.into_iter().find_map(|(name, curve)| Some(Self::Ec(name, load(curve)?)))
        };
        match der {
            PrivateKeyDer::Pkcs1(_) => RsaKeyPair::from_der(bytes).ok().map(Self::Rsa),
            PrivateKeyDer::Sec1(_) => {
                let key = sec1::EcPrivateKey::try_from(bytes).ok()?;
                on_some_curve(&|curve| {
                    EcdsaKeyPair::from_private_key_and_public_key(curve, key.private_key, key.public_key?, &random).ok()
                })
            }
            _ => RsaKeyPair::from_pkcs8(bytes)
                .ok()
                .map(Self::Rsa)
                .or_else(|| on_some_curve(&|curve| EcdsaKeyPair::from_pkcs8(curve, bytes, &random).ok())),
        }
    }

    /// A token with these claims. `key_id` goes into its header.
    pub fn sign(&self, padding: Padding, key_id: Option<&str>, claims: &Value) -> Result<String> {
        let (rsa_name, encoding): (_, &'static dyn signature::RsaEncoding) = match padding {
            Padding::Pkcs1 => ("RS256", &signature::RSA_PKCS1_SHA256),
            Padding::Pss => ("PS256", &signature::RSA_PSS_SHA256),
        };
        let mut header = json!({ "typ": "JWT", "alg": if let Self::Ec(name, _) = self { *name } else { rsa_name } });
        if let Some(id) = key_id {
            header["kid"] = id.into();
        }
        let message = [&header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let random = SystemRandom::new();
        let signed = match self {
            Self::Rsa(key) => {
                let mut signature = vec![0; key.public().modulus_len()];
                key.sign(encoding, &random, message.as_bytes(), &mut signature).map(|()| signature)
            }
            Self::Ec(_, key) => key.sign(&random, message.as_bytes()).map(|signature| signature.as_ref().to_vec()),
        };
        let signature = signed.map_err(|_| Error::lasting("the private key could not sign the login"))?;
        Ok(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}
