//! Several machines, with real PostgreSQL, S3 and Temporal servers on loopback, and the real clock.
#![cfg(target_os = "linux")]

mod buckets;
mod failures;
mod fleet;
mod guide;
mod hosted;
mod schedules;
#[allow(unused, reason = "the tests in `cli` use the rest")]
#[path = "../cli/shop.rs"]
mod shop;
#[allow(unused, reason = "the tests in `cli` use the rest")]
#[path = "../cli/site.rs"]
mod site;
