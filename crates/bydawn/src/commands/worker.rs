use std::num::NonZeroUsize;
use std::path::PathBuf;

use bydawn_core::Result;
use bydawn_service::GlobalOptions;

/// Put a folder's schedules on Temporal, and run the nights that it hands to this machine
#[derive(clap::Args)]
#[command(after_help = "\
It needs a build with the feature `temporal`, and a shared state. These variables name the server:
TEMPORAL_ADDRESS (localhost:7233), TEMPORAL_NAMESPACE (default), TEMPORAL_API_KEY and TEMPORAL_TLS.

Examples:
  bydawn worker jobs --state postgres://bydawn@db.example.com/bydawn --parts s3://example-sync/parts
  bydawn worker /etc/bydawn/jobs --env-file /etc/bydawn/secrets.env --at-once 8")]
pub struct WorkerCommand {
    /// The folder with the jobs, as DIR/*.toml or DIR/*/job.toml; the same on every worker of the queue
    dir: PathBuf,
    /// Temporal's task queue
    #[arg(long, value_name = "NAME", default_value = "bydawn", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    queue: String,
    /// How many runs this worker keeps going at once
    #[arg(long, value_name = "N", default_value = "4")]
    at_once: NonZeroUsize,
}

impl WorkerCommand {
    #[cfg(feature = "temporal")]
    pub fn execute(self, global: &GlobalOptions) -> Result<u8> {
        use bydawn_service::worker::{WorkerOptions, work};

        let options = WorkerOptions { folder: self.dir, queue: self.queue, at_once: self.at_once };
        let stop = bydawn_core::Stop::new(None, crate::signals::stop_signal()?);
        work(global, &options, stop)?;
        Ok(0)
    }

    #[cfg(not(feature = "temporal"))]
    pub fn execute(self, _: &GlobalOptions) -> Result<u8> {
        Err(bydawn_core::Error::usage("this bydawn was built without Temporal")
            .with_hint("Install it with `--features temporal`, or use `bydawn serve` on one machine"))
    }
}
