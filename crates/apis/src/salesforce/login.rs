//! How a source or target reaches an org and logs in.

use std::path::{Path, PathBuf};

use bydawn_core::settings::{Mistakes, Secret};
use bydawn_core::{Context, ErrorKind, Result};
use bydawn_net::http::{HttpSettings, Login, Request, Token, TokenRefusal, Transport, Url};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::org::{Org, PASSING_STATUSES};
use crate::common;
use crate::jwt::{Padding, SigningKey};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct OrgSettings {
    /// The org's My Domain address, such as `https://acme.my.salesforce.com`.
    url: String,
    /// How to log in.
    auth: SalesforceAuth,
    /// The version of the API. Default: `"66.0"`.
    api_version: Option<String>,
    #[serde(flatten)]
    http: HttpSettings,
}

/// How to log in to Salesforce.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum SalesforceAuth {
    /// The OAuth 2.0 client credentials flow, which runs as the app's "Run As" user.
    ClientCredentials {
        /// The app's consumer key.
        client_id: String,
        /// The app's consumer secret.
        client_secret: Secret,
    },
    /// The OAuth 2.0 JWT bearer flow.
    Jwt {
        /// The app's consumer key.
        client_id: String,
        /// The name of a user who is approved for the app.
        user: String,
        /// A PEM file with the RSA key of the app's certificate, without a passphrase.
        private_key: PathBuf,
        /// Default: `"https://test.salesforce.com"` if `url` is a sandbox's, and else `"https://login.salesforce.com"`.
        audience: Option<String>,
    },
}

impl OrgSettings {
    pub fn load(self, folder: &Path, mistakes: &mut Mistakes) -> Option<Org> {
        let url = common::base_url(&self.url, mistakes);
        let version = self.api_version.unwrap_or_else(|| "66.0".into());
        if !version.strip_suffix(".0").is_some_and(|major| major.parse::<u16>().is_ok_and(|major| major >= 41)) {
            mistakes.note(&["api_version"], r#"expected a version such as "66.0", and "41.0" or later"#);
        }
        let mut http = self.http;
        http.note_credentials();
        let client = http.load(url.as_ref(), None, folder, mistakes)?;
        let url = url?;
        let login = SalesforceLogin { url: url.clone(), auth: self.auth, folder: folder.to_owned() };
        Some(Org::new(client.with_login(login), url, &version))
    }
}

struct SalesforceLogin {
    url: Url,
    auth: SalesforceAuth,
    folder: PathBuf,
}

impl Login for SalesforceLogin {
    fn log_in(&self, transport: &Transport, cx: &Context) -> Result<Token> {
        let request = Request::post(common::below(&self.url, "services/oauth2/token"));
        let request = match &self.auth {
            SalesforceAuth::ClientCredentials { client_id, client_secret } => request.form(&[
                ("grant_type", "client_credentials"),
                ("client_id", client_id),
                ("client_secret", client_secret.expose()),
            ]),
            SalesforceAuth::Jwt { client_id, user, private_key, audience } => {
                let host = self.url.host_str().unwrap_or_default();
                let sandbox = host == "test.salesforce.com" || host.contains(".sandbox.") || host.contains(".scratch.");
                let usual = if sandbox { "https://test.salesforce.com" } else { "https://login.salesforce.com" };
                let audience = audience.as_deref().unwrap_or(usual);
                let expiry = Timestamp::now().as_second() + 180;
                let claims = json!({ "iss": client_id, "sub": user, "aud": audience, "exp": expiry });
                let assertion =
                    SigningKey::read(&self.folder.join(private_key))?.sign(Padding::Pkcs1, None, &claims)?;
                request
                    .form(&[("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"), ("assertion", &assertion)])
            }
        };
        // Now and then, Salesforce answers a sound login with `unknown_error` and "retry your request".
        let may_pass =
            |refusal: &TokenRefusal| refusal.code == "unknown_error" || PASSING_STATUSES.contains(&refusal.status);
        transport.request_token(cx, request).map_err(|error| match error.kind() {
            ErrorKind::Lasting if error.source_as().is_some_and(may_pass) => error.with_kind(ErrorKind::Passing),
            ErrorKind::Lasting => error.with_hint(
                "Check `auth`, that `url` is the org's My Domain address, and that the app allows this flow and user",
            ),
            _ => error,
        })
    }
}
