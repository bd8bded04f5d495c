use std::io::{self, Read};
use std::time::{Duration, Instant, SystemTime};

use bydawn_core::{Context, Error, OrFail, Result, shorten};
use russh_sftp::client::SftpSession;
use russh_sftp::client::error::Error as SftpError;
use russh_sftp::client::fs::File;
use russh_sftp::protocol::StatusCode;
use tokio::io::AsyncReadExt;

use super::login::{Account, Connection, Session, broken};
use crate::driver::Driver;

/// A firewall may have dropped a connection that was idle for longer, without telling either end.
const LONGEST_IDLE: Duration = Duration::from_secs(120);

/// What a server tells of a file or folder. It may withhold the size and the time.
pub struct Metadata {
    pub is_folder: bool,
    pub size: Option<u64>,
    pub modified: Option<SystemTime>,
}

/// Connects when it is first used. A path that does not start with `/` starts at the user's home.
pub struct Client<S = SftpSession> {
    account: Account,
    timeout: Duration,
    link: Option<Link<S>>,
}

/// A connection and the one thread that drives it. After a failure it is dropped, and the next call connects again.
struct Link<S> {
    connection: Connection<S>,
    driver: TimedDriver,
    used: Instant,
    is_broken: bool,
}

impl<S> Link<S> {
    fn note_use<T>(&mut self, outcome: &Result<T>) {
        self.used = Instant::now();
        self.is_broken = outcome.is_err();
    }
}

struct TimedDriver {
    driver: Driver,
    timeout: Duration,
}

impl TimedDriver {
    fn new(timeout: Duration) -> Result<Self> {
        Ok(Self { driver: Driver::on_own_thread().or_fail("starting the SFTP client")?, timeout })
    }

    /// Runs `work` until it is done, the time-out passes or the run stops.
    fn run<T>(&self, cx: &Context, work: impl Future<Output = T>) -> Result<T> {
        let began = Instant::now();
        self.driver.wait(work, || {
            if began.elapsed() < self.timeout {
                return cx.stop.check();
            }
            Err(Error::passing(format!("the server did not answer within {:?}", self.timeout))
                .with_hint("If it needs longer, raise `timeout`"))
        })
    }
}

impl<S: Session> Client<S> {
    pub(super) fn new(account: Account, timeout: Duration) -> Self {
        Self { account, timeout, link: None }
    }

    fn link(&mut self, cx: &Context) -> Result<&mut Link<S>> {
        let link = match self.link.take().filter(|link| !link.is_broken && link.used.elapsed() < LONGEST_IDLE) {
            Some(link) => link,
            None => {
                let driver = TimedDriver::new(self.timeout)?;
                let connection = driver.run(cx, self.account.connect(cx)).flatten();
                let connection = connection.map_err(|error| error.context(self.account.address()))?;
                Link { connection, driver, used: Instant::now(), is_broken: false }
            }
        };
        Ok(self.link.insert(link))
    }

    /// Makes one request about `path`. `None` if there is no such file.
    pub(super) fn ask<T>(
        &mut self,
        cx: &Context,
        path: &str,
        request: impl AsyncFnOnce(&Connection<S>) -> Result<T, SftpError>,
    ) -> Result<Option<T>> {
        let place = self.describe(path);
        let link = self.link(cx)?;
        cx.meter.count_call();
        let outcome = link.driver.run(cx, request(&link.connection)).and_then(|outcome| match outcome {
            Ok(value) => Ok(Some(value)),
            Err(SftpError::Status(status)) if status.status_code == StatusCode::NoSuchFile => Ok(None),
            Err(SftpError::Status(status)) if status.status_code == StatusCode::PermissionDenied => {
                Err(Error::lasting("permission denied"))
            }
            Err(SftpError::Status(status)) if status.status_code == StatusCode::Failure => {
                Err(Error::passing(format!("the server could not do that ({})", shorten(&status.error_message, 200))))
            }
            Err(error) => Err(broken(error)),
        });
        link.note_use(&outcome);
        outcome.map_err(|error| error.context(place))
    }

    /// The URL of a path, without a password.
    pub fn describe(&self, path: &str) -> String {
        format!("{}{}{path}", self.account.address(), if path.starts_with('/') { "" } else { "/~/" })
    }
}

impl Client {
    /// The names in a folder. A folder that does not exist has none.
    pub fn list(&mut self, cx: &Context, folder: &str) -> Result<Vec<String>> {
        let named = if folder.is_empty() { "." } else { folder };
        let entries = self.ask(cx, folder, async |connection| connection.sftp.read_dir(named).await)?;
        Ok(entries.into_iter().flatten().map(|entry| entry.file_name()).collect())
    }

    /// Follows links. `None` if nothing is there.
    pub fn metadata(&mut self, cx: &Context, path: &str) -> Result<Option<Metadata>> {
        let found = self.ask(cx, path, async |connection| connection.sftp.metadata(path).await)?;
        Ok(found.map(|found| Metadata {
            is_folder: found.file_type().is_dir(),
            size: found.size,
            modified: found.modified().ok(),
        }))
    }

    /// The reader's errors carry an [`Error`].
    pub fn open<'a>(&'a mut self, cx: &'a Context, path: &str) -> Result<Box<dyn Read + 'a>> {
        let file = self.ask(cx, path, async |connection| connection.sftp.open(path).await)?;
        let file = file.ok_or_else(|| Error::passing("it is gone"))?;
        Ok(Box::new(Download { file, link: self.link(cx)?, cx }))
    }
}

struct Download<'a> {
    file: File,
    link: &'a mut Link<SftpSession>,
    cx: &'a Context,
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let outcome = self.link.driver.run(self.cx, self.file.read(buffer)).and_then(|read| read.map_err(broken));
        self.link.note_use(&outcome);
        Ok(outcome?)
    }
}
