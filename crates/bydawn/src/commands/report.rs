use std::io::Write;
use std::path::PathBuf;

use bydawn_core::{Error, Result};
use bydawn_service::GlobalOptions;

use crate::terminal::stdout;

/// Write a run's page as one HTML file, which needs no server
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bydawn report products.toml > last-night.html
  bydawn report products.toml --run 12 --output run-12.html")]
pub struct ReportCommand {
    /// The job file
    job: PathBuf,
    /// The run [default: the latest]
    #[arg(long)]
    run: Option<u64>,
    /// The file to write [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl ReportCommand {
    pub fn execute(self, global: &GlobalOptions) -> Result<u8> {
        let (info, state) = global.open_ledger(&self.job)?;
        let page = bydawn_console::run_report(&info, &state, self.run)?;
        match &self.output {
            Some(path) => std::fs::write(path, page)
                .map_err(|error| Error::usage(format!("cannot write {}: {error}", path.display())))?,
            None => {
                let mut out = stdout();
                writeln!(out, "{page}").and_then(|()| out.flush())?;
            }
        }
        Ok(0)
    }
}
