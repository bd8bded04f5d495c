use base64::prelude::{BASE64_STANDARD, Engine};
use bydawn_core::settings::{Mistakes, Secret};
use bydawn_core::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::address::{parse_url, percent_encode};
use super::header::{Header, secret_header};
use super::login::Login;
use super::request::Request;
use super::token::Token;
use super::transport::Transport;

/// How to log in to a web service.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Auth {
    /// HTTP Basic.
    Basic {
        /// The user's name.
        user: String,
        /// The user's password.
        password: Secret,
    },
    /// A fixed token in the `Authorization` header.
    Bearer {
        /// The token, without the word `Bearer`.
        token: Secret,
    },
    /// A key in a header of the service's choosing.
    Header {
        /// The header's name, such as `X-API-Key`.
        name: String,
        /// The key.
        value: Secret,
    },
    /// OAuth 2.0 client credentials. The token is renewed before it lapses, and once when a call is refused.
    ClientCredentials {
        /// The address that issues tokens.
        token_url: String,
        /// The client's id.
        client_id: String,
        /// The client's secret.
        client_secret: Secret,
        /// The scopes to ask for, with spaces between them. Default: none.
        scope: Option<String>,
        /// The `audience` to ask for, where the issuer needs one. Default: none.
        audience: Option<String>,
        /// Whether the id and secret go as HTTP Basic rather than in the form. Default: `false`.
        #[serde(default)]
        basic: bool,
    },
}

impl Auth {
    /// Adds a fixed credential to `headers`, or else returns the login that fetches one.
    pub(crate) fn load(self, headers: &mut Vec<Header>, mistakes: &mut Mistakes) -> Option<ClientCredentials> {
        let header = match self {
            Self::Basic { user, .. } if user.contains(':') => Err("HTTP Basic allows no `:` in a user name".into()),
            Self::Basic { user, password } => secret_header("authorization", &basic_value(&user, password.expose())),
            Self::Bearer { token } => secret_header("authorization", &format!("Bearer {}", token.expose().trim())),
            Self::Header { name, value } => secret_header(&name, value.expose()),
            Self::ClientCredentials { token_url, client_id, client_secret, scope, audience, basic } => {
                let token_url = mistakes.take(&["token_url"], parse_url(&token_url))?;
                return Some(ClientCredentials { token_url, client_id, client_secret, scope, audience, basic });
            }
        };
        headers.extend(mistakes.take(&[], header));
        None
    }
}

fn basic_value(user: &str, password: &str) -> String {
    let encoded = Secret::from(BASE64_STANDARD.encode(format!("{user}:{password}")));
    format!("Basic {}", encoded.expose())
}

pub(crate) struct ClientCredentials {
    token_url: Url,
    client_id: String,
    client_secret: Secret,
    scope: Option<String>,
    audience: Option<String>,
    basic: bool,
}

impl ClientCredentials {
    pub(crate) fn token_url(&self) -> &Url {
        &self.token_url
    }
}

impl Login for ClientCredentials {
    fn log_in(&self, transport: &Transport, cx: &Context) -> Result<Token> {
        let id = self.client_id.as_str();
        let secret = self.client_secret.expose();
        let mut request = Request::post(self.token_url.clone());
        let mut form = vec![("grant_type", "client_credentials")];
        form.extend(self.scope.as_deref().map(|scope| ("scope", scope)));
        form.extend(self.audience.as_deref().map(|audience| ("audience", audience)));
        if self.basic {
            request = request.header("authorization", basic_value(&percent_encode(id), &percent_encode(secret)));
        } else {
            form.extend([("client_id", id), ("client_secret", secret)]);
        }
        transport.request_token(cx, request.form(&form))
    }
}
