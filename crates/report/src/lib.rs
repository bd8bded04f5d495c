//! The wording and the exports that report on a run. They are the same on a terminal, in a message and in the console.

mod export;
mod words;

pub use export::{CsvExport, Excerpts, write_findings_csv};
pub use words::{counted, counts_in_words, duration, group_title, grouped, headline, next_steps, one_line};
