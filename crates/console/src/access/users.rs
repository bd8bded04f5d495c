//! The users file: a line `NAME:ROLE:HASH` for each user.

use std::num::NonZeroU32;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use bydawn_core::{Error, Result};
use ring::pbkdf2::{self, PBKDF2_HMAC_SHA256};

use super::random::random;

const SCHEME: &str = "pbkdf2-sha256";
const ROUNDS: NonZeroU32 = NonZeroU32::new(600_000).unwrap();
const SHORTEST_PASSWORD: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Sees everything, and writes notes.
    Viewer,
    /// Also starts, stops, plans and approves.
    Operator,
}

impl Role {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Operator => "operator",
        }
    }
}

#[derive(Clone)]
pub struct User {
    pub name: String,
    pub role: Role,
    rounds: NonZeroU32,
    salt: Vec<u8>,
    pub hash: Vec<u8>,
}

impl User {
    pub fn has_password(&self, password: &str) -> bool {
        pbkdf2::verify(PBKDF2_HMAC_SHA256, self.rounds, &self.salt, password.as_bytes(), &self.hash).is_ok()
    }

    fn parse(line: &str) -> Option<Self> {
        let [name, role, hash] = line.split(':').collect::<Vec<_>>()[..] else { return None };
        let [SCHEME, rounds, salt, hash] = hash.split('.').collect::<Vec<_>>()[..] else { return None };
        Some(Self {
            name: name.trim().to_owned(),
            role: [Role::Viewer, Role::Operator].into_iter().find(|it| it.name() == role.trim())?,
            rounds: rounds.parse().ok()?,
            salt: BASE64.decode(salt).ok()?,
            hash: BASE64.decode(hash).ok().filter(|hash| hash.len() == 32)?,
        })
    }
}

/// A user's line of the users file, with the password salted and hashed.
pub fn user_line(name: &str, role: Role, password: &str) -> Result<String> {
    if name.is_empty()
        || name != name.trim()
        || name.starts_with('#')
        || name.contains(|it: char| it == ':' || it.is_control())
    {
        return Err(Error::usage("a user's name cannot be empty, hold a colon, or start with # or a space"));
    }
    if password.chars().count() < SHORTEST_PASSWORD {
        return Err(Error::usage(format!("a password needs at least {SHORTEST_PASSWORD} characters")));
    }
    let salt = random()?;
    let mut hash = [0; 32];
    pbkdf2::derive(PBKDF2_HMAC_SHA256, ROUNDS, &salt, password.as_bytes(), &mut hash);
    Ok(format!("{name}:{}:{SCHEME}.{ROUNDS}.{}.{}", role.name(), BASE64.encode(salt), BASE64.encode(hash)))
}

/// Of two lines with one name the later holds, so that adding a line changes a password.
pub fn read(path: &Path) -> Result<Vec<User>> {
    let failure = |why: &dyn std::fmt::Display| {
        Error::usage(format!("the users file {}: {why}", path.display()))
            .with_hint("`bydawn user NAME` prints a user's line")
    };
    let text = bydawn_core::text::read_file(path).map_err(|error| failure(&error))?;
    let mut users: Vec<User> = Vec::new();
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let user = User::parse(line)
            .ok_or_else(|| failure(&format_args!("line {number} is not NAME:viewer:HASH or NAME:operator:HASH")))?;
        users.retain(|earlier| earlier.name != user.name);
        users.push(user);
    }
    if users.is_empty() { Err(failure(&"it has no users")) } else { Ok(users) }
}
