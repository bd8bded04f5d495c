//! Who is asking, and whether they may.

mod authenticator;
mod login;
mod origin;
mod random;
mod users;

pub use authenticator::{Authenticator, COOKIE, Visitor};
pub use login::{Login, new_token};
pub use origin::{check_host, check_origin};
pub use users::{Role, user_line};
