//! Salesforce, through Bulk API 2.0: a batch is a job, and its ticket the job's id.

mod describe;
mod job;
mod login;
mod org;
mod results;
mod settings;
mod soql;
mod source;
mod stored_form;
mod target;
mod upload;

pub use settings::{SalesforceSettings, SalesforceWrite};
pub use source::SalesforceSource;
