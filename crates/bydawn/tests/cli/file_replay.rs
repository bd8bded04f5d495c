//! The shared replay suite, for files.
//!
//! A file is written from the ledger. So each batch that the target takes is noted there as a run would note it, and a
//! row is looked at in the file that the next run writes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bydawn_core::target::{Abilities, Batch, Connection, Schema, Staged, Target, Ticket, Undo, Undone, Verdict};
use bydawn_core::{Cell, Context, Result, RowBuf, Rows};
use bydawn_job::{Environment, JobFile};
use bydawn_ledger::{Delivery, Durability, Log, Mark, Outcome, State};
use bydawn_testkit::replay;

use crate::site::Site;

const JOB: &str = r#"
item = { key = "id", feed = "changes" }
source = { type = "file", path = "feed*.csv", allow_empty = true }
fields = { id = {}, name = {}, price.type = "decimal", stock.type = "integer", day.type = "date", new.type = "boolean" }

[target]
type = "file"
path = "out"
write = [{ to = "all.csv", deactivate = { field = "active", active = true, inactive = false } }]
"#;

struct Files {
    site: Site,
    is_stale: AtomicBool,
}

impl Files {
    fn with_log<T>(&self, work: impl FnOnce(&Log) -> Result<T>) -> Result<T> {
        let state = State::lock(&self.site.path(".bydawn"), "job")?;
        self.is_stale.store(true, Relaxed);
        work(&Log::new(&state.ledger, &state.ledger.destinations()?[0]))
    }

    fn row(&self, key: &str) -> Option<RowBuf> {
        if self.is_stale.swap(false, Relaxed) {
            self.site.night(1, "").exits(0);
        }
        let mut file = csv::Reader::from_path(self.site.path("out/all.csv")).unwrap();
        let row = file.records().map(Result::unwrap).find(|row| &row[0] == key)?;
        Some(row.iter().skip(1).map(|value| if value.is_empty() { Cell::Null } else { Cell::Value(value) }).collect())
    }
}

/// A target, a connection or a staged batch, with the ledger behind it.
struct WithLedger<T> {
    inner: T,
    files: Arc<Files>,
}

impl Target for WithLedger<Arc<dyn Target>> {
    fn identity(&self) -> String {
        self.inner.identity()
    }

    fn abilities(&self) -> Abilities {
        self.inner.abilities()
    }

    fn inspect(&self, cx: &Context) -> Result<Schema> {
        self.inner.inspect(cx)
    }

    fn connect(&self, cx: &Context) -> Result<Box<dyn Connection>> {
        Ok(Box::new(WithLedger { inner: self.inner.connect(cx)?, files: self.files.clone() }))
    }
}

impl Connection for WithLedger<Box<dyn Connection>> {
    fn stage<'a>(&'a mut self, cx: &Context, batch: &'a Batch) -> Result<Box<dyn Staged + 'a>> {
        Ok(Box::new(WithLedger { inner: (self.inner.stage(cx, batch)?, batch), files: self.files.clone() }))
    }

    fn undoer(&mut self) -> Option<&mut dyn Undo> {
        Some(self)
    }
}

impl Undo for WithLedger<Box<dyn Connection>> {
    /// The suite undoes deletes that it has sent twice, so this strikes out the last two deliveries.
    fn undo(&mut self, cx: &Context, batch: &Batch, before: &Rows, rehearse: bool) -> Result<Vec<Undone>> {
        self.files.with_log(|log| {
            let (last, outcomes) = (log.last_delivery()?, vec![Outcome::NotLanded; batch.len()]);
            (last - 1..=last).try_for_each(|id| log.settle(id, &outcomes, Durability::Later))
        })?;
        self.inner.undoer().unwrap().undo(cx, batch, before, rehearse)
    }
}

impl Staged for WithLedger<(Box<dyn Staged + '_>, &Batch)> {
    fn changes(&self) -> usize {
        self.inner.0.changes()
    }

    fn ticket(&self) -> &Ticket {
        self.inner.0.ticket()
    }

    fn commit(&mut self, cx: &Context, verdicts: &mut [Verdict]) -> Result<()> {
        let (staged, batch) = &mut self.inner;
        let delivery = Delivery { batch: batch.clone(), marks: vec![Mark::default(); batch.len()] };
        self.files.with_log(|log| {
            let (id, layout) = (log.last_delivery()? + 1, log.save_layout(&log.latest_layout()?.unwrap())?);
            log.note(id, 1, &layout, &delivery.pack(true), staged.ticket())?;
            staged.commit(cx, verdicts)?;
            log.settle(id, &verdicts.iter().map(Outcome::of).collect::<Vec<_>>(), Durability::Later)
        })
    }
}

#[test]
fn a_file_passes_the_replay_suite() {
    let site = Site::new(JOB).env("BYDAWN_STATE", "");
    site.write("feed.csv", "id,name,price,stock,day,new\nfirst,Pump,1,1,2027-01-01,true\n");
    site.night(1, "").exits(0);
    std::fs::remove_file(site.path("feed.csv")).unwrap();
    let (_, job) = JobFile::load(&site.path("job.toml"), &Environment::default(), JobFile::job).unwrap();
    let files = Arc::new(Files { site, is_stale: AtomicBool::new(false) });
    let target = WithLedger { inner: job.target.clone(), files: files.clone() };
    replay::check_unreadable(&target, &job.routes[0].write, &|key| files.row(key));
}
