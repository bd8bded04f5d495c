//! An open file: its settings, its reads, and what its errors mean.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bydawn_core::{Context, Error, Lease, OrFail, Problem, Result, Row, Rows, Stop, StopGrace};
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::values::{Reader, bind, bind_stored};
use super::{catalog, write};
use crate::binding::{Binding, Place};
use crate::name::{TableName, join};
use crate::plan::{Item, Plan, Step, matching, page_query};
use crate::session::{Access, Fault, Images, Lookup, Session};

/// `EXTRA` also syncs the folder once the journal is deleted, without which a power cut can undo a commit.
const SETTINGS: &str =
    "PRAGMA foreign_keys = ON; PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA cache_size = -5000";
/// Has no effect on a file that has content. The rollback journal stays, as it writes new pages once and WAL twice.
const NEW_FILE: &str = "PRAGMA page_size = 16384";
const STEPS_BETWEEN_GLANCES: i32 = 100_000;

pub struct File {
    pub db: Connection,
    path: PathBuf,
    lock_timeout: Duration,
    stop: Stop,
    lease: Option<Arc<dyn Lease>>,
}

impl File {
    pub fn open(path: &Path, create: bool, lock_timeout: Duration, stop: &Stop) -> Result<Self> {
        let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        flags.set(OpenFlags::SQLITE_OPEN_CREATE, create);
        let db = Connection::open_with_flags(path, flags).or_fail(format_args!("cannot open {}", path.display()))?;
        let mut file = Self { db, path: path.to_owned(), lock_timeout, stop: stop.clone(), lease: None };
        file.heed(stop)?;
        if create {
            file.run(NEW_FILE)?;
        }
        file.run(SETTINGS)?;
        Ok(file)
    }

    fn heed(&mut self, stop: &Stop) -> Result<()> {
        self.stop = stop.clone();
        let (waiting, timeout, mut since) = (stop.clone(), self.lock_timeout, Instant::now());
        let wait = move |tries: i32| {
            if tries == 0 {
                since = Instant::now();
            }
            since.elapsed() < timeout && waiting.sleep(Duration::from_millis(1 << tries.clamp(0, 5))).is_ok()
        };
        let mut grace = StopGrace::new(stop);
        let glance = move || grace.check().is_err();
        let watched =
            self.db.busy_handler(Some(wait)).and(self.db.progress_handler(STEPS_BETWEEN_GLANCES, Some(glance)));
        self.check(watched)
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

    fn look_up(&self, binding: &Binding, keys: &[Row<'_>], places: &[&Place]) -> rusqlite::Result<Images> {
        let found = matching(binding, |n| format!("?{}", n + 1));
        let sql = format!("SELECT {} FROM {} AS t WHERE {found}", select(places), binding.table.sql);
        let (mut statement, mut reader) = (self.db.prepare(&sql)?, Reader::default());
        let mut images = Images::new(keys.len());
        // In the order of the index, each of its pages is read once.
        let mut order: Vec<usize> = (0..keys.len()).collect();
        order.sort_by_key(|&n| keys[n].packed());
        for n in order {
            for (at, (place, cell)) in binding.key.iter().zip(keys[n].clone()).enumerate() {
                bind(&mut statement, at + 1, place, cell.value())?;
            }
            let mut rows = statement.raw_query();
            for _ in 0..if binding.unique { 1 } else { 2 } {
                let Some(row) = rows.next()? else { break };
                images.add(n, &reader.read(row, places.len())?);
            }
        }
        Ok(images)
    }

    fn list(&self, sql: &str, after: Row<'_>, columns: usize) -> rusqlite::Result<Rows> {
        let (mut statement, mut reader, mut page) = (self.db.prepare(sql)?, Reader::default(), Rows::default());
        for (at, cell) in after.take(statement.parameter_count()).enumerate() {
            bind_stored(&mut statement, at + 1, cell.value())?;
        }
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            page.push(&reader.read(row, columns)?);
        }
        Ok(page)
    }
}

fn select(places: &[&Place]) -> String {
    if places.is_empty() { "1".into() } else { join(places.iter().map(|place| format!("t.{}", place.sql)), ", ") }
}

impl Session for File {
    fn watch(&mut self, cx: &Context) -> Result<()> {
        self.lease.clone_from(&cx.lease);
        self.heed(&cx.stop)
    }

    fn evict(&mut self, _: i64) -> Result<()> {
        self.begin(Access::Write)?;
        Ok(self.run("ROLLBACK")?)
    }

    fn describe(&mut self, name: &TableName) -> Result<Lookup> {
        self.check(catalog::describe(&self.db, name))
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        self.run(if access == Access::Write { "BEGIN IMMEDIATE" } else { "BEGIN" })?;
        self.lease.as_ref().filter(|_| access == Access::Write).map_or(Ok(()), |lease| lease.confirm())
    }

    fn run(&mut self, sql: &str) -> Result<(), Fault> {
        self.db.execute_batch(sql).map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::ConstraintViolation) => Fault::Refusal(Problem::new("refused", error.to_string())),
            _ => self.error(&error).into(),
        })
    }

    fn fetch(&mut self, binding: &Binding, keys: &[Row<'_>], places: &[&Place], _: Access) -> Result<Images> {
        self.check(self.look_up(binding, keys, places))
    }

    fn page(&mut self, binding: &Binding, places: &[&Place], after: Option<Row<'_>>, limit: usize) -> Result<Rows> {
        let parameter = |n: usize| format!("?{}", n + 1);
        let sql = page_query(binding, &select(places), after.as_ref().map(|_| &parameter as _), limit);
        self.check(self.list(&sql, after.unwrap_or_default(), places.len()))
    }

    fn attempt(&mut self, plan: &Plan<'_>, steps: &[&Step<'_>]) -> Result<bool> {
        write::Writer::new(self, plan)?.attempt(steps)
    }

    fn isolate(&mut self, plan: &Plan<'_>, items: &[Item<'_>]) -> Result<Vec<(usize, Problem)>> {
        write::Writer::new(self, plan)?.isolate(items)
    }
}
