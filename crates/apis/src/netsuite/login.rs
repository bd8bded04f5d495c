//! How a source or target reaches an account and logs in.

use std::path::{Path, PathBuf};

use bydawn_core::settings::Mistakes;
use bydawn_core::{Context, ErrorKind, Result};
use bydawn_net::http::{HttpSettings, Login, Request, Token, Transport, Url};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::account::Account;
use crate::common;
use crate::jwt::{Padding, SigningKey};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct AccountSettings {
    /// The account id, such as `123456` or `123456_SB1`.
    account: String,
    /// Where the account is reached. Default: `https://ACCOUNT.suitetalk.api.netsuite.com`.
    url: Option<String>,
    /// How to log in.
    auth: NetSuiteAuth,
    #[serde(flatten)]
    http: HttpSettings,
}

/// How to log in to NetSuite.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum NetSuiteAuth {
    /// The OAuth 2.0 client credentials flow (machine to machine).
    Certificate {
        /// The integration record's client id.
        client_id: String,
        /// The id that NetSuite gave the certificate when it was mapped.
        certificate_id: String,
        /// A PEM file with the certificate's key, without a passphrase: RSA of 3072 or 4096 bits, or EC P-256 or P-384.
        private_key: PathBuf,
    },
}

impl AccountSettings {
    pub fn load(self, folder: &Path, mistakes: &mut Mistakes) -> Option<Account> {
        let account = self.account.to_ascii_lowercase().replace('_', "-");
        let home = if account.is_empty() || !account.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            mistakes.note(&["account"], r#"expected an account id such as "123456" or "123456_SB1""#);
            None
        } else {
            let implied = format!("https://{account}.suitetalk.api.netsuite.com");
            let url = self.url.as_deref().unwrap_or(&implied);
            common::base_url(url.trim_end_matches('/').trim_end_matches("/services/rest"), mistakes)
        };
        let mut http = self.http;
        http.note_credentials();
        let client = http.load(home.as_ref(), None, folder, mistakes)?;
        let root = common::below(&home?, "services/rest/");
        let token_url = common::below(&root, "auth/oauth2/v1/token");
        let client = client.with_login(NetSuiteLogin { token_url, auth: self.auth, folder: folder.to_owned() });
        Some(Account { id: account, client, root })
    }
}

struct NetSuiteLogin {
    token_url: Url,
    auth: NetSuiteAuth,
    folder: PathBuf,
}

impl Login for NetSuiteLogin {
    fn log_in(&self, transport: &Transport, cx: &Context) -> Result<Token> {
        let NetSuiteAuth::Certificate { client_id, certificate_id, private_key } = &self.auth;
        let now = Timestamp::now().as_second();
        let claims = json!({
            "iss": client_id, "scope": ["rest_webservices"], "aud": self.token_url.as_str(), "iat": now, "exp": now + 600,
        });
        let key = SigningKey::read(&self.folder.join(private_key))?;
        let request = Request::post(self.token_url.clone()).form(&[
            ("grant_type", "client_credentials"),
            ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
            ("client_assertion", &key.sign(Padding::Pss, Some(certificate_id), &claims)?),
        ]);
        transport.request_token(cx, request).map_err(|error| match error.kind() {
            ErrorKind::Lasting => error.with_hint(
                "Check `auth` and this machine's clock. An RSA key needs 3072 or 4096 bits, a certificate expires, and a \
                 sandbox's refresh removes its mapping",
            ),
            _ => error,
        })
    }
}
