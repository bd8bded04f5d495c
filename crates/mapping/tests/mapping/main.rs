//! The mapper, as a job file sets it up.

mod blanks;
mod dates;
mod job;
mod lookups;
mod mistakes;
mod numbers;
mod texts;
