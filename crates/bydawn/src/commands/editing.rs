//! Completion, for editors and for shells.

use std::io::Write;

use bydawn_core::Result;
use clap::CommandFactory;

use crate::terminal::stdout;

fn print(bytes: &[u8]) -> Result<u8> {
    let mut out = stdout();
    out.write_all(bytes).and_then(|()| out.flush())?;
    Ok(0)
}

/// Print the JSON Schema of job files, for an editor
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  bydawn schema > job.schema.json")]
pub struct Schema;

impl Schema {
    pub fn execute(self) -> Result<u8> {
        print(format!("{:#}\n", bydawn_job::schema()).as_bytes())
    }
}

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  bydawn completions bash > ~/.local/share/bash-completion/completions/bydawn")]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn execute(self) -> Result<u8> {
        // The generator panics if its output is closed.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::Cli::command(), "bydawn", &mut script);
        print(&script)
    }
}
