//! The words and exports in which bydawn tells of a run: the same on a terminal, in a message and in the console.

mod export;
mod words;

pub use export::{CsvExport, write_findings_csv};
pub use words::{counted, counts_in_words, duration, group_title, grouped, headline, next_steps, one_line};
