use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bydawn_core::settings::{Secret, Size, redact};
use bydawn_core::{Context, Error, ErrorKind, Result, shorten};
use serde_json::Value;
use url::Url;

use crate::{Client, Request, parse_url};

/// A way to get a bearer token. The [`Client`] keeps the token, and asks again when it lapses or is refused.
pub trait Login: Send + Sync {
    /// Builds the token request and passes it to [`Token::request`]. It must not use [`Client::send`].
    fn log_in(&self, client: &Client, cx: &Context) -> Result<Token>;
}

/// An OAuth 2.0 access token.
#[derive(Debug)]
pub struct Token {
    pub(crate) value: Secret,
    renew_at: Option<Instant>,
    /// The reply's `instance_url`: where Salesforce wants the token used.
    pub instance_url: Option<Url>,
}

impl Token {
    /// Calls an OAuth 2.0 token endpoint. A refusal is lasting, and gives the issuer's reason.
    pub fn request(client: &Client, cx: &Context, request: Request<'_>) -> Result<Self> {
        let began = Instant::now();
        let request = request.header("accept", "application/json");
        let mut response = client.follow(cx, &request, None).map_err(|error| error.context("logging in"))?;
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
        Ok(Self { value: value.into(), renew_at, instance_url })
    }
}

/// One login, shared by all threads.
pub(crate) struct Session {
    login: Box<dyn Login>,
    /// A refusal is kept too: each thread trying a wrong secret again could lock the account.
    state: Mutex<Option<Result<Arc<Token>>>>,
}

impl Session {
    pub fn new(login: Box<dyn Login>) -> Self {
        Self { login, state: Mutex::default() }
    }

    pub fn token(&self, client: &Client, cx: &Context) -> Result<Arc<Token>> {
        let mut state = self.state();
        match &*state {
            Some(Ok(token)) if token.renew_at.is_none_or(|at| Instant::now() < at) => Ok(token.clone()),
            Some(Err(error)) if error.kind() == ErrorKind::Lasting => Err(error.clone()),
            _ => state.insert(self.login.log_in(client, cx).map(Arc::new)).clone(),
        }
    }

    /// Drops a refused token, unless another thread has already replaced it.
    pub fn forget(&self, refused: &Arc<Token>) {
        self.state().take_if(|state| state.as_ref().is_ok_and(|token| Arc::ptr_eq(token, refused)));
    }

    fn state(&self) -> MutexGuard<'_, Option<Result<Arc<Token>>>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
