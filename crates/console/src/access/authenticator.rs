//! Logins, sessions, and the tokens that protect forms.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use axum::http::{HeaderMap, StatusCode};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD as BASE64};
use bydawn_core::Result;
use parking_lot::{Mutex, MutexGuard};
use ring::hmac;

use super::login::Login;
use super::random::random;
use super::users::{self, Role, User};
use crate::http::{HttpError, HttpResult, Params, header};

pub const COOKIE: &str = "bydawn_session";
const SESSION_LIFE: Duration = Duration::from_secs(12 * 3600);
const MOST_TRIES: u32 = 5;
const LOCKED_FOR: Duration = Duration::from_secs(60);

pub struct Visitor {
    pub name: String,
    pub role: Role,
    /// The jobs that they are limited to. Empty if they may see all.
    jobs: Vec<String>,
    /// `None` for a program that sent the console's token with its request.
    pub session: Option<String>,
    /// The token against cross-site requests, which each of this visitor's forms must carry.
    pub token: String,
}

impl Visitor {
    pub fn is_operator(&self) -> bool {
        self.role == Role::Operator
    }

    pub fn is_editor(&self) -> bool {
        self.role >= Role::Editor
    }

    pub fn may_see(&self, job: &str) -> bool {
        self.jobs.is_empty() || self.jobs.iter().any(|own| own == job)
    }
}

struct Session {
    /// `None` after a login with the console's token.
    user: Option<User>,
    began: Instant,
}

pub struct Authenticator {
    login: Login,
    key: hmac::Key,
    sessions: Mutex<HashMap<String, Session>>,
    /// The number of logins tried since the last good one, and the time of the latest. The key is a short hash of the
    /// user's name, so that the map stays small.
    tries: Mutex<HashMap<[u8; 2], (u32, Instant)>>,
}

impl Authenticator {
    pub fn new(login: Login) -> Result<Self> {
        if let Login::Users(file) = &login {
            users::read(file)?;
        }
        let key = hmac::Key::new(hmac::HMAC_SHA256, &random()?);
        Ok(Self { login, key, sessions: Mutex::default(), tries: Mutex::default() })
    }

    /// Whether visitors log in with the console's token, and not by name.
    pub fn takes_token(&self) -> bool {
        matches!(self.login, Login::Token(_))
    }

    /// The signatures are compared and not the texts, so that timing does not show how much of a guess was right.
    fn are_equal(&self, guess: &str, secret: &str) -> bool {
        self.sign("compare", guess) == self.sign("compare", secret)
    }

    fn is_console_token(&self, guess: &str) -> bool {
        matches!(&self.login, Login::Token(token) if self.are_equal(guess.trim(), token.expose()))
    }

    fn token_holder(&self, session: Option<&str>) -> Visitor {
        let token = self.sign("form", session.unwrap_or_default());
        Visitor {
            name: "local user".into(),
            role: Role::Operator,
            jobs: Vec::new(),
            session: session.map(str::to_owned),
            token,
        }
    }

    /// The file is read for each request, so that a change takes effect at once.
    fn users(&self) -> HttpResult<Vec<User>> {
        let Login::Users(file) = &self.login else { return Ok(Vec::new()) };
        users::read(file).map_err(|error| {
            log::warn!("{error}");
            HttpError::new(StatusCode::SERVICE_UNAVAILABLE, "The users file cannot be read. The server's log says why.")
        })
    }

