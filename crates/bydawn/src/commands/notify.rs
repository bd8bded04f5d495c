use std::io::Write;
use std::path::PathBuf;

use bydawn_core::{Error, Result, Stop};
use bydawn_job::JobFile;
use bydawn_report::one_line;
use bydawn_service::GlobalOptions;

use crate::terminal::stdout;

/// Send a test message, or the messages that could not be sent
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  bydawn notify products.toml --test\n  bydawn notify products.toml")]
pub struct NotifyCommand {
    /// The job file
    job: PathBuf,
    /// Send a test message on each of the job's channels
    #[arg(long)]
    test: bool,
}

impl NotifyCommand {
    pub fn execute(self, global: &GlobalOptions) -> Result<u8> {
        let (info, notifier) = global.load(&self.job, JobFile::notifier)?;
        if !notifier.has_channels() {
            return Err(Error::usage("the job has nowhere to send messages").with_hint("Add a [[notify]] section"));
        }
        let state = global.read_state(&info)?;
        let mut out = stdout();
        let outcomes = match self.test {
            true => notifier.test(&state, info.today()),
            false => notifier.send_waiting(&state, &Stop::default()),
        };
        for (channel, outcome) in &outcomes {
            match outcome {
                Ok(()) => writeln!(out, "{channel}: sent")?,
                Err(error) => writeln!(out, "{channel}: not sent: {}", one_line(error.message()))?,
            }
        }
        let waiting = state.ledger.unsent_messages()?;
        for message in &waiting {
            writeln!(out, "Waiting for {} since {:.0}: {}", message.channel, message.queued, message.title)?;
        }
        if outcomes.is_empty() && waiting.is_empty() {
            writeln!(out, "No message is waiting. To send a test message, add --test.")?;
        }
        out.flush()?;
        Ok(outcomes.iter().any(|(_, outcome)| outcome.is_err()).into())
    }
}
