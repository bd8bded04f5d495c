use std::io::{Write, stdout};
use std::path::PathBuf;

use bydawn_core::{Error, Result};
use bydawn_report::counted;
use bydawn_service::GlobalOptions;
use bydawn_store::{Access, StateStore, without_password};

/// Move a job's state between a folder and PostgreSQL, with its history, errors and retained parts
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bydawn move products.toml --to postgres://bydawn@db.example.com/bydawn --to-parts s3://example-sync/parts
  bydawn move products.toml --state postgres://bydawn@db.example.com/bydawn --to .bydawn")]
pub struct MoveCommand {
    /// The job file
    job: PathBuf,
    /// Where the state is to be, written as for --state, which says where it is now
    #[arg(long, value_name = "DIR|URL")]
    to: PathBuf,
    /// With a shared ledger, where the retained parts are to be
    #[arg(long, value_name = "DIR|URL")]
    to_parts: Option<String>,
    /// Go on though some retained parts are lost
    #[arg(long)]
    accept_missing: bool,
}

impl MoveCommand {
    pub fn execute(self, global: &GlobalOptions) -> Result<u8> {
        let (job, ()) = global.load(&self.job, |_| Some(()))?;
        let from = global.store()?;
        let variables = global.environment()?.variables();
        let to = StateStore::new(Some(self.to.as_os_str()), self.to_parts.as_deref(), &variables)?;
        let old = from.name(&job.folder);
        let new = to.name(&job.folder);
        if old == new {
            return Err(
                Error::usage(format!("the state is in {old} already")).with_hint("Say where it is now with --state")
            );
        }
        if to.is_shared() && self.to_parts.is_none() {
            return Err(Error::usage("a shared state needs --to-parts: s3://bucket/prefix, or a shared folder"));
        }
        let lock = |store: &StateStore| store.open_even_if_moved(&job.folder, &job.name, Access::Write);
        let shown = without_password(&self.to);
        let name = &job.name;
        let shown = shown.display();
        let Some(moved) = lock(from)?.move_to(&lock(&to)?, &new, self.accept_missing)? else {
            drop(writeln!(stdout(), "The state of {name} has been moved to {shown} already."));
            return Ok(0);
        };
        if moved.missing_parts > 0 {
            log::warn!("{} could not be found", counted(moved.missing_parts, "retained part"));
        }
        let rows = counted(moved.rows, "row");
        let parts = counted(moved.parts, "retained part");
        drop(writeln!(
            stdout(),
            "Moved the state of {name}: {rows} of the ledger and {parts}, all read back.\n\
             From now on, use --state {shown}\n\
             The copy in {old} refuses every command. Delete it once nothing starts the job with it."
        ));
        Ok(0)
    }
}
