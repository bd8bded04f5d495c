//! NetSuite, through SuiteTalk REST: look-ups in bulk with SuiteQL, and then one call for each record.

mod account;
mod catalog;
mod error_reply;
mod external_id;
mod items;
mod login;
mod multi_select;
mod record_type;
mod settings;
mod source;
mod sublist;
mod suiteql;
mod target;

pub use record_type::NetSuiteWrite;
pub use settings::NetSuiteSettings;
pub use source::NetSuiteSource;
