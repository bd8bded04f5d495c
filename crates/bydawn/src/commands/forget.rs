use std::io::Write;
use std::path::PathBuf;

use bydawn_core::Result;
use bydawn_engine::Forgotten;
use bydawn_job::JobFile;
use bydawn_ledger::State;
use bydawn_report::{counted, one_line};
use bydawn_service::GlobalOptions;
use bydawn_store::Access;

use crate::terminal::{confirm, stdout, user_name};

/// Erase an item from the state, and skip its key from now on. The target is not touched
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bydawn forget products.toml 100042 --yes
  bydawn forget products.toml 100042 --allow
  bydawn forget products.toml --list")]
pub struct ForgetCommand {
    /// The job file
    job: PathBuf,
    /// The item's key. Join a composite key's values with |
    #[arg(required_unless_present = "list", allow_negative_numbers = true)]
    key: Option<String>,
    /// Erase without asking
    #[arg(long, short)]
    yes: bool,
    /// Deliver the key again whenever the source next sends it
    #[arg(long)]
    allow: bool,
    /// List the keys that are forgotten
    #[arg(long, conflicts_with_all = ["key", "yes", "allow"])]
    list: bool,
}

impl ForgetCommand {
    pub fn execute(self, global: &GlobalOptions) -> Result<u8> {
        let Some(typed) = &self.key else { return list(&global.open_ledger(&self.job)?.1).map(|()| 0) };
        let (info, intake) = global.load(&self.job, JobFile::intake)?;
        if self.allow {
            let key = bydawn_engine::allow(&intake, &global.open_state(&info, Access::Annotate)?, typed, &user_name())?;
            let mut out = stdout();
            writeln!(out, "{} is delivered again when the source next sends it.", one_line(&key))?;
            out.flush()?;
            return Ok(0);
        }
        let state = global.lock_state(&info)?;
        let (key, is_known) = bydawn_engine::resolve_key(&intake, &state, typed)?;
        if !is_known {
            log::warn!("nothing is known of {} at this target; check its spelling, and --state", one_line(&key));
        }
        let question = format!("Erase {} from the state of {}? This cannot be undone.", one_line(&key), info.name);
        if !self.yes && !confirm(&question)? {
            return Ok(3);
        }
        let forgotten = bydawn_engine::forget(&intake, &state, &key, &user_name())?;
        print(&one_line(&key), &forgotten)?;
        Ok(if forgotten.unsearched_parts > 0 { 3 } else { 0 })
    }
}

fn list(state: &State) -> Result<()> {
    let (mut out, mut keys) = (stdout(), Vec::new());
    state.ledger.forgotten_keys(|key| keys.push(one_line(&key.to_string())))?;
    keys.iter().try_for_each(|key| writeln!(out, "{key}"))?;
    if keys.is_empty() {
        log::info!("no key is forgotten");
    }
    Ok(out.flush()?)
}

fn print(key: &str, forgotten: &Forgotten) -> Result<()> {
    let Forgotten { ledger, rewritten_parts, dropped_parts, unsearched_parts } = *forgotten;
    let mut out = stdout();
    writeln!(out, "Forgot {key}. Runs skip it until you allow it again, and the target is as it was.")?;
    let lines = [
        (ledger.changes, "Erased ", "delivered change", ""),
        (ledger.entries, "Erased ", "record", " that had waited in the queue"),
        (ledger.corrections, "Erased ", "correction", ""),
        (rewritten_parts, "Rewrote ", "retained part", " without it"),
        (dropped_parts, "Dropped ", "retained part", " that the job cannot read"),
        (ledger.messages, "Dropped ", "unsent message", " that quoted it"),
        (
            unsearched_parts,
            "It may still be in ",
            "retained part",
            " that the job cannot read, and in which changes wait",
        ),
    ];
    for (count, before, noun, after) in lines.into_iter().filter(|line| line.0 > 0) {
        writeln!(out, "  {before}{}{after}.", counted(count, noun))?;
    }
    if unsearched_parts > 0 {
        writeln!(out, "  Mend the job or the feed, complete a run, and forget it once more.")?;
    }
    Ok(out.flush()?)
}
