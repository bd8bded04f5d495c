//! A job's state folder: its ledger, its retained parts and its run lock.

mod compress;
mod parts;
mod stop;

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bydawn_core::{Error, ErrorKind, OrFail, Result};

use crate::ledger::Ledger;
use crate::ledger::run::{Run, Status};
use crate::scratch::Scratch;
pub(crate) use parts::{Arrival, Parts};

const LEDGER: &str = "ledger.db";
const LOCK: &str = "lock";

/// One job's state.
#[derive(Clone)]
pub struct State {
    pub ledger: Ledger,
    pub(crate) parts: Parts,
    folder: PathBuf,
    /// The lock, or a temporary folder. Declared last, so that it outlives the ledger's connection.
    _held: Option<Arc<dyn Send + Sync>>,
}

impl State {
    /// For reading. Creates nothing: a job that has never run has an empty state.
    pub fn read(root: &Path, job: &str) -> Result<Self> {
        let folder = root.join(job);
        let file = folder.join(LEDGER);
        let exists = file.try_exists().or_fail(format_args!("reading the state in {}", folder.display()))?;
        Self::open(folder, exists.then_some(&file), None)
    }

    /// For writing, with the job's run lock. The system frees the lock of a process that dies.
    pub fn lock(root: &Path, job: &str) -> Result<Self> {
        let folder = root.join(job);
        let lock = create_private(&folder)
            .and_then(|()| private_file().create(true).open(folder.join(LOCK)))
            .or_fail(format_args!("writing to the state folder {}", folder.display()))
            .map_err(|error| error.with_hint("Make it writable, or choose another with --state"))?;
        // A reader that asks whether a run is live holds the lock for a moment.
        for _ in 0..10 {
            match lock.try_lock() {
                Ok(()) => return Self::open(folder.clone(), Some(&folder.join(LEDGER)), Some(Arc::new(lock))),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
                Err(TryLockError::Error(error)) => return Err(error).or_fail("taking the run lock"),
            }
        }
        Err(Error::new(ErrorKind::Locked, format!("another run of `{job}` is live")).with_hint("Wait for it to end"))
    }

    /// For remarks and the audit trail, which are written without the run lock.
    pub fn annotate(root: &Path, job: &str) -> Result<Self> {
        let folder = root.join(job);
        create_private(&folder).or_fail(format_args!("writing to the state folder {}", folder.display()))?;
        Self::open(folder.clone(), Some(&folder.join(LEDGER)), None)
    }

    /// An empty state that is removed when it is dropped.
    pub fn temporary() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("bydawn-").tempdir().or_fail("making a temporary folder")?;
        let path = folder.path().join("state");
        create_private(&path).or_fail("making a temporary folder")?;
        Self::open(path.clone(), Some(&path.join(LEDGER)), Some(Arc::new(folder)))
    }

    fn open(folder: PathBuf, ledger: Option<&Path>, held: Option<Arc<dyn Send + Sync>>) -> Result<Self> {
        // SQLite gives its other files the ledger's mode, and reports whatever keeps it from being made.
        drop(ledger.map(|file| private_file().create_new(true).open(file)));
        let ledger = Ledger::open(ledger).map_err(|error| error.context(folder.display()))?;
        Ok(Self { ledger, parts: Parts::new(folder.join("parts")), folder, _held: held })
    }

    pub(crate) fn scratch(&self) -> Scratch {
        Scratch::new(&self.folder)
    }

    /// The right to send the outbox's messages, for as long as it is held. `None` if another process has it.
    pub fn lock_outbox(&self) -> Option<File> {
        let lock = private_file().create(true).open(self.folder.join("outbox.lock")).ok()?;
        lock.try_lock().is_ok().then_some(lock)
    }

    /// Whether some process holds the run lock.
    pub fn is_live(&self) -> bool {
        File::open(self.folder.join(LOCK))
            .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// At most so many runs of the latest run's destination, newest first. A run that died shows as incomplete.
    pub fn history(&self, at_most: u64) -> Result<Vec<Run>> {
        // Asked before and after, so that a run that starts or ends meanwhile is not taken for dead.
        let was_live = self.is_live();
        let Some(latest) = self.ledger.latest_run()? else { return Ok(Vec::new()) };
        let mut runs = self.ledger.runs(latest.destination, latest.id + 1, at_most)?;
        let live = was_live || self.is_live();
        for run in runs.iter_mut().filter(|run| run.status == Status::Running && !(live && run.id == latest.id)) {
            run.status = Status::Incomplete;
        }
        Ok(runs)
    }
}

fn private_file() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.append(true).read(true);
    options
}

/// The state holds the feed's data, so only its owner may enter the folder. A new folder is made durable,
/// since a power cut would else take the synced files in it too.
fn create_private(folder: &Path) -> std::io::Result<()> {
    let folder = std::path::absolute(folder)?;
    let missing = folder.ancestors().take_while(|it| !it.exists()).count();
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&folder)?;
    folder.ancestors().skip(1).take(missing).try_for_each(sync_folder)
}

/// Makes a folder's list of names durable. Windows has no call for that.
fn sync_folder(folder: &Path) -> std::io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
