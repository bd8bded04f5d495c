//! bydawn's web console, JSON API and metrics. Pages are rendered on the server, from the ledger.

mod scheduler;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use bydawn_core::{Error, Result};
use bydawn_job::Environment;

pub use scheduler::{Order, Scheduler, ServedJob};

#[derive(Clone)]
pub struct Options {
    /// Port 0 takes any free port.
    pub listen: SocketAddr,
    /// Who may log in. Without it there is no login, and only a loopback address is accepted.
    pub users: Option<PathBuf>,
    /// The names by which browsers reach the console, besides `localhost` and IP addresses.
    pub hosts: Vec<String>,
    /// `--state`, if it was given.
    pub state: Option<PathBuf>,
    pub environment: Environment,
}

/// Checks the options, binds, and serves on a thread of its own until the process ends. Gives the bound address.
pub fn start(_options: Options, _scheduler: Arc<dyn Scheduler>) -> Result<SocketAddr> {
    Err(Error::usage("the console is not built yet"))
}
