//! What the console adds to axum: limits on clients, errors, form fields, uploads and downloads.

mod download;
mod error;
mod params;
mod server;
mod text;
mod upload;

pub use download::download;
pub use error::{HttpError, HttpResult, blocking};
pub use params::Params;
pub use server::serve;
pub use text::{encoded, header};
pub use upload::{LARGEST_UPLOAD, UploadedFile, read_upload};
