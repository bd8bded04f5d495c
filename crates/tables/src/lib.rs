//! Writes a table as CSV, JSON Lines or an xlsx workbook, a row at a time and in constant memory.
//!
//! File targets, exports and downloads all use these writers.

mod csv_table;
mod json_lines;
mod options;
mod writer;
mod xlsx;

pub use options::{FormulaSigns, TableFormat, TableOptions};
pub use writer::TableWriter;
pub use xlsx::{cell_objection, too_many_columns};
