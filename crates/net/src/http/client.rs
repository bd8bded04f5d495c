use std::sync::Arc;

use bydawn_core::{Context, Result};

use super::login::{Login, Session};
use super::request::Request;
use super::response::Response;
use super::token::Token;
use super::transport::Transport;

/// Calls one service, from any number of threads. Made by [`HttpSettings::load`](super::HttpSettings::load).
pub struct Client {
    transport: Transport,
    session: Option<Session>,
}

impl Client {
    pub(crate) fn new(transport: Transport) -> Self {
        Self { transport, session: None }
    }

    /// Has calls carry a bearer token from `login`, to the job's origin and to the token's `instance_url`.
    pub fn with_login(mut self, login: impl Login + 'static) -> Self {
        self.session = Some(Session::new(Box::new(login)));
        self
    }

    /// The current token, after logging in if need be. `None` for a client without a [`Login`].
    pub fn token(&self, cx: &Context) -> Result<Option<Arc<Token>>> {
        self.session.as_ref().map(|session| session.token(&self.transport, cx)).transpose()
    }

    /// A token from a new login, for a process that outlives a refusal. `None` for a client without a [`Login`].
    pub fn new_token(&self, cx: &Context) -> Result<Option<Token>> {
        self.session.as_ref().map(|session| session.new_token(&self.transport, cx)).transpose()
    }

    /// Makes the call. Any status is `Ok`: see [`Response::success`]. After an `Err` the call may have taken effect.
    ///
    /// A request goes out again only after a redirect, or once with a new token after a 401.
    pub fn send(&self, cx: &Context, request: &Request<'_>) -> Result<Response> {
        let Some(session) = &self.session else { return self.transport.follow(cx, request, None) };
        let token = session.token(&self.transport, cx)?;
        let response = self.transport.follow(cx, request, Some(&token))?;
        if response.status() != 401 || !self.transport.trusts(response.url(), Some(&token)) {
            return Ok(response);
        }
        drop(response);
        session.forget(&token);
        self.transport.follow(cx, request, Some(&*session.token(&self.transport, cx)?))
    }
}
