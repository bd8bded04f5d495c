use std::path::PathBuf;

use bydawn_core::Result;
use bydawn_engine::Export;
use bydawn_job::JobFile;
use bydawn_service::GlobalOptions;
use bydawn_tables::TableFormat;

use super::table_args::TableArgs;

/// Print every row as it was last delivered, without reaching the target
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bydawn export products.toml > products.csv
  bydawn export products.toml --write products --format xlsx > products.xlsx")]
pub struct ExportCommand {
    /// The job file
    job: PathBuf,
    /// Only the rows of the write with this `to`
    #[arg(long, value_name = "TO")]
    write: Option<String>,
    /// csv, jsonl or xlsx
    #[arg(long, default_value = "csv")]
    format: TableFormat,
    #[command(flatten)]
    table: TableArgs,
}

impl ExportCommand {
    pub fn execute(self, global: &GlobalOptions) -> Result<u8> {
        let (info, intake) = global.load(&self.job, JobFile::intake)?;
        let state = global.read_state(&info)?;
        let export = Export::new(&intake, &state, self.write.as_deref())?;
        if state.is_live() {
            log::warn!("a run is live, so the export may have only some of its changes");
        }
        let mut table = self.table.start(self.format, export.columns())?;
        export.rows(|values| table.row(values.iter().copied()))?;
        table.finish().map(|_| 0)
    }
}
