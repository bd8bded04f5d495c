//! Files on an SFTP server.

mod algorithms;
mod auth;
mod client;
mod host_keys;
mod login;
mod settings;
mod upload;

pub use client::{Client, Metadata};
pub use settings::Settings;
pub use upload::Uploader;
