//! What the types behind a job file share.
//!
//! Settings derive `Deserialize` and `JsonSchema`. The job loader holds the file against that schema, which is how it
//! finds every unknown key, wrong type and missing key in one pass, so the types need no `deny_unknown_fields`. Their
//! doc comments become the reference page. What a schema cannot say is checked on loading, into [`Mistakes`].

mod mistakes;
mod secret;
mod units;

pub use mistakes::{Mistake, Mistakes, nearest, suggestion};
pub use secret::{Secret, redact};
pub use units::{Percent, Period, Size, format_objection};
