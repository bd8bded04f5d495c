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
  bydawn user integration --operator >> users.txt")]
pub struct UserCommand {
    /// The name to log in with
    name: String,
    /// Also allow starting, stopping, previewing and approving
    #[arg(long)]
    operator: bool,
}

impl UserCommand {
    pub fn execute(self) -> Result<u8> {
        let role = if self.operator { Role::Operator } else { Role::Viewer };
        let mut out = stdout();
        writeln!(out, "{}", user_line(&self.name, role, &password()?)?)?;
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
