//! What the forms do. Each ends in a redirect to a page that shows the outcome, and leaves a line in the audit trail.

pub mod remarks;
pub mod runs;
