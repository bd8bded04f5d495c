pub(super) mod child;
pub(super) mod folder;
pub(super) mod post;
mod service;

use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bydawn_core::{Result, Stop};

use crate::site::{Site, stop_signal};
use folder::Folder;
use service::Service;
pub(super) use service::history;

const TICK: Duration = Duration::from_millis(500);

/// Run a folder's jobs on their schedules, and serve the console, /health and /metrics
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bydawn serve jobs
  bydawn serve /etc/bydawn/jobs --state /var/lib/bydawn --env-file /etc/bydawn/secrets.env")]
pub struct Serve {
    /// The folder with the jobs, as DIR/*.toml or DIR/*/job.toml
    dir: PathBuf,
    /// Where the console listens. Beyond this machine, it needs --users
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8080", value_parser = address)]
    listen: SocketAddr,
    /// The file of those who may log in
    #[arg(long, value_name = "FILE")]
    users: Option<PathBuf>,
    /// A name by which browsers reach the console, besides localhost and IP addresses; may be repeated
    #[arg(long = "host", value_name = "NAME")]
    hosts: Vec<String>,
    /// How many runs the schedule keeps going at once
    #[arg(long, value_name = "N", default_value = "4")]
    at_once: NonZeroUsize,
    /// Leave the starts to workers or another scheduler, and only tell of those that are missed
    #[arg(long, conflicts_with = "at_once")]
    no_schedule: bool,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.to_socket_addrs().ok().and_then(|mut all| all.next()).ok_or("expected HOST:PORT, such as 127.0.0.1:8080")
}

impl Serve {
    pub fn execute(self, site: &Site) -> Result<u8> {
        let folder = Folder::open(&self.dir, self.users.as_deref())?;
        let stop = Stop::new(None, stop_signal()?);
        let options = bydawn_console::Options {
            listen: self.listen,
            users: self.users.clone(),
            hosts: self.hosts,
            state: site.home()?.clone(),
            environment: site.environment()?,
        };
        let at_once = (!self.no_schedule).then_some(self.at_once.get());
        let service = Arc::new(Service::new(site.clone(), folder, at_once, stop.clone())?);
        let address = bydawn_console::start(options, service.clone())?;
        log::info!("serving {} at http://{address}", self.dir.display());
        while stop.check().is_ok() {
            service.tick();
            drop(stop.sleep(TICK));
        }
        service.shut_down();
        Ok(0)
    }
}
