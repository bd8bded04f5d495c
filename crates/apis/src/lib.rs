//! bydawn's web API targets: Salesforce, NetSuite, OData and any other REST API.
//!
//! Each is loaded through its [`TargetSettings`](bydawn_core::target::TargetSettings). None has transactions, so a
//! batch holds changes of one write, and every change is sent in a way that is harmless to repeat.

mod calls;
mod changes;
mod common;
mod forbidden;
mod json;
mod jwt;
mod keys;
mod netsuite;
mod odata;
mod rest;
mod salesforce;
mod set_once;
mod spelling;

pub use netsuite::{NetSuiteSettings, NetSuiteWrite};
pub use odata::{ODataSettings, ODataWrite};
pub use rest::{RestSettings, RestWrite};
pub use salesforce::{SalesforceSettings, SalesforceWrite};
