//! One run from its beginning to its end: the order of the work, the watch over its clock, and what follows it.

mod alerts;
mod begin;
mod braking;
mod connect;
mod destination;
mod night;
mod prune;
mod spot_check;
mod supervise;

pub(crate) use connect::{Mode, OpenSink};
pub(crate) use supervise::supervise;
pub use supervise::{Progress, run};
