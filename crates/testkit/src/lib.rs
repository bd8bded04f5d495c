//! Servers, fakes and shared suites for bydawn's tests.

pub mod fake;
pub mod http;
pub mod netsuite;
pub mod odata;
#[cfg(unix)]
pub mod postgres;
pub mod replay;
pub mod salesforce;
pub mod sap;
#[cfg(unix)]
pub mod sshd;
