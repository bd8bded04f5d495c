use std::sync::Arc;

use bydawn_core::{Context, ErrorKind, Result};
use parking_lot::Mutex;

use super::token::Token;
use super::transport::Transport;

/// A way to get a bearer token. The client keeps the token, and asks again when it lapses or is refused.
pub trait Login: Send + Sync {
    /// Builds the token request and passes it to [`Transport::request_token`].
    fn log_in(&self, transport: &Transport, cx: &Context) -> Result<Token>;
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

    pub fn token(&self, transport: &Transport, cx: &Context) -> Result<Arc<Token>> {
        let mut state = self.state.lock();
        match &*state {
            Some(Ok(token)) if token.is_fresh() => Ok(token.clone()),
            Some(Err(error)) if error.kind() == ErrorKind::Lasting => Err(error.clone()),
            _ => state.insert(self.login.log_in(transport, cx).map(Arc::new)).clone(),
        }
    }

    /// Logs in whatever an earlier login gave, and keeps nothing.
    pub fn new_token(&self, transport: &Transport, cx: &Context) -> Result<Token> {
        self.login.log_in(transport, cx)
    }

    /// Drops a refused token, unless another thread has already replaced it.
    pub fn forget(&self, refused: &Arc<Token>) {
        self.state.lock().take_if(|state| state.as_ref().is_ok_and(|token| Arc::ptr_eq(token, refused)));
    }
}
