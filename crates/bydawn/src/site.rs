//! The options that every command takes: where jobs find their secrets and keep their state.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use bydawn_core::{Context, OrFail, Result};
use bydawn_engine::State;
use bydawn_job::{Environment, Heading, JobFile};
use bydawn_store::{Access, Home, without_password};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::logging::LogFormat;

const STATE: &str = "BYDAWN_STATE";
const PARTS: &str = "BYDAWN_PARTS";

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Options for every command")]
pub struct Site {
    /// A folder for the ledger and retained parts, or postgres://user@host/database for a ledger that machines share
    /// [default: $BYDAWN_STATE, or .bydawn beside the job file]
    #[arg(long, global = true, value_name = "DIR|URL")]
    pub state: Option<PathBuf>,
    /// With a shared ledger, s3://bucket/prefix or a shared folder for the retained parts
    /// [default: $BYDAWN_PARTS, or where the job's last run kept them]
    #[arg(long, global = true, value_name = "DIR|URL")]
    pub parts: Option<String>,
    /// A file of NAME=value lines, for each ${NAME} that the environment lacks
    #[arg(long, global = true, value_name = "FILE")]
    pub env_file: Option<PathBuf>,
    /// The form of the log on standard error
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
    #[arg(skip)]
    home: Arc<OnceLock<Home>>,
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

    pub fn home(&self) -> Result<&Home> {
        if let Some(home) = self.home.get() {
            return Ok(home);
        }
        let variables = self.environment()?.variables();
        let state = self.state.as_deref().or(variables.get(STATE).map(Path::new));
        // The variable is for the shared state, and does not keep --state from naming a folder.
        let usual_parts = variables.get(PARTS).filter(|_| state.is_some_and(is_url));
        let home =
            Home::new(state.map(Path::as_os_str), self.parts.as_ref().or(usual_parts).map(|it| &**it), &variables)?;
        Ok(self.home.get_or_init(|| home))
    }

    pub fn open_state(&self, job: &Heading, access: Access) -> Result<State> {
        self.home()?.open(&job.folder, &job.name, access)
    }

    pub fn read_state(&self, job: &Heading) -> Result<State> {
        self.open_state(job, Access::Read)
    }

    pub fn lock_state(&self, job: &Heading) -> Result<State> {
        self.open_state(job, Access::Write)
    }

    /// Gives these options to another process of ours. The state goes as a variable, where others cannot read it.
    pub fn pass_on(&self, command: &mut std::process::Command) {
        command.args(["--log-format", if self.log_format == LogFormat::Json { "json" } else { "text" }]);
        command.args(self.env_file.iter().flat_map(|file| [Path::new("--env-file"), file]));
        command.envs(self.state.iter().map(|state| (STATE, state))).envs(self.parts.iter().map(|parts| (PARTS, parts)));
    }

    /// A command as the user would type it next. `JOB` stands for the job file.
    pub fn command_line(&self, command: &str, job: &Heading) -> String {
        let word = |path: &Path| match path.to_string_lossy() {
            plain if plain.chars().all(|it| it.is_alphanumeric() || r"/\._-:@".contains(it)) => plain.into_owned(),
            other => format!("'{}'", other.replace('\'', r"'\''")),
        };
        let state = self.state.as_deref().map(without_password);
        let options = [("--state", &state), ("--env-file", &self.env_file)];
        let options = options.into_iter().filter_map(|(name, path)| Some(format!(" {name} {}", word(path.as_ref()?))));
        format!("bydawn {}{}", command.replacen("JOB", &word(&job.path), 1), options.collect::<String>())
    }
}

fn is_url(state: &Path) -> bool {
    state.to_string_lossy().contains("://")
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
