//! OData v4 services that have neither an upsert nor `$batch`, as Mendix publishes them.
//!
//! Nothing on the service's side need stop a second POST. So a POST is only ever sent on the word of a look-up made
//! in the same try, whatever the engine knew of the row before.

mod inspect;
mod metadata;
mod query;
mod schema;
mod settings;
mod target;

pub use schema::ODataWrite;
pub use settings::ODataSettings;
