//! From items to the target: look rows up, decide, send in lanes, commit in order, and sweep at the end.

mod chunk;
mod clearing;
mod compare;
mod connected;
mod current;
mod dispatch;
mod lanes;
mod lookup;
mod pool;
mod protocol;
mod queue;
mod repair;
mod rows;
mod sink;
mod sweep;
mod tally;
mod tonight;

pub(crate) use chunk::{Chunk, Sizes};
pub(crate) use clearing::ClearingGuard;
pub use compare::{Drift, FieldChange};
pub(crate) use compare::{compare, differences};
pub(crate) use connected::Connected;
pub(crate) use current::CurrentRows;
pub(crate) use dispatch::Dispatcher;
pub(crate) use lanes::Lanes;
pub(crate) use lookup::Lookups;
pub(crate) use protocol::settle_jobs_of_dead_runs;
pub(crate) use queue::OpenQueue;
pub(crate) use repair::{Mending, repair};
pub(crate) use sink::Sink;
pub(crate) use sweep::{Absence, Sweep, spare_listed_rows};
pub(crate) use tally::{DEACTIVATION_REFUSED, tally};
pub(crate) use tonight::EarlierTonight;
