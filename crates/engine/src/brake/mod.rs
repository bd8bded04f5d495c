//! The brake: tells an abnormal night from a normal one before it is written.
//!
//! The main pass decides each item in a dry run, and defers those that would change something. Their changes are compared
//! with the values that the log had when the run began. Once the feed is read, the counts are judged, and the deferred
//! pass holds the items that have an abnormal change and delivers the rest.

mod before;
mod compare;
mod counter;
mod holds;
mod measure;
mod normal;
mod rules;
#[cfg(test)]
mod tests;
mod watch;

pub(crate) use before::{Before, ItemStatus, RowSource};
pub(crate) use compare::{DecidedItem, ItemNote, OldValue};
pub(crate) use counter::ChangeCounter;
pub(crate) use holds::Holds;
pub(crate) use normal::Normal;
pub(crate) use watch::{FieldWatch, Watch};
