//! Files on an SFTP server.

mod client;
mod host_keys;
mod login;
mod settings;

pub use client::{Client, Metadata};
pub use login::SshAuth;
pub use settings::Settings;
