//! Completion, for editors and for shells.

use std::io::Write;

use bydawn_core::Result;

use crate::terminal::stdout;

fn print(bytes: &[u8]) -> Result<u8> {
    let mut out = stdout();
    out.write_all(bytes).and_then(|()| out.flush())?;
    Ok(0)
}

/// Print the JSON Schema of job files, for an editor
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  bydawn schema > job.schema.json")]
pub struct SchemaCommand;

impl SchemaCommand {
    pub fn execute(self) -> Result<u8> {
        print(format!("{:#}\n", bydawn_job::schema()).as_bytes())
    }
}

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  bydawn completions bash > ~/.local/share/bash-completion/completions/bydawn")]
pub struct CompletionsCommand {
    /// The shell
    shell: clap_complete::Shell,
}

impl CompletionsCommand {
    pub fn execute(self, mut cli: clap::Command) -> Result<u8> {
        // The generator panics if its output is closed.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut cli, "bydawn", &mut script);
        print(&script)
    }
}
