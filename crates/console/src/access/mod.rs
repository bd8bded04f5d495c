//! Who is asking, and whether they may.

mod authenticator;
mod origin;
mod random;
mod users;

pub use authenticator::{Authenticator, COOKIE, Visitor};
pub use origin::{check_host, check_origin};
pub use users::{Role, user_line};
