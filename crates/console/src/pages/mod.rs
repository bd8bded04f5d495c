//! The pages. maud escapes every value, and only our own style sheet and icon are inserted as they are.

mod activity;
mod approval;
mod buttons;
mod changes;
mod charts;
mod components;
mod corrections;
mod entry;
mod entry_forms;
mod explain;
mod job;
mod job_status;
mod layout;
mod login;
mod overview;
mod plan;
mod queue;
mod run;
mod run_changes;
mod undo;
mod words;

pub use activity::activity;
pub use approval::approval;
pub use corrections::{corrections, refused_file};
pub use entry_forms::{note_conflict, refused_correction};
pub use explain::explain;
pub use job::job;
pub use layout::{ICON, STYLE, error_page};
pub use login::{KeptForm, login, send_again};
pub use overview::overview;
pub use plan::plan;
pub use queue::queue;
pub use run::{run, run_report};
pub use run_changes::run_changes;
pub use undo::undo;
