//! The real engine, between a source and a target that live in memory.
//!
//! `BYDAWN_NIGHTS_CASES` and `BYDAWN_NIGHTS_SEED` set how many random histories are tried, and the first seed.
#![cfg(unix)]

mod brake;
mod brake_model;
mod calls;
mod changes;
mod fates;
mod feed;
mod keeping;
mod memory;
mod merges;
mod model;
mod regressions;
mod resumes;
mod rules;
mod simulation;
mod site;
mod sorting;
mod store;
mod trial;
mod watermarks;
