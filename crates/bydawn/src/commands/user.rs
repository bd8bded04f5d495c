use std::io::{self, IsTerminal, Write};

use bydawn_console::{Role, user_line};
use bydawn_core::{Error, Result};

use crate::terminal::stdout;

/// Print a line for the console's users file, with the password hashed
#[derive(clap::Args)]
#[command(after_help = "\
The password is asked for on the terminal, or read from standard input.

Examples:
  bydawn user catalogue >> users.txt
  bydawn user pricing --editor --job prices --job products >> users.txt
  bydawn user integration --operator >> users.txt")]
pub struct UserCommand {
    /// The name to log in with
    name: String,
    /// Also allow correcting values and dismissing errors
    #[arg(long, conflicts_with = "operator")]
    editor: bool,
    /// Allow everything: also starting, stopping, previewing, approving and undoing
    #[arg(long)]
    operator: bool,
    /// Show only the job of this name; may be repeated [default: every job]
    #[arg(long = "job", value_name = "NAME")]
    jobs: Vec<String>,
}

impl UserCommand {
    pub fn execute(self) -> Result<u8> {
        let role = match (self.operator, self.editor) {
            (true, _) => Role::Operator,
            (_, true) => Role::Editor,
            _ => Role::Viewer,
        };
        let mut out = stdout();
        writeln!(out, "{}", user_line(&self.name, role, &self.jobs, &password()?)?)?;
        out.flush()?;
        Ok(0)
    }
}

fn password() -> Result<String> {
    if !io::stdin().is_terminal() {
        let line = io::stdin().lines().next().transpose()?.unwrap_or_default();
        return Ok(line.trim_start_matches('\u{feff}').to_owned());
    }
    let password = rpassword::prompt_password("Password: ")?;
    if password != rpassword::prompt_password("Once more: ")? {
        return Err(Error::usage("the two passwords differ"));
    }
    Ok(password)
}
