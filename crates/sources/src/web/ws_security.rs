use base64::prelude::{BASE64_STANDARD, Engine};
use bydawn_core::settings::Secret;
use bydawn_core::{Error, Result};
use jiff::Timestamp;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use ring::rand::{SystemRandom, generate};
use schemars::JsonSchema;
use serde::Deserialize;

use super::escape::escape_xml;

const OASIS: &str = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss";

/// A WS-Security `UsernameToken`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub(super) struct WsSecurity {
    /// The user's name.
    user: String,
    /// The user's password.
    password: Secret,
    /// Whether the password goes as a digest, with a nonce and the time, rather than as text. Default: `false`.
    #[serde(default)]
    digest: bool,
}

impl WsSecurity {
    /// The `Security` element for one call. `soap` is the envelope's namespace.
    pub fn element(&self, soap: &str) -> Result<String> {
        let (kind, password, proof) = if self.digest {
            let nonce = generate::<[u8; 16]>(&SystemRandom::new()).map_err(|_| Error::lasting("no random numbers"))?;
            let (nonce, created) = (nonce.expose(), format!("{:.0}", Timestamp::now()));
            let hashed = [&nonce, created.as_bytes(), self.password.expose().as_bytes()].concat();
            let proof = format!(
                r#"<wsse:Nonce EncodingType="{OASIS}-soap-message-security-1.0#Base64Binary">{}</wsse:Nonce><wsu:Created xmlns:wsu="{OASIS}-wssecurity-utility-1.0.xsd">{created}</wsu:Created>"#,
                BASE64_STANDARD.encode(nonce)
            );
            ("PasswordDigest", BASE64_STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, &hashed)), proof)
        } else {
            ("PasswordText", escape_xml(self.password.expose()), String::new())
        };
        let user = escape_xml(&self.user);
        Ok([
            format!(r#"<wsse:Security xmlns:wsse="{OASIS}-wssecurity-secext-1.0.xsd" xmlns:s="{soap}" s:mustUnderstand="1">"#),
            format!("<wsse:UsernameToken><wsse:Username>{user}</wsse:Username>"),
            format!(r#"<wsse:Password Type="{OASIS}-username-token-profile-1.0#{kind}">{password}</wsse:Password>"#),
            format!("{proof}</wsse:UsernameToken></wsse:Security>"),
        ]
        .concat())
    }
}
