//! Moves SQLite's write-ahead log into its file beside the run, so that the run need not wait for that as it ends.

use std::path::PathBuf;
use std::thread::JoinHandle;

use crossbeam_channel::{Sender, bounded};
use rusqlite::{Connection, OpenFlags};

const WORTH_MOVING: usize = 2 << 20;

pub(super) struct Checkpointer {
    path: PathBuf,
    unmoved: usize,
    worker: Option<(Sender<()>, JoinHandle<rusqlite::Result<()>>)>,
}

impl Checkpointer {
    pub fn new(path: PathBuf) -> Self {
        Self { path, unmoved: 0, worker: None }
    }

    pub fn count(&mut self, bytes: usize) {
        self.unmoved += bytes;
    }

    /// To be called between transactions. If the worker is busy or has failed, SQLite's own checkpoints do its work.
    pub fn nudge(&mut self) {
        if self.unmoved < WORTH_MOVING {
            return;
        }
        self.unmoved = 0;
        let (nudge, _) = self.worker.get_or_insert_with(|| {
            let (path, (nudge, nudges)) = (self.path.clone(), bounded(1));
            let work = move || {
                let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
                connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
                nudges.iter().try_for_each(|()| connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(())))
            };
            (nudge, std::thread::spawn(work))
        });
        let _ = nudge.try_send(());
    }
}

impl Drop for Checkpointer {
    fn drop(&mut self) {
        if let Some((nudge, thread)) = self.worker.take() {
            drop(nudge);
            let _ = thread.join();
        }
    }
}
