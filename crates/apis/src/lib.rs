//! bydawn's web API targets: Salesforce, NetSuite, OData and any other REST API. The first two are sources too.
//!
//! Each target is loaded through its [`TargetSettings`](bydawn_core::target::TargetSettings). None has transactions, so a
//! batch holds changes of one write, and every change is sent in a way that is harmless to repeat.

mod calls;
mod changes;
mod common;
mod forbidden;
mod json;
mod jwt;
mod keys;
mod lists;
mod netsuite;
mod odata;
mod query_source;
mod query_text;
mod references;
mod resolver;
mod rest;
mod salesforce;
mod set_once;
mod spelling;
mod translated;

pub use netsuite::{NetSuiteSettings, NetSuiteSource, NetSuiteWrite};
pub use odata::{ODataSettings, ODataWrite};
pub use rest::{RestSettings, RestWrite};
pub use salesforce::{SalesforceSettings, SalesforceSource, SalesforceWrite};
