//! The users file: a line `NAME:ROLE:HASH` for each user, and then `:JOB` for each job that they are limited to.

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

/// Each role may do all that the earlier ones may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Sees the jobs' pages, writes notes and assigns owners.
    Viewer,
    /// Also corrects values and dismisses errors.
    Editor,
    /// Also starts, stops, previews, approves and undoes.
    Operator,
}

impl Role {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Editor => "editor",
            Self::Operator => "operator",
        }
    }
}

#[derive(Clone)]
pub struct User {
    pub name: String,
    pub role: Role,
    /// Empty if the user may see every job.
    pub jobs: Vec<String>,
    rounds: NonZeroU32,
    salt: Vec<u8>,
    pub hash: Vec<u8>,
}

impl User {
    pub fn has_password(&self, password: &str) -> bool {
        pbkdf2::verify(PBKDF2_HMAC_SHA256, self.rounds, &self.salt, password.as_bytes(), &self.hash).is_ok()
    }

    fn parse(line: &str) -> Option<Self> {
        let parts: Vec<_> = line.split(':').map(str::trim).collect();
        let [name, role, hash, ref jobs @ ..] = parts[..] else { return None };
        if jobs.contains(&"") {
            return None;
        }
        let [SCHEME, rounds, salt, hash] = hash.split('.').collect::<Vec<_>>()[..] else { return None };
        Some(Self {
            name: name.to_owned(),
            jobs: jobs.iter().map(|job| (*job).to_owned()).collect(),
            role: [Role::Viewer, Role::Editor, Role::Operator].into_iter().find(|it| it.name() == role)?,
            rounds: rounds.parse().ok()?,
            salt: BASE64.decode(salt).ok()?,
            hash: BASE64.decode(hash).ok().filter(|hash| hash.len() == 32)?,
        })
    }
}

/// A user's line of the users file, with the password salted and hashed. With no `jobs`, they may see all.
pub fn user_line(name: &str, role: Role, jobs: &[String], password: &str) -> Result<String> {
    if name.is_empty()
        || name != name.trim()
        || name.starts_with('#')
        || name.contains(|it: char| it == ':' || it.is_control())
    {
        return Err(Error::usage("a user's name cannot be empty, hold a colon, or start with # or a space"));
    }
    if let Some(job) = jobs.iter().find(|job| job.trim().is_empty() || job.contains(is_no_part_of_a_job_name)) {
        return Err(Error::usage(format!("`{job}` is not the name of a job")).with_hint("Give its name, not its file"));
    }
    if password.chars().count() < SHORTEST_PASSWORD {
        return Err(Error::usage(format!("a password needs at least {SHORTEST_PASSWORD} characters")));
    }
    let salt = random()?;
    let mut hash = [0; 32];
    pbkdf2::derive(PBKDF2_HMAC_SHA256, ROUNDS, &salt, password.as_bytes(), &mut hash);
    let jobs: String = jobs.iter().map(|job| format!(":{job}")).collect();
    Ok(format!("{name}:{}:{SCHEME}.{ROUNDS}.{}.{}{jobs}", role.name(), BASE64.encode(salt), BASE64.encode(hash)))
}

fn is_no_part_of_a_job_name(character: char) -> bool {
    character.is_control() || r"/\:*".contains(character)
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
        let user = User::parse(line).ok_or_else(|| {
            failure(&format_args!("line {number} is not NAME:ROLE:HASH, with viewer, editor or operator"))
        })?;
        users.retain(|earlier| earlier.name != user.name);
        users.push(user);
    }
    if users.is_empty() { Err(failure(&"it has no users")) } else { Ok(users) }
}
