use std::fmt;
use std::time::{Duration, Instant};

use bydawn_core::settings::{Secret, Size};
use bydawn_core::{Error, Result};
use serde_json::Value;
use url::Url;

use super::address::parse_url;
use super::reason::{quote, reason};
use super::response::Response;

/// The cause of the error when a token endpoint answers with anything but a success.
#[derive(Debug)]
pub struct TokenRefusal {
    pub status: u16,
    /// OAuth's `error`, such as `invalid_grant`. Empty if the reply has none.
    pub code: String,
}

impl fmt::Display for TokenRefusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "answered {} {}", self.status, self.code)
    }
}

impl std::error::Error for TokenRefusal {}

/// An OAuth 2.0 access token.
#[derive(Debug)]
pub struct Token {
    pub(crate) value: Secret,
    renew_at: Option<Instant>,
    /// The reply's `instance_url`: where Salesforce wants the token used.
    pub instance_url: Option<Url>,
    /// The reply's `id`: the address by which Salesforce knows the org and the user.
    pub identity_url: Option<Url>,
}

impl Token {
    /// The token itself, for a protocol other than HTTP.
    pub fn secret(&self) -> &Secret {
        &self.value
    }

    /// Whether the token can still be used without being renewed.
    pub(crate) fn is_fresh(&self) -> bool {
        self.renew_at.is_none_or(|at| Instant::now() < at)
    }

    /// Reads the reply of a token endpoint to a call that started at `began`.
    pub(crate) fn from_reply(mut response: Response, began: Instant) -> Result<Self> {
        let body = response.bytes(Size::megabytes(1))?;
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        if !response.is_success() {
            let said: Vec<_> = ["error", "error_description"].iter().filter_map(|key| reply[key].as_str()).collect();
            let said = if said.is_empty() { reason(&body) } else { quote(&said.join(": ")) };
            let code = reply["error"].as_str().unwrap_or_default().to_owned();
            let refusal = TokenRefusal { status: response.status(), code };
            return Err(response.error_with(&said).with_source(refusal).context("logging in"));
        }
        let Some(value) = reply["access_token"].as_str() else {
            return Err(Error::passing("logging in: the reply holds no access token"));
        };
        let lifetime = reply["expires_in"].as_u64().or_else(|| reply["expires_in"].as_str()?.parse().ok());
        // A tenth early, so that it does not lapse on its way.
        let renew_at = lifetime.and_then(|seconds| began.checked_add(Duration::from_secs(seconds) / 10 * 9));
        let instance_url = reply["instance_url"].as_str().and_then(|url| parse_url(url).ok());
        let identity_url = reply["id"].as_str().and_then(|url| parse_url(url).ok());
        Ok(Self { value: value.into(), renew_at, instance_url, identity_url })
    }
}
