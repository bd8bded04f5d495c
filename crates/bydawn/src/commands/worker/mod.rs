#[cfg(feature = "temporal")]
mod connection;
#[cfg(feature = "temporal")]
mod schedules;
#[cfg(feature = "temporal")]
mod shift;
#[cfg(feature = "temporal")]
mod temporal;
#[cfg(feature = "temporal")]
mod workflow;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use bydawn_core::Result;

use crate::site::Site;

/// Put a folder's schedules on Temporal, and run the nights that it hands to this machine
#[derive(clap::Args)]
#[command(after_help = "\
It needs a build with the feature `temporal`, and a shared state. These variables name the server:
TEMPORAL_ADDRESS (localhost:7233), TEMPORAL_NAMESPACE (default), TEMPORAL_API_KEY and TEMPORAL_TLS.

Examples:
  bydawn worker jobs --state postgres://bydawn@db.example.com/bydawn --parts s3://example-sync/parts
  bydawn worker /etc/bydawn/jobs --env-file /etc/bydawn/secrets.env --at-once 8")]
pub struct Worker {
    /// The folder with the jobs, as DIR/*.toml or DIR/*/job.toml; the same on every worker of the queue
    dir: PathBuf,
    /// Temporal's task queue
    #[arg(long, value_name = "NAME", default_value = "bydawn", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    queue: String,
    /// How many runs this worker keeps going at once
    #[arg(long, value_name = "N", default_value = "4")]
    at_once: NonZeroUsize,
}

impl Worker {
    #[cfg(feature = "temporal")]
    pub fn execute(self, site: &Site) -> Result<u8> {
        temporal::work(&self, site).map(|()| 0)
    }

    #[cfg(not(feature = "temporal"))]
    pub fn execute(self, _: &Site) -> Result<u8> {
        Err(bydawn_core::Error::usage("this bydawn was built without Temporal")
            .with_hint("Install it with `--features temporal`, or use `bydawn serve` on one machine"))
    }
}
