use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use bydawn_core::{Result, Stop};
use bydawn_service::{GlobalOptions, ServeOptions, serve};

use crate::signals::stop_signal;

/// Run a folder's jobs on their schedules, and serve the console, /health and /metrics
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bydawn serve jobs
  bydawn serve /etc/bydawn/jobs --state /var/lib/bydawn --env-file /etc/bydawn/secrets.env")]
pub struct ServeCommand {
    /// The folder with the jobs, as DIR/*.toml or DIR/*/job.toml
    dir: PathBuf,
    /// Where the console listens. Beyond this machine, it needs --users
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8080", value_parser = address)]
    listen: SocketAddr,
    /// The file of those who may log in [default: whoever has $BYDAWN_TOKEN, or else the printed link]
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

impl ServeCommand {
    pub fn execute(self, global: &GlobalOptions) -> Result<u8> {
        let at_once = (!self.no_schedule).then_some(self.at_once);
        let options =
            ServeOptions { folder: self.dir, listen: self.listen, users: self.users, hosts: self.hosts, at_once };
        serve(global, options, Stop::new(None, stop_signal()?))?;
        Ok(0)
    }
}