    fn sessions(&self) -> MutexGuard<'_, HashMap<String, Session>> {
        let mut sessions = self.sessions.lock();
        sessions.retain(|_, session| session.began.elapsed() < SESSION_LIFE);
        sessions
    }

    fn sign(&self, purpose: &str, text: &str) -> String {
        BASE64.encode(hmac::sign(&self.key, format!("{purpose} {text}").as_bytes()))
    }

    /// `None` if a login is needed.
    pub fn visitor(&self, headers: &HeaderMap) -> HttpResult<Option<Visitor>> {
        let authorization = header(headers, "authorization").and_then(|value| value.split_once(' '));
        if authorization
            .is_some_and(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer") && self.is_console_token(token))
        {
            return Ok(Some(self.token_holder(None)));
        }
        let mut cookies = header(headers, "cookie").unwrap_or_default().split(';');
        let cookie = cookies.find_map(|cookie| cookie.trim().strip_prefix(COOKIE)?.strip_prefix('='));
        if let Some(visitor) = self.resume(cookie.unwrap_or_default())? {
            return Ok(Some(visitor));
        }
        let Some(credentials) = basic_credentials(headers).filter(|_| !self.takes_token()) else { return Ok(None) };
        // A program sends its password with every request, and hashing a password is slow, so it gets a session too.
        let session = self.sign("basic", &credentials);
        if self.resume(&session)?.is_none() {
            let (name, password) = credentials.split_once(':').unwrap_or_default();
            self.begin(session.clone(), name, password)?;
        }
        self.resume(&session)
    }

    fn resume(&self, session: &str) -> HttpResult<Option<Visitor>> {
        let Some(then) = self.sessions().get(session).map(|it| it.user.clone()) else { return Ok(None) };
        let Some(then) = then else { return Ok(Some(self.token_holder(Some(session)))) };
        let now = self.users()?.into_iter().find(|user| user.name == then.name && user.hash == then.hash);
        let token = self.sign("form", session);
        let session = Some(session.to_owned());
        Ok(now.map(|user| Visitor { name: user.name, role: user.role, jobs: user.jobs, session, token }))
    }

    /// Returns the new session's id, and who has logged in.
    pub fn log_in(&self, form: &Params) -> HttpResult<(String, Visitor)> {
        let session = BASE64.encode(random()?);
        if !self.takes_token() {
            let name = form.text("name").unwrap_or_default();
            self.begin(session.clone(), name, form.field("password").unwrap_or_default())?;
        } else if self.is_console_token(form.field("token").unwrap_or_default()) {
            self.sessions().insert(session.clone(), Session { user: None, began: Instant::now() });
        } else {
            log::warn!("console: a login was refused");
            return Err(HttpError::new(StatusCode::UNAUTHORIZED, "That is not the console's token."));
        }
        let visitor =
            self.resume(&session)?.ok_or_else(|| HttpError::conflict("The users have just changed. Try again."))?;
        Ok((session, visitor))
    }

    fn begin(&self, session: String, name: &str, password: &str) -> HttpResult<()> {
        let users = self.users()?;
        let tag = hmac::sign(&self.key, name.as_bytes());
        let slot = [tag.as_ref()[0], tag.as_ref()[1]];
        {
            let mut tries = self.tries.lock();
            tries.retain(|_, (_, latest)| latest.elapsed() < LOCKED_FOR);
            let count = tries.get(&slot).map_or(0, |it| it.0);
            if count >= MOST_TRIES {
                return Err(HttpError::new(StatusCode::TOO_MANY_REQUESTS, "Too many tries. Wait a minute."));
            }
            tries.insert(slot, (count + 1, Instant::now()));
        }
        // An unknown name takes as long to refuse as a wrong password.
        let user = users.iter().find(|user| user.name == name).or(users.first());
        let Some(user) = user.filter(|user| user.has_password(password) && user.name == name) else {
            log::warn!("console: a login was refused");
            return Err(HttpError::new(StatusCode::UNAUTHORIZED, "That name and password do not match."));
        };
        self.tries.lock().remove(&slot);
        self.sessions().insert(session, Session { user: Some(user.clone()), began: Instant::now() });
        Ok(())
    }

    pub fn log_out(&self, visitor: &Visitor) {
        self.sessions().remove(visitor.session.as_deref().unwrap_or_default());
    }

    /// Whether a form came from a page that this visitor was shown in their present session.
    pub fn has_form_token(&self, form: &Params, visitor: &Visitor) -> bool {
        // No browser adds a bearer token by itself, so another site cannot have sent a request that has one.
        visitor.session.is_none() || self.are_equal(form.field("token").unwrap_or_default(), &visitor.token)
    }
}

fn basic_credentials(headers: &HeaderMap) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(header(headers, "authorization")?.strip_prefix("Basic ")?).ok()?).ok()
}
