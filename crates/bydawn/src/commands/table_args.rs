//! How `export` and `changes` print a table.

use std::io::{BufWriter, IsTerminal};

use bydawn_core::{Column, Error, Result};
use bydawn_tables::{FormulaSigns, TableFormat, TableOptions, TableWriter};

use crate::terminal::{Output, stdout};

#[derive(clap::Args)]
pub struct TableArgs {
    /// Print a text that starts with =, +, - or @ as it is, though a spreadsheet would take it for a formula
    #[arg(long)]
    keep_formula_signs: bool,
}

impl TableArgs {
    pub fn start(&self, format: TableFormat, columns: &[Column]) -> Result<TableWriter<BufWriter<Output>>> {
        if format == TableFormat::Xlsx && std::io::stdout().is_terminal() {
            return Err(Error::usage("a workbook cannot be shown on a terminal").with_hint("Add > FILE.xlsx"));
        }
        let formula_signs = if self.keep_formula_signs { FormulaSigns::Keep } else { FormulaSigns::Escape };
        TableWriter::new(format, stdout(), columns, TableOptions { formula_signs, ..TableOptions::default() })
    }
}
