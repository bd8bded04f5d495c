//! Rows under a header: CSV and xlsx.

mod csv;
mod csv_header;
mod csv_quotes;
mod csv_row;
mod header;
mod xlsx;
mod xlsx_cell;
mod xlsx_workbook;

pub(crate) use self::csv::{CsvParser, CsvScanner};
pub(crate) use self::csv_header::csv_header;
pub(crate) use self::header::{Header, tidy};
pub(crate) use self::xlsx::{XlsxParser, XlsxScanner, xlsx_header};
