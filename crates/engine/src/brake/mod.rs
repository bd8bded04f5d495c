//! The brake: tells an abnormal night from a normal one before it is written.
//!
//! The main pass decides each item on trial, and defers those that would change something. Their changes are compared
//! with the values that the log had when the run began. Once the feed is read, the counts are judged, and the deferred
//! pass holds the items that have an abnormal change and delivers the rest.

mod compare;
mod measure;
mod normal;
mod rules;
mod standing;
mod survey;
#[cfg(test)]
mod tests;

pub(crate) use compare::{ItemNote, OldValue};
pub(crate) use normal::Normal;
pub(crate) use rules::{BrakeRules, Holds, Purpose};
pub(crate) use standing::{Before, RowSource, Standing};
pub(crate) use survey::{Survey, Tried};
