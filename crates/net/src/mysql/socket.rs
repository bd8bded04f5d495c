//! A socket whose every wait ends: at the time-out, or soon after the run is told to stop.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bydawn_core::{Error, OrFail, Result, StopGrace};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use socket2::{SockRef, TcpKeepalive};

use super::address::Address;
use crate::driver::Driver;

const POLL_INTERVAL: Option<Duration> = Some(Duration::from_millis(100));

trait Duplex: Read + Write + Send {}

impl<T: Read + Write + Send> Duplex for T {}

/// What ends a wait.
pub(super) struct Limits {
    /// The longest time without any progress.
    pub timeout: Duration,
    pub grace: StopGrace,
}

impl Limits {
    fn check(&mut self, began: Instant) -> Result<()> {
        self.grace.check()?;
        if began.elapsed() < self.timeout {
            return Ok(());
        }
        Err(Error::passing(format!("MySQL did not answer within {:?}", self.timeout)))
    }
}

pub(super) struct Socket {
    stream: Box<dyn Duplex>,
    pub limits: Limits,
}

impl Socket {
    pub fn connect(address: &Address, mut limits: Limits) -> Result<Self> {
        let stream = match &address.socket {
            Some(path) => connect_to_file(path),
            None => {
                // The system's own look-up of a name could not be given up.
                let driver = Driver::on_callers_thread().or_fail("starting the MySQL client")?;
                let began = Instant::now();
                let connect =
                    async { tokio::net::TcpStream::connect((&*address.host, address.port)).await?.into_std() };
                driver.wait(connect, || limits.check(began))?.and_then(tuned)
            }
        };
        Ok(Self { stream: stream.map_err(|error| Error::passing(error.to_string()).with_source(error))?, limits })
    }

    /// The handshake is made by the first read or write.
    pub fn encrypted(self, config: ClientConfig, host: &str) -> Result<Self> {
        let name = ServerName::try_from(if host.is_empty() { "localhost" } else { host }.to_owned());
        let tls =
            ClientConnection::new(Arc::new(config), name.or_fail("the URL's host")?).or_fail("cannot set up TLS")?;
        Ok(Self { stream: Box::new(StreamOwned::new(tls, self.stream)), limits: self.limits })
    }

    fn patiently<T>(&mut self, mut call: impl FnMut(&mut dyn Duplex) -> io::Result<T>) -> io::Result<T> {
        use io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
        let began = Instant::now();
        loop {
            self.limits.check(began)?;
            match call(self.stream.as_mut()) {
                Err(error) if matches!(error.kind(), WouldBlock | TimedOut | Interrupted) => {}
                outcome => return outcome,
            }
        }
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.patiently(|stream| stream.read(buffer))
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.patiently(|stream| stream.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.patiently(|stream| stream.flush())
    }
}

fn tuned(stream: std::net::TcpStream) -> io::Result<Box<dyn Duplex>> {
    stream.set_nonblocking(false)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(POLL_INTERVAL)?;
    stream.set_write_timeout(POLL_INTERVAL)?;
    // A firewall must not drop a connection that waits hours for a feed.
    SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(60)))?;
    Ok(Box::new(stream))
}

#[cfg(unix)]
fn connect_to_file(path: &std::path::Path) -> io::Result<Box<dyn Duplex>> {
    let stream = std::os::unix::net::UnixStream::connect(path)?;
    stream.set_read_timeout(POLL_INTERVAL)?;
    stream.set_write_timeout(POLL_INTERVAL)?;
    Ok(Box::new(stream))
}

#[cfg(not(unix))]
fn connect_to_file(_: &std::path::Path) -> io::Result<Box<dyn Duplex>> {
    Err(io::Error::other("this system has no socket files"))
}
