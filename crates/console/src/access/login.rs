//! How visitors prove who they are.

use std::net::SocketAddr;
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use bydawn_core::Result;
use bydawn_core::settings::Secret;

use super::random::random;
use crate::http::encoded;

#[derive(Clone)]
pub enum Login {
    /// By name and password, as this file lists them.
    Users(PathBuf),
    /// Whoever has this token is an operator. The console then listens only on a loopback address.
    Token(Secret),
}

impl Login {
    /// The address that logs a browser in, if there is a token. It is as secret as the token.
    pub fn link(&self, console: SocketAddr) -> Option<String> {
        let Self::Token(token) = self else { return None };
        Some(format!("http://{console}/login?token={}", encoded(token.expose())))
    }
}

/// A token that cannot be guessed.
pub fn new_token() -> Result<String> {
    Ok(BASE64_URL_SAFE_NO_PAD.encode(random()?))
}
