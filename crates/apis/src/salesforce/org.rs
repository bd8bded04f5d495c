//! Calls to an org's REST API, and what their failures mean.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bydawn_core::{Context, Error, ErrorKind, Result};
use bydawn_net::http::{Client, Request, Response, Url, origin, quote, reason};
use parking_lot::Mutex;
use serde_json::Value;

/// Salesforce's edge network gives these at random, mostly with no body, and they pass.
pub const PASSING_STATUSES: [u16; 2] = [406, 420];

/// The cause of the error for a page whose cursor Salesforce no longer has.
#[derive(Debug)]
pub struct CursorExpired;

impl fmt::Display for CursorExpired {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the query's cursor has expired")
    }
}

impl std::error::Error for CursorExpired {}

pub struct Org {
    client: Client,
    home: Url,
    root: String,
    /// Whether a login has been accepted, so that a later refusal is a lapse and not a lack of rights.
    admitted: AtomicBool,
    id: Mutex<Option<String>>,
}

impl Org {
    pub fn new(client: Client, home: Url, version: &str) -> Self {
        Self {
            client,
            home,
            root: format!("/services/data/v{version}/"),
            admitted: AtomicBool::new(false),
            id: Mutex::default(),
        }
    }

    pub fn origin(&self) -> String {
        origin(&self.home)
    }

    /// Notes the org's id if the login names it, as in `https://login.salesforce.com/id/ORG/USER`.
    pub fn identify(&self, cx: &Context) -> Result<()> {
        let url = self.client.token(cx)?.and_then(|token| token.identity_url.clone());
        *self.id.lock() = url.and_then(|url| Some(url.path().strip_prefix("/id/")?.split_once('/')?.0.to_owned()));
        Ok(())
    }

    /// A sandbox gets a new one when it is refreshed, and an org keeps its own when its domain is renamed.
    pub fn id(&self) -> Option<String> {
        self.id.lock().clone()
    }

    /// The address of a path under the API's root, or of an absolute path, at the instance that the login named.
    pub fn url(&self, cx: &Context, path: &str) -> Result<Url> {
        let instance = self.client.token(cx)?.and_then(|token| token.instance_url.clone());
        let root = instance.as_ref().unwrap_or(&self.home).join(&self.root);
        root.and_then(|root| root.join(path)).map_err(|_| Error::lasting("Salesforce gave an address that is not one"))
    }

    /// The bytes that the login's token takes in each call.
    pub fn token_length(&self, cx: &Context) -> Result<usize> {
        Ok(self.client.token(cx)?.map_or(0, |token| token.secret().expose().len()))
    }

    /// Any status is `Ok`.
    pub fn send(&self, cx: &Context, request: &Request<'_>) -> Result<Response> {
        let response = self.client.send(cx, request)?;
        self.admitted.fetch_or(response.is_success(), Relaxed);
        Ok(response)
    }

    pub fn get(&self, cx: &Context, path: &str) -> Result<Response> {
        self.send(cx, &Request::get(self.url(cx, path)?).interruptible())
    }

    pub fn success(&self, mut response: Response) -> Result<Response> {
        if response.is_success() {
            return Ok(response);
        }
        let body = response.error_body();
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();
        let [code, message] = ["errorCode", "message"].map(|key| json[0][key].as_str().unwrap_or_default());
        // A query's message quotes the query, keys and all, before it gives the reason.
        let last_line = message.trim_end().rsplit('\n').next().unwrap_or_default();
        let said = if code.is_empty() { reason(&body) } else { quote(&format!("{code}: {last_line}")) };
        let error = response.error_with(said.trim_end_matches(':'));
        Err(match code {
            _ if PASSING_STATUSES.contains(&response.status()) => error.with_kind(ErrorKind::Passing),
            "REQUEST_LIMIT_EXCEEDED" if message.contains("Concurrent") => error.with_kind(ErrorKind::Throttled),
            "REQUEST_LIMIT_EXCEEDED" | "LIMIT_EXCEEDED" | "EXCEEDED_QUOTA" => quota_spent(error.message()),
            "INVALID_SESSION_ID" if self.admitted.load(Relaxed) => error.with_kind(ErrorKind::Passing),
            // A query's cursor may end with the login that opened it, and the next try starts the query again.
            "INVALID_QUERY_LOCATOR" => error.with_kind(ErrorKind::Passing).with_source(CursorExpired),
            "QUERY_TIMEOUT" | "SERVER_UNAVAILABLE" => error.with_kind(ErrorKind::Passing),
            _ => error,
        })
    }
}

pub fn quota_spent(reason: &str) -> Error {
    Error::lasting(format!("the org's API quota is spent ({reason})")).with_hint(
        "It is counted over the last 24 hours. Run the job again when some has come free: it goes on where it stopped",
    )
}
