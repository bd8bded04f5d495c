//! From a file to its mapped records, for jobs with children, lists, subtrees and paths that lead up.

mod ancestors;
mod children;
mod examples;
mod job;
mod lists;
