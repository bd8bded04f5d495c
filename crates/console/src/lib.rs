//! bydawn's web console, JSON API and metrics. Pages are rendered on the server, from the ledger.
//!
//! A request goes from `http` through `routes`, which asks `access` who sent it, to `pages`, `api`, `metrics` or
//! `actions`.

mod access;
mod actions;
mod api;
mod http;
mod job;
mod metrics;
mod pages;
mod planner;
mod queue;
mod routes;
mod scheduler;

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use bydawn_core::{Error, Result};
use bydawn_job::Environment;
use bydawn_store::StateStore;

pub use access::{Role, user_line};
pub use pages::run_report;
pub use scheduler::{Scheduler, ServedJob, StartRequest};

#[derive(Clone)]
pub struct Options {
    /// Port 0 takes any free port.
    pub listen: SocketAddr,
    /// Who may log in. Without it there is no login, and only a loopback address is accepted.
    pub users: Option<PathBuf>,
    /// The names by which browsers reach the console, besides `localhost` and IP addresses.
    pub hosts: Vec<String>,
    pub state: StateStore,
    pub environment: Environment,
}

struct Console {
    options: Options,
    scheduler: Arc<dyn Scheduler>,
    gate: access::Gate,
    planner: planner::Planner,
    /// Held while a story is read from a whole feed, so that memory stays bounded.
    explaining: Mutex<()>,
}

/// Checks the options, binds, and serves on a thread of its own until the process ends. Gives the bound address.
pub fn start(options: Options, scheduler: Arc<dyn Scheduler>) -> Result<SocketAddr> {
    let listen = options.listen;
    if options.users.is_none() && !listen.ip().is_loopback() {
        return Err(Error::usage(format!("the console does not listen on {listen} without a login"))
            .with_hint("Add a user with `bydawn user NAME >> users.txt`, and name that file with --users"));
    }
    let gate = access::Gate::new(options.users.clone())?;
    let listener = TcpListener::bind(listen).map_err(|error| {
        Error::usage(format!("cannot listen on {listen}: {error}")).with_hint("Choose another address with --listen")
    })?;
    let address = listener.local_addr()?;
    let console = Console { options, scheduler, gate, planner: Default::default(), explaining: Mutex::default() };
    http::serve(listener, Arc::new(move |request| routes::answer(&console, request)))?;
    Ok(address)
}
