//! Web services. SOAP, HTTP and OData differ in their settings and in how a request is made; one pager reads them all.

mod address;
mod control_names;
mod envelope;
mod escape;
mod failure;
mod judge;
mod odata;
mod pager;
mod paging;
mod payload;
mod reported_error;
mod rest;
mod service;
mod settings;
mod signs;
mod soap;
mod ws_security;

pub use odata::OdataSettings;
pub use rest::RestSettings;
pub use soap::SoapSettings;
