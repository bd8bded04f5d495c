use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bydawn_core::settings::{Mistakes, Period, Secret};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::address::{note_secrets, parse_url};
use super::auth::Auth;
use super::client::Client;
use super::header::secret_header;
use super::pace::Pace;
use super::plain::{check_encrypted, names_a_credential};
use super::proxy::Route;
use super::tls::{ClientCertificate, Tls};
use super::transport::Transport;
use crate::loopback::is_exposed;

/// How a service is reached.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HttpSettings {
    /// The longest that one call may take, from connecting to the last byte of the reply. Default: `"60s"`.
    pub timeout: Period,
    /// A PEM file of certificate authorities to trust, besides the system's and the public ones. Default: none.
    pub ca: Option<PathBuf>,
    /// The certificate with which to identify to the service. Default: none.
    pub client_certificate: Option<ClientCertificate>,
    /// An HTTP proxy, as `http://user:password@host:port`, or `"none"`. Default: what `HTTPS_PROXY` and `NO_PROXY`
    /// say, and none for this machine's own addresses.
    pub proxy: Option<Secret>,
    /// Spaces calls evenly, so that there are at most so many in a period. Default: no limit.
    pub rate_limit: Option<RateLimit>,
    /// More headers for every call. Like credentials, they go to the job's own address only. Default: none.
    pub headers: BTreeMap<String, Secret>,
    /// Lets credentials go over `http://` to another machine, where anyone on the way can read them. Default: `false`.
    pub allow_plain_http: bool,
    #[serde(skip)]
    has_other_credentials: bool,
}

/// A number of calls in a period.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
pub struct RateLimit {
    /// How many calls are allowed.
    pub calls: NonZeroU32,
    /// In what time. Default: `"1s"`.
    pub per: Option<Period>,
}

impl Default for HttpSettings {
    fn default() -> Self {
        Self {
            timeout: Period::seconds(60),
            ca: None,
            client_certificate: None,
            proxy: None,
            rate_limit: None,
            headers: BTreeMap::new(),
            allow_plain_http: false,
            has_other_credentials: false,
        }
    }
}

impl HttpSettings {
    /// Declares that calls carry credentials which are neither in `auth` nor in `headers`, as in a request's body.
    pub fn note_credentials(&mut self) {
        self.has_other_credentials = true;
    }

    fn sends_credentials(&self, home: &Url) -> bool {
        let in_query = home.query_pairs().any(|(name, value)| names_a_credential(&name) && !value.is_empty());
        self.has_other_credentials || in_query || self.headers.keys().any(|name| names_a_credential(name))
    }

    /// Makes a client that only fetches tokens, for another protocol to use. `auth` must be client credentials.
    pub fn load_for_tokens(self, auth: Auth, folder: &Path, mistakes: &mut Mistakes) -> Option<Client> {
        let Auth::ClientCredentials { token_url, .. } = &auth else {
            mistakes.note(&["auth", "type"], r#"expected "client_credentials""#);
            return None;
        };
        let home = mistakes.take(&["auth", "token_url"], parse_url(token_url))?;
        if is_exposed(&home) {
            mistakes.note(&["auth", "token_url"], "the client's secret would go unencrypted; use https://");
            return None;
        }
        self.load(Some(&home), Some(auth), folder, mistakes)
    }

    /// Makes a client whose credentials go to the origin of `home` alone. The scope of `mistakes` is the table that
    /// holds these settings and `auth`.
    ///
    /// `home` is `None` when the caller found a mistake in the address: the rest is still checked.
    pub fn load(
        self,
        home: Option<&Url>,
        auth: Option<Auth>,
        folder: &Path,
        mistakes: &mut Mistakes,
    ) -> Option<Client> {
        home.into_iter().for_each(note_secrets);
        let before = mistakes.found().len();
        if self.timeout.0.is_zero() {
            mistakes.note(&["timeout"], "must be more than zero");
        }
        let tls = Tls::load(self.ca.as_deref(), self.client_certificate.as_ref(), folder, mistakes);
        let route = mistakes.take(&["proxy"], Route::new(self.proxy.as_ref()));
        let mut headers: Vec<_> = self
            .headers
            .iter()
            .filter_map(|(name, value)| mistakes.take(&["headers", name], secret_header(name, value.expose())))
            .collect();
        if let Some(home) =
            home.filter(|home| !self.allow_plain_http && (auth.is_some() || self.sends_credentials(home)))
        {
            mistakes.take(&["url"], check_encrypted(home));
        }
        let login = auth.and_then(|auth| mistakes.within(&["auth"], |mistakes| auth.load(&mut headers, mistakes)));
        if let Some(login) = login.as_ref().filter(|_| !self.allow_plain_http) {
            mistakes.take(&["auth", "token_url"], check_encrypted(login.token_url()));
        }
        let pace = self
            .rate_limit
            .map(|limit| Pace::new(limit.per.map_or(Duration::from_secs(1), |per| per.0) / limit.calls.get()));
        let transport =
            Transport::new(home?.clone(), headers, self.timeout.0, route?, tls?, pace, self.allow_plain_http);
        let client = Client::new(transport);
        (mistakes.found().len() == before).then(|| match login {
            Some(login) => client.with_login(login),
            None => client,
        })
    }
}
