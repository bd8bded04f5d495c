//! The wording and the exports that report on a run. They are the same on a terminal, in a message and in the console.

mod change_list;
mod changes;
mod export;
mod words;

pub use change_list::{UNKNOWN_VALUE, change_columns, write_change};
pub use changes::{MOST_HOLDS, field_table, fields_in_words, sample_in_words};
pub use export::{CsvExport, Excerpts, write_findings_csv};
pub use words::{
    approval_in_words, counted, counts_in_words, duration, group_title, grouped, headline, next_steps, one_line,
};
