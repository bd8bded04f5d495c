//! One file per command. Each has an `execute` that returns the exit code.

pub mod approve;
pub mod changes;
pub mod check;
pub mod correct;
pub mod dismiss;
pub mod editing;
pub mod errors;
pub mod explain;
pub mod export;
pub mod forget;
pub mod init;
mod job_order;
pub mod moving;
mod night;
pub mod notify;
pub mod plan;
pub mod preview;
pub mod report;
pub mod run;
pub mod runs;
pub mod serve;
mod summary;
mod table_args;
pub mod undo;
pub mod user;
pub mod verify;
pub mod worker;
