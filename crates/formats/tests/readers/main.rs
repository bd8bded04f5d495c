//! The readers, through the crate's public interface.

mod blocks;
mod content;
mod csv;
mod csv_forms;
mod ends;
mod json;
mod mutations;
mod outline;
mod stored;
mod support;
mod workbook;
mod xlsx;
mod xml;
mod xml_random;
