//! Where jobs keep their state: in a folder, or shared, with the ledger in PostgreSQL and the parts in S3 or a folder.

mod access;
mod address;
mod console_token;
mod ledger;
mod lock_keys;
mod locks;
mod parts;
mod pooler;
mod schema;
mod server;
mod shared;
mod state_store;

pub use access::Access;
pub use address::without_password;
pub use state_store::StateStore;
