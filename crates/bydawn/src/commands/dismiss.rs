use std::io::Write;
use std::path::PathBuf;

use bydawn_core::{ErrorKind, Result};
use bydawn_engine::spell_key;
use bydawn_job::JobFile;
use bydawn_report::{counted, one_line};
use bydawn_service::GlobalOptions;
use bydawn_store::Access;

use crate::terminal::{stdout, user_name};

/// Close a key's errors, until the source sends something else that is wrong
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bydawn dismiss products.toml 100044 --reason 'a sample, never sold'
  bydawn dismiss products.toml 100044 --reopen")]
pub struct DismissCommand {
    /// The job file
    job: PathBuf,
    /// The item's key. Join a composite key's values with |
    #[arg(allow_hyphen_values = true)]
    key: String,
    /// Why, for the audit trail
    #[arg(long, value_name = "TEXT", required_unless_present = "reopen")]
    reason: Option<String>,
    /// Open the key's dismissed errors again
    #[arg(long, conflicts_with = "reason")]
    reopen: bool,
}

impl DismissCommand {
    pub fn execute(self, global: &GlobalOptions) -> Result<u8> {
        let (info, intake) = global.load(&self.job, JobFile::intake)?;
        let state = global.open_state(&info, Access::Annotate)?;
        let (destination, by) = (state.latest_run()?.map_or(0, |run| run.destination), user_name());
        let act = |key: &str| match &self.reason {
            Some(reason) => state.ledger.dismiss(destination, key, reason, &by),
            None => state.ledger.reopen(destination, key, &by),
        };
        let count = match act(&self.key) {
            Err(error) if error.kind() == ErrorKind::Usage => act(&spell_key(&intake, &self.key)).map_err(|_| error)?,
            outcome => outcome?,
        };
        let whose = if self.key.is_empty() { "without a key".into() } else { format!("of {}", one_line(&self.key)) };
        let (errors, mut out) = (counted(count, "error"), stdout());
        if self.reopen {
            writeln!(out, "Opened {errors} {whose} again.")?;
        } else {
            writeln!(out, "Dismissed {errors} {whose}. It is delivered once it is mended.")?;
        }
        out.flush()?;
        Ok(0)
    }
}
