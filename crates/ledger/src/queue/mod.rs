//! The error queue: the records that were not delivered, their backlog, and the rows that wait for approval.
//!
//! An entry is written when a record first fails, and is not touched while the record fails in the same way. A run
//! only notes the ranges of entries that it has seen again.

mod backlog;
mod blocked;
mod changes;
mod details;
mod dismissals;
mod entry;
mod erase;
mod finding;
mod history;
mod open;
mod query;
mod remarks;
mod search;
mod select;

pub use backlog::{Waiting, WaitingText};
pub(crate) use blocked::{BlockedList, PageBuilder};
pub use blocked::{BlockedListWriter, BlockedRow};
pub use changes::QueueChanges;
pub(crate) use changes::{apply, take_back};
pub use details::{EntryDetails, Fault, RecordValue, SourceColumn};
pub use entry::{Entry, Flags, Origin, Streak};
pub(crate) use erase::erase;
pub use finding::{Dismissal, Finding, FindingGroup, FindingKind, Remark};
pub use history::KnownError;
pub use open::{OpenEntry, Queue};
pub use remarks::RemarkEdit;
pub use search::{KeyMatch, Standing};
pub use select::FindingQuery;
