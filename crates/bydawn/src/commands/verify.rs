use std::io::Write;
use std::path::PathBuf;

use bydawn_core::settings::redact;
use bydawn_core::{Error, OrFail, Result};
use bydawn_engine::{Drift, Options, Task};
use bydawn_job::JobFile;
use bydawn_report::{counted, grouped, one_line};
use bydawn_service::GlobalOptions;
use serde_json::json;

use super::run::perform;
use crate::signals::stop_signal;
use crate::terminal::{quoted, stdout};

/// Compare the target with what was delivered, and name the rows that drifted
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  bydawn verify products.toml\n  bydawn verify products.toml --repair")]
pub struct VerifyCommand {
    /// The job file
    job: PathBuf,
    /// Send the delivered values of those rows again
    #[arg(long)]
    repair: bool,
    /// Print one JSON object, with each row that drifted
    #[arg(long, conflicts_with = "repair")]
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
        let mut out = stdout();
        let mut drifted = 0;
        if self.json {
            // Written piece by piece, since every row may have drifted.
            write!(out, r#"{{"drift":["#)?;
        }
        let compared = bydawn_engine::verify(&job, &state, &info.context(), |drift| {
            drifted += 1;
            if !self.json {
                return Ok(writeln!(out, "{}", in_words(&drift))?);
            }
            write!(out, "{}", if drifted > 1 { "," } else { "" })?;
            serde_json::to_writer(&mut out, &drift).or_fail("printing")
        });
        if self.json {
            let rows = json!(compared.as_ref().ok());
            let error = json!(compared.as_ref().err().map(Error::message).map(redact));
            writeln!(out, r#"],"drifted":{drifted},"compared":{rows},"error":{error}}}"#)?;
        }
        out.flush()?;
        let compared = compared?;
        log::info!("{} of {} drifted", grouped(drifted), counted(compared, "delivered row"));
        if drifted == 0 {
            return Ok(0);
        }
        if !self.repair {
            log::info!("to mend them: {}", global.command_line("verify JOB --repair", &info));
            return Ok(3);
        }
        let night = latest.night;
        let options = Options { night, signal: stop_signal()?, ..Options::default() };
        let summary = perform(global, &info, &job, &state, Task::Repair, &options, false)?;
        Ok(if summary.exit_code() == 0 && !summary.errors.is_empty() { 3 } else { summary.exit_code() })
    }
}

fn in_words(drift: &Drift) -> String {
    let fields = drift
        .fields
        .iter()
        .map(|it| format!("{} is {}, not {}", it.field, quoted(it.old.as_deref()), quoted(it.new.as_deref())));
    let what = if drift.missing { "the row is gone".to_owned() } else { fields.collect::<Vec<_>>().join("; ") };
    one_line(&format!("{} {}: {what}", drift.to, drift.key))
}
