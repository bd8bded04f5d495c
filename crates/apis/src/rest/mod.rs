//! Any other API that takes JSON: one record or an array of them a call, judged by the reply's status.

mod endpoint;
mod reply;
mod settings;
mod shape;
mod target;
mod template;

pub use endpoint::RestWrite;
pub use settings::RestSettings;
