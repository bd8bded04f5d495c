//! Lets a suite run on either ledger: with `BYDAWN_TEST_LEDGER=postgres`, its sites keep theirs in PostgreSQL.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::postgres::Postgres;

/// One server for all who hold it at the same time, if PostgreSQL was asked for.
pub fn ledger_server() -> Option<Arc<Postgres>> {
    static RUNNING: Mutex<Weak<Postgres>> = Mutex::new(Weak::new());
    let asked = std::env::var("BYDAWN_TEST_LEDGER").ok()?;
    assert_eq!(asked, "postgres", "BYDAWN_TEST_LEDGER");
    let mut running = RUNNING.lock();
    let server = running.upgrade().unwrap_or_else(|| Arc::new(Postgres::start()));
    *running = Arc::downgrade(&server);
    Some(server)
}

/// A database of its own on the [`ledger_server`], and its URL.
pub fn ledger_database() -> Option<(Arc<Postgres>, String)> {
    static MADE: AtomicU32 = AtomicU32::new(0);
    let (server, name) = (ledger_server()?, format!("state_{}", MADE.fetch_add(1, Relaxed)));
    server.sql(&format!("CREATE DATABASE {name}"));
    let url = server.url().replace("/postgres", &format!("/{name}"));
    Some((server, url))
}
