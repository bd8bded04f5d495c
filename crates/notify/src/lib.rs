//! bydawn's messages: one for a run, never one for a record.
//!
//! A message is put in the ledger's outbox before it is sent, and leaves it when its channel has taken it. So it
//! arrives at least once, and no failure here changes the outcome of a run.

mod channel;
mod chat;
mod email;
mod letter;
mod notice;
mod notifier;
mod outbox;
mod settings;

pub use notifier::Notifier;
pub use settings::{NotifySettings, Surroundings};
