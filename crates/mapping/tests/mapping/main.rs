//! The mapper, as a job file sets it up.

mod blanks;
mod dates;
mod expressions;
mod guess;
mod job;
mod lookups;
mod mistakes;
mod numbers;
mod random;
mod rules;
mod texts;
