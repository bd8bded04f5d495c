//! bydawn's web console, JSON API and metrics. Pages are rendered on the server, from the ledger.
//!
//! `routes` is the axum router. It hands each request, as a `RequestContext` that says who sent it, to a blocking function
//! of `pages`, `api`, `downloads`, `metrics` or `actions`.

mod access;
mod actions;
mod api;
mod console;
mod context;
mod downloads;
mod http;
mod job;
mod job_state;
mod messages;
mod metrics;
mod nights;
mod pages;
mod planner;
mod queue;
mod routes;
mod scheduler;
mod sessions;
mod state_cache;
mod text_diff;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use bydawn_core::{Error, Result};

use crate::console::Console;

pub use access::{Login, Role, new_token, user_line};
pub use console::Options;
pub use pages::run_report;
pub use scheduler::{Refusal, Scheduler, ServedJob, StartRequest};

/// Checks the options, binds, and serves on a thread of its own until the process ends. Returns the bound address.
pub fn start(options: Options, scheduler: Arc<dyn Scheduler>) -> Result<SocketAddr> {
    let listen = options.listen;
    if matches!(options.login, Login::Token(_)) && !listen.ip().is_loopback() {
        return Err(Error::usage(format!("the console does not listen on {listen} without a login by name"))
            .with_hint("Add a user with `bydawn user NAME >> users.txt`, and name that file with --users"));
    }
    let authenticator = access::Authenticator::new(options.login.clone())?;
    let listener = TcpListener::bind(listen).map_err(|error| {
        Error::usage(format!("cannot listen on {listen}: {error}")).with_hint("Choose another address with --listen")
    })?;
    let address = listener.local_addr()?;
    let console = Arc::new(Console::new(options, scheduler, authenticator));
    Console::keep_states_current(console.clone())?;
    http::serve(listener, routes::router(console))?;
    Ok(address)
}
