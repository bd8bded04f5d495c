use std::io::Write;
use std::path::PathBuf;

use bydawn_core::settings::redact;
use bydawn_core::{Error, OrFail, Result};
use bydawn_engine::{Drift, Options, Task};
use bydawn_job::JobFile;
use bydawn_ledger::State;
use bydawn_report::{counted, grouped, one_line};
use bydawn_service::GlobalOptions;
use serde_json::json;

use super::run::{Printing, perform};
use crate::signals::stop_signal;
use crate::terminal::{confirm, quoted, stdout};

/// Compare the target with what was delivered, and name the rows that drifted
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bydawn verify products.toml\n  bydawn verify products.toml --repair\n  bydawn verify products.toml --key 100042"
)]
pub struct VerifyCommand {
    /// The job file
    job: PathBuf,
    /// Only this item; may be repeated. Join a composite key's values with |
    #[arg(long = "key", value_name = "KEY", allow_hyphen_values = true)]
    keys: Vec<String>,
    /// Send the delivered values of those rows again
    #[arg(long)]
    repair: bool,
    /// Take the target's values as right, for each row until its record changes
    #[arg(long, conflicts_with = "repair")]
    accept: bool,
    /// Repair without asking, even if most rows have drifted
    #[arg(long, short, requires = "repair")]
    yes: bool,
    /// Print one JSON object, with each row that drifted
    #[arg(long, conflicts_with_all = ["repair", "accept"])]
    json: bool,
}

impl VerifyCommand {
    pub fn execute(self, global: &GlobalOptions) -> Result<u8> {
        let (info, job) = global.load(&self.job, JobFile::job)?;
        // A live run's writes would look like drift.
        let state = global.lock_state(&info)?;
        let Some(latest) = bydawn_engine::latest_run(&job, &state, &info.context())? else {
            return Err(Error::usage("no run has gone to this target, so there is nothing to compare it with")
                .with_hint("Check --state and the target's address"));
        };
        let keys = self.delivered_keys(global, &state)?;
        let mut out = stdout();
        let mut drifted = 0;
        let mut ambiguous = 0;
        if self.json {
            // Written piece by piece, since every row may have drifted.
            write!(out, r#"{{"drift":["#)?;
        }
        let verified = bydawn_engine::verify(&job, &state, &keys, &info.context(), |drift| {
            drifted += 1;
            ambiguous += u64::from(drift.several);
            if !self.json {
                return Ok(writeln!(out, "{}", in_words(&drift))?);
            }
            write!(out, "{}", if drifted > 1 { "," } else { "" })?;
            serde_json::to_writer(&mut out, &drift).or_fail("printing")
        });
        if self.json {
            let rows = json!(verified.as_ref().ok().map(|it| it.compared));
            let error = json!(verified.as_ref().err().map(Error::message).map(redact));
            writeln!(out, r#"],"drifted":{drifted},"compared":{rows},"error":{error}}}"#)?;
        }
        out.flush()?;
        let verified = verified?;
        log::info!("{} of {} drifted", grouped(drifted), counted(verified.compared, "delivered row"));
        if drifted == 0 {
            return Ok(0);
        }
        if !self.repair && !self.accept {
            if keys.is_empty() {
                log::info!("to mend them: {}", global.command_line("verify JOB --repair", &info));
                log::info!("to keep them as they are: {}", global.command_line("verify JOB --accept", &info));
            } else {
                log::info!("add --repair to mend them, or --accept to keep them as they are");
            }
            return Ok(3);
        }
        if self.repair && verified.mostly_drifted && !self.yes {
            log::warn!(
                "so much has drifted that it may be the state that is out of date, as after its restore; a repair would \
                 then put older values into the target"
            );
            if !confirm(&format!("Overwrite {}?", counted(drifted, "row")))? {
                return Ok(3);
            }
        }
        let task = if self.accept { Task::Accept } else { Task::Repair };
        let night = latest.night;
        let options = Options { night, keys, signal: stop_signal()?, ..Options::default() };
        let summary = perform(global, &info, &job, &state, task, &options, Printing::Text)?;
        let some_remain = ambiguous > 0 || !summary.errors.is_empty();
        Ok(if summary.exit_code() == 0 && some_remain { 3 } else { summary.exit_code() })
    }

    /// The chosen keys as the target has them. One that was never delivered is refused, so that it cannot pass for sound.
    fn delivered_keys(&self, global: &GlobalOptions, state: &State) -> Result<Vec<String>> {
        if self.keys.is_empty() {
            return Ok(Vec::new());
        }
        let (_, intake) = global.load(&self.job, JobFile::intake)?;
        let delivered = |typed: &String| {
            bydawn_engine::delivered_key(&intake, state, typed)?.ok_or_else(|| {
                Error::usage(format!("nothing has been delivered for the key {typed:?}"))
                    .with_hint("`bydawn explain` tells what is known of it")
            })
        };
        self.keys.iter().map(delivered).collect()
    }
}

fn in_words(drift: &Drift) -> String {
    let fields = drift
        .fields
        .iter()
        .map(|it| format!("{} is {}, not {}", it.field, quoted(it.old.as_deref()), quoted(it.new.as_deref())));
    let what = match drift {
        Drift { missing: true, .. } => "the row is gone".to_owned(),
        Drift { several: true, .. } => "several rows have this key".to_owned(),
        _ => fields.collect::<Vec<_>>().join("; "),
    };
    let protected = if drift.protected { " (`skip_if` holds, so a repair leaves it)" } else { "" };
    one_line(&format!("{} {}: {what}{protected}", drift.to, drift.key))
}
