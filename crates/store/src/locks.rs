//! The run lock across machines: a lease that its holder renews, and that passes to another once it lapses.
//!
//! Each holder has a higher epoch than the one before. A new holder ends the previous holder's connection to the ledger
//! before it reads anything, and a ledger never reconnects, so the previous holder can write no more.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use bydawn_core::{Error, ErrorKind, Lease, Result};
use bydawn_ledger::backend::Locks;
use parking_lot::Mutex;

use crate::lock_keys::LockKeys;
use crate::schema::Schema;
use crate::server::{Connection, literal};

const BETWEEN_RENEWALS: Duration = Duration::from_secs(1);
/// All times are the database's own.
const RENEWED: &str = "expires = clock_timestamp() + interval '15 s'";
/// A time that is too far ahead was read from a clock that has been put back since.
const IS_HELD: &str = "expires BETWEEN clock_timestamp() AND clock_timestamp() + interval '30 s'";

pub(crate) struct SharedLocks {
    schema: Schema,
    /// `None` for a job that has no state yet.
    keys: Option<LockKeys>,
    held: Option<Renewal>,
}

/// A lease, and the thread that renews it.
struct Renewal {
    lease: Arc<HeldLease>,
    /// Dropping this ends the thread.
    keep_alive: mpsc::Sender<()>,
    thread: JoinHandle<()>,
}

impl SharedLocks {
    pub fn new(schema: Schema, keys: Option<LockKeys>) -> Self {
        Self { schema, keys, held: None }
    }

    /// Takes the run lock, and makes `ledger` the one connection that writes under it.
    pub fn take_lease(&mut self, keys: LockKeys, ledger: &mut Connection) -> Result<()> {
        let epoch = acquire(ledger, &self.schema)?;
        let schema = self.schema.clone();
        let (keep_alive, dropped) = mpsc::channel();
        let held = Arc::new(HeldLease {
            schema,
            keys,
            epoch,
            connection: Mutex::default(),
            stop: Mutex::default(),
            lost: false.into(),
        });
        let renewed = held.clone();
        let thread = std::thread::spawn(move || {
            while dropped.recv_timeout(BETWEEN_RENEWALS) == Err(mpsc::RecvTimeoutError::Timeout) {
                drop(renewed.confirm());
            }
        });
        self.held = Some(Renewal { lease: held.clone(), keep_alive, thread });
        ledger.is_reusable = false;
        let is_ours = format!("EXISTS (SELECT FROM {}.lease WHERE epoch = {})", self.schema.quoted(), held.epoch);
        ledger.with(|link| link.end_holders(keys.holder(), &is_ours))?;
        ledger.run(&format!("SELECT pg_advisory_lock({})", keys.holder()))?;
        held.confirm()
    }
}

/// Takes the lease and returns the new epoch.
///
/// If another process holds the lease, this waits until the lease either lapses or is renewed. A renewal shows that the
/// other run is live, which is an error.
fn acquire(connection: &mut Connection, schema: &Schema) -> Result<String> {
    let take = format!("UPDATE lease SET epoch = epoch + 1, {RENEWED} WHERE NOT ({IS_HELD}) RETURNING epoch");
    let mut first_seen = None;
    for poll in 0_u32.. {
        let seen = connection.value("SELECT expires FROM lease")?;
        if let Some(epoch) = connection.value(&take)? {
            return Ok(epoch);
        }
        if *first_seen.get_or_insert_with(|| seen.clone()) != seen {
            break;
        }
        if poll == 15 {
            log::info!("the run that holds the lock gives no sign of life; waiting for its lease to lapse");
        }
        schema.server.stop.get().cloned().unwrap_or_default().sleep(Duration::from_millis(200))?;
    }
    Err(Error::locked(&schema.job))
}

impl Drop for SharedLocks {
    fn drop(&mut self) {
        self.release();
        if let Some(renewal) = self.held.take() {
            drop(renewal.keep_alive);
            drop(renewal.thread.join());
        }
    }
}

impl Locks for SharedLocks {
    fn is_live(&self) -> bool {
        let ask = || self.schema.connect()?.is_true(&format!("SELECT {IS_HELD} FROM lease"));
        self.keys.is_some() && ask().unwrap_or(false)
    }

    fn lock_outbox(&self) -> Option<Box<dyn Send>> {
        // The lock belongs to a transaction, since the server ends the transaction of a process that freezes.
        let lock = format!("BEGIN; SELECT pg_try_advisory_xact_lock({})", self.keys?.outbox());
        let mut transaction = Transaction(self.schema.connect().ok()?);
        transaction.0.is_true(&lock).ok()?.then(|| Box::new(transaction) as _)
    }

    fn request_stop(&self, request: &str) -> Result<()> {
        self.schema.connect()?.run(&format!("UPDATE lease SET stop = {}", literal(request)))
    }

    fn stop_request(&self) -> Option<String> {
        match &self.held {
            Some(renewal) => renewal.lease.stop.lock().clone(),
            None => self.schema.connect().ok()?.value("SELECT stop FROM lease").ok()?,
        }
    }

    /// A failure is ignored, since the lease then lapses by itself.
    fn release(&self) {
        let give_up = |held: &HeldLease| held.update("epoch = epoch + 1, expires = '-infinity'");
        drop(self.held.as_ref().map(|renewal| give_up(&renewal.lease)));
    }

    fn lease(&self) -> Option<Arc<dyn Lease>> {
        self.held.as_ref().map(|renewal| renewal.lease.clone() as _)
    }
}

struct Transaction(Connection);

impl Drop for Transaction {
    fn drop(&mut self) {
        drop(self.0.end_transaction("ROLLBACK"));
    }
}

struct HeldLease {
    schema: Schema,
    keys: LockKeys,
    epoch: String,
    /// A connection for renewals alone, so that no statement of the ledger delays one. It is made again after a
    /// failure.
    connection: Mutex<Option<Connection>>,
    /// The request to stop that the latest renewal saw, if any.
    stop: Mutex<Option<String>>,
    lost: AtomicBool,
}

impl HeldLease {
    /// Does not wait for the disk: a renewal that a crash loses only lets the lease lapse sooner.
    fn update(&self, change: &str) -> Result<()> {
        self.check()?;
        let mut kept = self.connection.lock();
        let mut connection = kept.take().map_or_else(|| self.schema.connect(), Ok)?;
        let row = connection.row(&format!(
            "BEGIN; SET LOCAL synchronous_commit = off;
             UPDATE lease SET {change} WHERE epoch = {} RETURNING stop; COMMIT",
            self.epoch
        ))?;
        *kept = Some(connection);
        self.lost.store(row.is_none(), Relaxed);
        *self.stop.lock() = row.and_then(|mut row| row.pop().flatten());
        self.check()
    }
}

impl std::fmt::Debug for HeldLease {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "lease {} of {}", self.epoch, self.schema.job)
    }
}

impl Lease for HeldLease {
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
