//! Files on an SFTP server.

mod algorithms;
mod auth;
mod client;
mod host_keys;
mod login;
mod settings;

pub use auth::SshAuth;
pub use client::{Client, Metadata};
pub use settings::Settings;
