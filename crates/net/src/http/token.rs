use std::time::{Duration, Instant};

use bydawn_core::settings::{Secret, Size, redact};
use bydawn_core::{Error, Result, shorten};
use serde_json::Value;
use url::Url;

use super::address::parse_url;
use super::response::Response;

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
    /// Whether the token can still be used without being renewed.
    pub(crate) fn is_fresh(&self) -> bool {
        self.renew_at.is_none_or(|at| Instant::now() < at)
    }

    /// Reads the reply of a token endpoint to a call that started at `began`.
    pub(crate) fn from_reply(mut response: Response, began: Instant) -> Result<Self> {
        let reply: Value = serde_json::from_slice(&response.bytes(Size::megabytes(1))?).unwrap_or_default();
        if !response.is_success() {
            let reasons: Vec<_> = ["error", "error_description"].iter().filter_map(|key| reply[key].as_str()).collect();
            return Err(response.error_with(&shorten(&redact(&reasons.join(": ")), 300)).context("logging in"));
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
