//! Servers, fakes and shared suites for bydawn's tests.

pub mod http;
#[cfg(unix)]
pub mod postgres;
pub mod replay;
pub mod sap;
#[cfg(unix)]
pub mod sshd;
