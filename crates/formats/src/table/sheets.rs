//! What the two kinds of workbook file have in common.

use std::ops::ControlFlow;

use bydawn_core::Result;
use calamine::{DataRef, Dimensions, Sheet};

use super::code_format::CodeCells;

pub(super) const READING: &str = "reading the workbook";

pub(super) struct SheetCell<'a> {
    /// From 0, as is the column.
    pub row: u32,
    pub column: u32,
    pub value: DataRef<'a>,
    /// Whether it has a formula whose result was never worked out.
    pub is_uncalculated: bool,
}

pub(super) trait Sheets: Send {
    fn listed(&self) -> &[Sheet];

    fn merged_ranges(&mut self, sheet: &str) -> Result<Vec<Dimensions>>;

    /// The cells that hold the totals of the sheet's tables.
    fn totals(&mut self, sheet: &str) -> Result<Vec<Dimensions>>;

    fn code_cells(&mut self, sheet: &str) -> Result<CodeCells>;

    /// Calls `each` with the cells, row by row, until it breaks or fails.
    fn cells(&mut self, sheet: &str, each: &mut dyn FnMut(SheetCell<'_>) -> Result<ControlFlow<()>>) -> Result<()>;
}
