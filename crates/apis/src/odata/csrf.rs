//! The token against cross-site request forgery that SAP Gateway demands of every write.

use std::sync::Arc;

use bydawn_core::settings::Secret;
use bydawn_core::{Context, Result};
use bydawn_net::http::{Client, Request, Response, Url};
use parking_lot::Mutex;

const HEADER: &str = "x-csrf-token";

/// A token, and the cookies of the session in which it holds.
struct Token {
    value: Secret,
    cookies: Secret,
}

#[derive(Clone, Default)]
enum State {
    #[default]
    NotAskedFor,
    NotOffered,
    Held(Arc<Token>),
}

/// One token for all threads. It is fetched only after a 403, so a service that needs none is never asked.
#[derive(Default)]
pub struct Csrf(Mutex<State>);

/// Whether a reply refuses a write for its token.
pub fn demands_token(response: &Response) -> bool {
    response.status() == 403 && response.header(HEADER).is_some_and(|value| value.eq_ignore_ascii_case("required"))
}

impl Csrf {
    /// Makes a write, and makes it once more if it was forbidden and a GET of `fetch_at` gives a new token.
    pub fn send(&self, client: &Client, cx: &Context, request: &Request<'_>, fetch_at: &Url) -> Result<Response> {
        let used = self.0.lock().clone();
        let response = client.send(cx, &with_token(request, &used))?;
        if response.status() != 403 || (matches!(used, State::NotOffered) && !demands_token(&response)) {
            return Ok(response);
        }
        let renewed = self.renew(client, cx, &used, fetch_at)?;
        if is_same(&used, &renewed) {
            return Ok(response);
        }
        drop(response);
        client.send(cx, &with_token(request, &renewed))
    }

    /// Fetches a token, unless another thread has already replaced the `refused` one.
    fn renew(&self, client: &Client, cx: &Context, refused: &State, fetch_at: &Url) -> Result<State> {
        let mut state = self.0.lock();
        if is_same(&state, refused) {
            let request = Request::get(fetch_at.clone()).header("accept", "application/json").header(HEADER, "Fetch");
            let response = client.send(cx, &request.interruptible())?.success_or_reason();
            let response = response.map_err(|error| error.context("fetching a CSRF token"))?;
            let cookies: Vec<_> =
                response.headers("set-cookie").filter_map(|cookie| cookie.split(';').next()).collect();
            *state = match response.header(HEADER) {
                Some(value) => State::Held(Arc::new(Token { value: value.into(), cookies: cookies.join("; ").into() })),
                None => State::NotOffered,
            };
        }
        Ok(state.clone())
    }
}

/// Whether a write would carry the same headers in both states.
fn is_same(one: &State, other: &State) -> bool {
    match (one, other) {
        (State::Held(one), State::Held(other)) => {
            one.value.expose() == other.value.expose() && one.cookies.expose() == other.cookies.expose()
        }
        (State::Held(_), _) | (_, State::Held(_)) => false,
        _ => true,
    }
}

fn with_token<'a>(request: &Request<'a>, state: &State) -> Request<'a> {
    let State::Held(token) = state else { return request.clone() };
    let request = request.clone().header(HEADER, token.value.expose().to_owned());
    match token.cookies.expose() {
        "" => request,
        cookies => request.header("cookie", cookies.to_owned()),
    }
}
