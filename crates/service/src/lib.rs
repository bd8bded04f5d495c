//! The processes that start runs by themselves: [`serve`] on one machine, and `worker` on Temporal.
//!
//! Both watch a folder of job files, start each run as a child process, and send the messages that no run can send.
//! When a run is due is decided by the crate `bydawn-schedule`.

mod child;
mod folder;
mod history;
mod job_files;
mod messenger;
mod options;
mod renamed;
mod serve;
mod token;
#[cfg(feature = "temporal")]
pub mod worker;

pub use history::history;
pub use job_files::find_jobs;
pub use messenger::notify_missed;
pub use options::GlobalOptions;
pub use serve::{ServeOptions, serve};
