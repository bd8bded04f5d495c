//! The options that every command takes: where jobs find their secrets and keep their state.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bydawn_core::{Context, OrFail, Result};
use bydawn_engine::State;
use bydawn_job::{Environment, Heading, JobFile};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::logging::LogFormat;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Options for every command")]
pub struct Site {
    /// The folder for the ledger and retained parts [default: .bydawn beside the job file]
    #[arg(long, global = true, value_name = "DIR")]
    pub state: Option<PathBuf>,
    /// A file of NAME=value lines, for each ${NAME} that the environment lacks
    #[arg(long, global = true, value_name = "FILE")]
    pub env_file: Option<PathBuf>,
    /// The form of the log on standard error
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
}

impl Site {
    pub fn environment(&self) -> Result<Environment> {
        self.env_file.as_deref().map_or_else(|| Ok(Environment::default()), Environment::with_file)
    }

    pub fn load<T>(&self, job: &Path, choose: impl FnOnce(&mut JobFile) -> Option<T>) -> Result<(Heading, T)> {
        JobFile::load(job, &self.environment()?, choose)
    }

    /// For commands that only read the ledger, and so need no secrets.
    pub fn open_ledger(&self, job: &Path) -> Result<(Heading, State)> {
        let (heading, ()) = self.load(job, |_| Some(()))?;
        let state = self.read_state(&heading)?;
        Ok((heading, state))
    }

    pub fn read_state(&self, job: &Heading) -> Result<State> {
        State::read(&job.state_root(self.state.as_deref()), &job.name)
    }

    pub fn lock_state(&self, job: &Heading) -> Result<State> {
        State::lock(&job.state_root(self.state.as_deref()), &job.name)
    }

    /// A command as the user would type it next. `JOB` stands for the job file.
    pub fn command_line(&self, command: &str, job: &Heading) -> String {
        let word = |path: &Path| match path.to_string_lossy() {
            plain if plain.chars().all(|it| it.is_alphanumeric() || r"/\._-:".contains(it)) => plain.into_owned(),
            other => format!("'{}'", other.replace('\'', r"'\''")),
        };
        let options = [("--state", &self.state), ("--env-file", &self.env_file)];
        let options = options.into_iter().filter_map(|(name, path)| Some(format!(" {name} {}", word(path.as_ref()?))));
        format!("bydawn {}{}", command.replacen("JOB", &word(&job.path), 1), options.collect::<String>())
    }
}

/// A flag that SIGINT and SIGTERM set. A second signal ends the process at once, which is as safe as any kill.
pub fn stop_signal() -> Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 4, flag.clone())
            .and_then(|_| signal_hook::flag::register(signal, flag.clone()))
            .or_fail("listening for signals")?;
    }
    Ok(flag)
}

/// For a command that calls the source or the target outside a run. A signal ends it as it would any program.
pub fn context(job: &Heading) -> Context {
    Context::new(job.today())
}
