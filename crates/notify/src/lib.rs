//! bydawn's messages: one for a run, never one for a record.
//!
//! A message is put in the ledger's outbox before it is sent, and is removed once its channel has accepted it. So a
//! message arrives at least once, and no failure here changes the outcome of a run.

mod audience;
mod channel;
mod chat;
mod email;
mod job_context;
mod mail_body;
mod notice;
mod notifier;
mod outbox;
mod settings;
mod smtp;

pub use job_context::JobContext;
pub use notifier::Notifier;
pub use settings::NotifySettings;
