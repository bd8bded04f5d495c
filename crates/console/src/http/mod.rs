//! HTTP, as far as the console needs it.

mod message;
mod server;

pub use message::{HttpError, HttpResult, Reply, Request, encoded};
pub use server::serve;
