//! Keeps the state off a pooler that shares a server's sessions among its clients.
//!
//! The run lock, the prepared statements and the job's schema all belong to a session. Behind a pooler in transaction
//! mode, a statement could run in the session of another job, and so reach that job's ledger.

use bydawn_core::{Error, Result};
use bydawn_net::postgres::Connection;
use tokio_postgres::SimpleQueryMessage;

const REFUSAL: &str = "a pooler before the database shares its sessions between transactions";
const ADVICE: &str = "Connect to the database itself, or through a pooler with pool_mode = session";

/// Fails if two connections show that they have no session each. It changes no session's settings.
///
/// While the second keeps a session busy, such a pooler has either given it the first's, or gives the first another.
/// Other clients can hide that by chance, which is what [`Session`] is for.
pub(crate) fn check(first: &Connection, second: &Connection) -> Result<()> {
    const WHICH: &str = "SELECT pg_backend_pid() || ' ' || pg_postmaster_start_time()";
    let before = value(first, WHICH)?;
    let other = value(second, &format!("BEGIN; {WHICH}"))?;
    let is_own = other != before && value(first, WHICH)? == before;
    value(second, "ROLLBACK")?;
    if is_own { Ok(()) } else { Err(Error::usage(REFUSAL).with_hint(ADVICE)) }
}

fn value(connection: &Connection, sql: &str) -> Result<Option<String>> {
    let messages = connection.call(connection.client().simple_query(sql))?;
    Ok(messages.iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
        _ => None,
    }))
}

/// A mark by which a connection knows its own session.
#[derive(Clone, Copy)]
pub(crate) struct Session(u128);

impl Session {
    pub fn new() -> Self {
        Self(fastrand::u128(..))
    }

    /// The statement that marks the session.
    pub fn mark(self) -> String {
        format!("SET bydawn.session = '{:x}'", self.0)
    }

    /// The statements that fail a transaction in any other session, and make plain names mean the quoted schema.
    pub fn guard(self, schema: &str) -> String {
        format!(
            "DO $$ BEGIN IF current_setting('bydawn.session', true) IS DISTINCT FROM '{:x}' THEN
                 RAISE '{REFUSAL}. {ADVICE}'; END IF; END $$;
             SET LOCAL search_path = {schema}",
            self.0
        )
    }
}
