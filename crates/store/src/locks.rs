//! The run lock across machines: a lease that its holder renews, and that passes to another once it lapses.
//!
//! Each holder has a higher epoch than the last. It ends its forerunner's connection to the ledger before it reads
//! anything, and that connection is never made again.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use bydawn_core::{Error, ErrorKind, Lease, Result};
use bydawn_engine::store::Locks;

use crate::schema::Schema;
use crate::server::{Connection, literal};

const BETWEEN_RENEWALS: Duration = Duration::from_secs(1);
/// All times are the database's own.
const RENEWED: &str = "expires = clock_timestamp() + interval '15 s'";
/// A time that is too far ahead was read from a clock that has been put back since.
const IS_HELD: &str = "expires BETWEEN clock_timestamp() AND clock_timestamp() + interval '30 s'";

/// A job's numbers for PostgreSQL's advisory locks. They differ, since the target may be in the state's database.
#[derive(Clone, Copy)]
pub(crate) struct Keys(pub i64);

impl Keys {
    pub fn random() -> Self {
        Self(fastrand::i64(1..1 << 60) << 2)
    }

    /// Held by the connection through which the lease's holder writes the ledger.
    fn holder(self) -> i64 {
        self.0 + 1
    }

    /// Held by each transaction that writes the ledger.
    pub fn writer(self) -> i64 {
        self.0 + 2
    }

    fn outbox(self) -> i64 {
        self.0 + 3
    }
}

pub(crate) struct SharedLocks {
    schema: Schema,
    /// `None` for a job that has no state yet.
    keys: Option<Keys>,
    held: Option<(Arc<Held>, mpsc::Sender<()>, JoinHandle<()>)>,
}

impl SharedLocks {
    pub fn new(schema: Schema, keys: Option<Keys>) -> Self {
        Self { schema, keys, held: None }
    }

    /// Takes the run lock, and makes `ledger` the one connection that writes under it.
    pub fn take_lease(&mut self, keys: Keys, ledger: &mut Connection) -> Result<()> {
        let epoch = acquire(ledger, &self.schema)?;
        let (schema, (stay, leaving)) = (self.schema.clone(), mpsc::channel());
        let held = Arc::new(Held {
            schema,
            keys,
            epoch,
            connection: Mutex::default(),
            stop: Mutex::default(),
            lost: false.into(),
        });
        let renewed = held.clone();
        let keeper = std::thread::spawn(move || {
            while leaving.recv_timeout(BETWEEN_RENEWALS) == Err(mpsc::RecvTimeoutError::Timeout) {
                drop(renewed.confirm());
            }
        });
        self.held = Some((held.clone(), stay, keeper));
        ledger.is_reusable = false;
        let is_ours = format!("EXISTS (SELECT FROM lease WHERE epoch = {})", held.epoch);
        ledger.with(|link| link.end_holders(keys.holder(), &is_ours))?;
        ledger.run(&format!("SELECT pg_advisory_lock({})", keys.holder()))?;
        held.confirm()
    }
}

/// Watches a lease that is held until it is renewed, which shows a live run, or lapses. Gives the new epoch.
fn acquire(connection: &mut Connection, schema: &Schema) -> Result<String> {
    let take = format!("UPDATE lease SET epoch = epoch + 1, {RENEWED} WHERE NOT ({IS_HELD}) RETURNING epoch");
    let mut first_seen = None;
    for glance in 0_u32.. {
        let seen = connection.value("SELECT expires FROM lease")?;
        if let Some(epoch) = connection.value(&take)? {
            return Ok(epoch);
        }
        if *first_seen.get_or_insert_with(|| seen.clone()) != seen {
            break;
        }
        if glance == 15 {
            log::info!("the run that holds the lock gives no sign of life; waiting for its lease to lapse");
        }
        schema.server.stop.get().cloned().unwrap_or_default().sleep(Duration::from_millis(200))?;
    }
    Err(Error::locked(&schema.job))
}

impl Drop for SharedLocks {
    fn drop(&mut self) {
        self.release();
        if let Some((_, stay, keeper)) = self.held.take() {
            drop(stay);
            drop(keeper.join());
        }
    }
}

impl Locks for SharedLocks {
    fn is_live(&self) -> bool {
        let ask = || self.schema.connect()?.is_true(&format!("SELECT {IS_HELD} FROM lease"));
        self.keys.is_some() && ask().unwrap_or(false)
    }

    fn lock_outbox(&self) -> Option<Box<dyn Send>> {
        // In a transaction, which the server ends if its process freezes.
        let lock = format!("BEGIN; SELECT pg_try_advisory_xact_lock({})", self.keys?.outbox());
        let mut turn = Transaction(self.schema.connect().ok()?);
        turn.0.is_true(&lock).ok()?.then(|| Box::new(turn) as _)
    }

    fn request_stop(&self, request: &str) -> Result<()> {
        self.schema.connect()?.run(&format!("UPDATE lease SET stop = {}", literal(request)))
    }

    fn stop_request(&self) -> Option<String> {
        match &self.held {
            Some((held, ..)) => held.stop.lock().unwrap_or_else(PoisonError::into_inner).clone(),
            None => self.schema.connect().ok()?.value("SELECT stop FROM lease").ok()?,
        }
    }

    /// If this fails, the lease lapses.
    fn release(&self) {
        let give_up = |held: &Held| held.update("epoch = epoch + 1, expires = '-infinity'");
        drop(self.held.as_ref().map(|(held, ..)| give_up(held)));
    }

    fn lease(&self) -> Option<Arc<dyn Lease>> {
        self.held.as_ref().map(|(held, ..)| held.clone() as _)
    }
}

struct Transaction(Connection);

impl Drop for Transaction {
    fn drop(&mut self) {
        drop(self.0.run("ROLLBACK"));
    }
}

struct Held {
    schema: Schema,
    keys: Keys,
    epoch: String,
    /// Its own, so that no statement of the ledger delays a renewal. Made again after a failure.
    connection: Mutex<Option<Connection>>,
    /// As of the latest renewal.
    stop: Mutex<Option<String>>,
    lost: AtomicBool,
}

impl Held {
    /// Does not wait for the disk: a renewal that a crash loses only lets the lease lapse sooner.
    fn update(&self, change: &str) -> Result<()> {
        self.check()?;
        let mut kept = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        let mut connection = kept.take().map_or_else(|| self.schema.connect(), Ok)?;
        let row = connection.row(&format!(
            "BEGIN; SET LOCAL synchronous_commit = off;
             UPDATE lease SET {change} WHERE epoch = {} RETURNING stop; COMMIT",
            self.epoch
        ))?;
        *kept = Some(connection);
        self.lost.store(row.is_none(), Relaxed);
        *self.stop.lock().unwrap_or_else(PoisonError::into_inner) = row.and_then(|mut row| row.pop().flatten());
        self.check()
    }
}

impl std::fmt::Debug for Held {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "lease {} of {}", self.epoch, self.schema.job)
    }
}

impl Lease for Held {
    fn key(&self) -> i64 {
        self.keys.0
    }

    fn confirm(&self) -> Result<()> {
        self.update(RENEWED)
    }

    fn check(&self) -> Result<()> {
        if !self.lost.load(Relaxed) {
            return Ok(());
        }
        let why = "another process has taken the job over, since this one was frozen or cut off for too long";
        Err(Error::new(ErrorKind::Locked, why))
    }
}
