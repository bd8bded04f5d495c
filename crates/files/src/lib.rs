//! Targets that are files: CSV, JSON Lines or xlsx, in a folder, on an SFTP server or in an S3 bucket.
//!
//! `target` is what they share, and each of `local`, `sftp` and `s3` is a `Folder` that can replace a file whole.

mod folder;
mod local;
mod output;
mod s3;
mod settings;
mod sftp;
mod target;

pub use local::LocalSettings;
pub use s3::S3Settings;
pub use settings::FileWriteSettings;
pub use sftp::SftpSettings;
