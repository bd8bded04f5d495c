//! An open file: its settings, and what its errors mean.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bydawn_core::{Error, Lease, OrFail, Problem, Result, Stop, StopGrace};
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::session::Fault;

/// `EXTRA` also syncs the folder once the journal is deleted, without which a power cut can undo a commit.
const SETTINGS: &str =
    "PRAGMA foreign_keys = ON; PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA cache_size = -4000";
/// Has no effect on a file that has content. The rollback journal stays, as it writes new pages once and WAL twice.
const NEW_FILE: &str = "PRAGMA page_size = 16384";
const STEPS_BETWEEN_STOP_CHECKS: i32 = 100_000;

pub struct File {
    pub db: Connection,
    path: PathBuf,
    lock_timeout: Duration,
    stop: Stop,
    pub lease: Option<Arc<dyn Lease>>,
}

impl File {
    pub fn open(path: &Path, create: bool, lock_timeout: Duration, stop: &Stop) -> Result<Self> {
        let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE;
        flags.set(OpenFlags::SQLITE_OPEN_CREATE, create);
        let file = Self::open_with(path, flags, lock_timeout, stop)?;
        if create {
            file.execute(NEW_FILE)?;
        }
        file.execute(SETTINGS)?;
        Ok(file)
    }

    /// No statement can change this file or, by `ATTACH`, another.
    pub fn open_to_read(path: &Path, lock_timeout: Duration, stop: &Stop) -> Result<Self> {
        Self::open_with(path, OpenFlags::SQLITE_OPEN_READ_ONLY, lock_timeout, stop)
    }

    fn open_with(path: &Path, flags: OpenFlags, lock_timeout: Duration, stop: &Stop) -> Result<Self> {
        let db = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX);
        let db = db.or_fail(format_args!("cannot open {}", path.display()))?;
        let mut file = Self { db, path: path.to_owned(), lock_timeout, stop: stop.clone(), lease: None };
        file.watch_stop(stop)?;
        Ok(file)
    }

    /// Makes waits for locks, and long statements, end once the run is told to stop.
    pub fn watch_stop(&mut self, stop: &Stop) -> Result<()> {
        self.stop = stop.clone();
        let waiting = stop.clone();
        let timeout = self.lock_timeout;
        let mut since = Instant::now();
        let wait = move |tries: i32| {
            if tries == 0 {
                since = Instant::now();
            }
            since.elapsed() < timeout && waiting.sleep(Duration::from_millis(1 << tries.clamp(0, 5))).is_ok()
        };
        let mut grace = StopGrace::new(stop);
        let must_stop = move || grace.check().is_err();
        let watched =
            self.db.busy_handler(Some(wait)).and(self.db.progress_handler(STEPS_BETWEEN_STOP_CHECKS, Some(must_stop)));
        self.check(watched)
    }

    pub fn execute(&self, sql: &str) -> Result<(), Fault> {
        self.db.execute_batch(sql).map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::ConstraintViolation) => Fault::Refusal(Problem::new("refused", error.to_string())),
            _ => self.error(&error).into(),
        })
    }

    /// What a failure means that is not about a row's data.
    pub fn error(&self, error: &rusqlite::Error) -> Error {
        let path = self.path.display();
        match (error.sqlite_error_code(), self.stop.check()) {
            (Some(ErrorCode::DatabaseBusy | ErrorCode::OperationInterrupted), Err(stopped)) => stopped,
            (Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked | ErrorCode::FileLockingProtocolFailed), _) => {
                Error::passing(format!("{path} is locked by another program"))
                    .with_hint("End that program's transaction, or raise the target's `lock_timeout`")
            }
            (Some(ErrorCode::DiskFull), _) => Error::lasting(format!("cannot write {path}: the disk is full")),
            _ => Error::lasting(format!("{path}: {error}")),
        }
    }

    pub fn check<T>(&self, outcome: rusqlite::Result<T>) -> Result<T> {
        outcome.map_err(|error| self.error(&error))
    }
}
