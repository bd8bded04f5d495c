//! Who is asking, and whether they may.

mod origin;
mod users;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD as BASE64};
use bydawn_core::{Error, Result};
use hyper::StatusCode;
use ring::hmac;

use crate::http::{Answer, Refusal, Request};
pub use origin::{check_host, check_origin};
use users::User;
pub use users::{Role, user_line};

pub const COOKIE: &str = "bydawn_session";
const SESSION_LIFE: Duration = Duration::from_secs(12 * 3600);
const MOST_TRIES: u32 = 5;
const LOCKED_FOR: Duration = Duration::from_secs(60);

pub struct Visitor {
    pub name: String,
    pub role: Role,
    /// `None` where there is no login.
    pub session: Option<String>,
    /// What each of this visitor's forms must carry.
    pub token: String,
}

impl Visitor {
    pub fn operates(&self) -> bool {
        self.role == Role::Operator
    }
}

struct Session {
    user: User,
    began: Instant,
}

pub struct Gate {
    users: Option<PathBuf>,
    key: hmac::Key,
    sessions: Mutex<HashMap<String, Session>>,
    /// Tries since the last good one, and the time of the latest. Keyed by a short hash of the name, to stay small.
    tries: Mutex<HashMap<[u8; 2], (u32, Instant)>>,
}

fn random() -> Result<[u8; 32]> {
    let bytes = ring::rand::generate(&ring::rand::SystemRandom::new());
    Ok(bytes.map_err(|_| Error::lasting("the system gives no random numbers"))?.expose())
}

impl Gate {
    pub fn new(users: Option<PathBuf>) -> Result<Self> {
        users.as_deref().map(users::read).transpose()?;
        let key = hmac::Key::new(hmac::HMAC_SHA256, &random()?);
        Ok(Self { users, key, sessions: Mutex::default(), tries: Mutex::default() })
    }

    /// Read afresh each time, so that a change holds at once.
    fn users(&self) -> Answer<Vec<User>> {
        self.users.as_deref().map_or(Ok(Vec::new()), users::read).map_err(|error| {
            log::warn!("{error}");
            Refusal(StatusCode::SERVICE_UNAVAILABLE, "The users file cannot be read. The server's log says why.".into())
        })
    }

    fn sessions(&self) -> MutexGuard<'_, HashMap<String, Session>> {
        let mut sessions = self.sessions.lock().unwrap_or_else(PoisonError::into_inner);
        sessions.retain(|_, session| session.began.elapsed() < SESSION_LIFE);
        sessions
    }

    fn sign(&self, purpose: &str, text: &str) -> String {
        BASE64.encode(hmac::sign(&self.key, format!("{purpose} {text}").as_bytes()))
    }

    /// `None` if a login is needed.
    pub fn visitor(&self, request: &Request) -> Answer<Option<Visitor>> {
        if self.users.is_none() {
            let token = self.sign("form", "");
            return Ok(Some(Visitor { name: "local user".into(), role: Role::Operator, session: None, token }));
        }
        let mut cookies = request.header("cookie").unwrap_or_default().split(';');
        let cookie = cookies.find_map(|cookie| cookie.trim().strip_prefix(COOKIE)?.strip_prefix('='));
        if let Some(visitor) = self.resume(cookie.unwrap_or_default())? {
            return Ok(Some(visitor));
        }
        let Some(credentials) = basic_credentials(request) else { return Ok(None) };
        // A program sends its password every time, and hashing it is slow by design.
        let session = self.sign("basic", &credentials);
        if self.resume(&session)?.is_none() {
            let (name, password) = credentials.split_once(':').unwrap_or_default();
            self.begin(session.clone(), name, password)?;
        }
        self.resume(&session)
    }

    fn resume(&self, session: &str) -> Answer<Option<Visitor>> {
        let Some(then) = self.sessions().get(session).map(|it| it.user.clone()) else { return Ok(None) };
        let now = self.users()?.into_iter().find(|user| user.name == then.name && user.hash == then.hash);
        let (token, session) = (self.sign("form", session), Some(session.to_owned()));
        Ok(now.map(|user| Visitor { name: user.name, role: user.role, session, token }))
    }

    /// Gives the new session.
    pub fn log_in(&self, name: &str, password: &str) -> Answer<String> {
        let session = BASE64.encode(random()?);
        self.begin(session.clone(), name, password).map(|()| session)
    }

    fn begin(&self, session: String, name: &str, password: &str) -> Answer<()> {
        let (users, tag) = (self.users()?, hmac::sign(&self.key, name.as_bytes()));
        let (slot, tries) =
            ([tag.as_ref()[0], tag.as_ref()[1]], || self.tries.lock().unwrap_or_else(PoisonError::into_inner));
        {
            let mut tries = tries();
            tries.retain(|_, (_, latest)| latest.elapsed() < LOCKED_FOR);
            let count = tries.get(&slot).map_or(0, |it| it.0);
            if count >= MOST_TRIES {
                return Err(Refusal(StatusCode::TOO_MANY_REQUESTS, "Too many tries. Wait a minute.".into()));
            }
            tries.insert(slot, (count + 1, Instant::now()));
        }
        // An unknown name takes as long to refuse as a wrong password.
        let user = users.iter().find(|user| user.name == name).or(users.first());
        let Some(user) = user.filter(|user| user.has_password(password) && user.name == name) else {
            log::warn!("console: a login was refused");
            return Err(Refusal(StatusCode::UNAUTHORIZED, "That name and password do not match.".into()));
        };
        tries().remove(&slot);
        self.sessions().insert(session, Session { user: user.clone(), began: Instant::now() });
        Ok(())
    }

    pub fn log_out(&self, visitor: &Visitor) {
        self.sessions().remove(visitor.session.as_deref().unwrap_or_default());
    }

    pub fn check_token(&self, request: &Request, visitor: &Visitor) -> Answer<()> {
        // Signing both hides from a stopwatch how much of a guess was right.
        if self.sign("compare", request.field("token").unwrap_or_default()) == self.sign("compare", &visitor.token) {
            return Ok(());
        }
        Err(Refusal::forbidden("This page was out of date, so nothing was done. Go back, reload it and try again."))
    }
}

fn basic_credentials(request: &Request) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(request.header("authorization")?.strip_prefix("Basic ")?).ok()?).ok()
}
