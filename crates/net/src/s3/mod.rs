//! A bucket of S3-compatible storage, for the `s3` source and for retained parts.

mod bucket;
mod download;
mod failure;
mod settings;

pub use bucket::{Bucket, Metadata};
pub use download::Download;
pub use settings::{Location, Settings};
