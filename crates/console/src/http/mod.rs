//! What the console adds to axum: limits on clients, errors, form fields and downloads.

mod download;
mod error;
mod params;
mod server;
mod text;

pub use download::download;
pub use error::{HttpError, HttpResult, blocking};
pub use params::Params;
pub use server::serve;
pub use text::{encoded, header};
