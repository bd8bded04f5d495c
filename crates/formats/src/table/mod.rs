//! Rows under a header: CSV and workbooks.

mod children;
mod code_format;
mod csv;
mod csv_header;
mod csv_quotes;
mod csv_row;
mod csv_sample;
mod footer;
mod header;
mod later_header;
mod merged;
mod names;
mod sample;
mod sheets;
mod xls_file;
mod xlsx;
mod xlsx_cell;
mod xlsx_file;
mod xlsx_sample;
mod xlsx_workbook;

pub(crate) use self::children::{WithChildren, check_inputs, column_inputs};
pub(crate) use self::csv::{CsvParser, CsvScanner};
pub(crate) use self::csv_row::Dialect;
pub(crate) use self::csv_sample::study_csv;
pub(crate) use self::footer::{TableScanner, WithoutFooter};
pub(crate) use self::header::Header;
pub(crate) use self::names::position;
pub(crate) use self::xlsx::{XlsxParser, XlsxScanner};
pub(crate) use self::xlsx_sample::study_workbook;
