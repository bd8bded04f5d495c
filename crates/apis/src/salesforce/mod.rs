//! Salesforce, through Bulk API 2.0: a batch is a job, and its ticket the job's id.

mod describe;
mod job;
mod org;
mod results;
mod settings;
mod soql;
mod stored_form;
mod target;
mod upload;

pub use settings::{SalesforceSettings, SalesforceWrite};
