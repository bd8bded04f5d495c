use crate::Result;

/// The right to write for a job whose state is shared. Another machine takes it over once it is no longer renewed.
pub trait Lease: std::fmt::Debug + Send + Sync {
    /// A number that is the same for all who ever hold this job's lease, and that no other job has.
    fn key(&self) -> i64;

    /// Asks the lease's keeper. `Ok` means that nobody had taken it over when the call began.
    fn confirm(&self) -> Result<()>;

    /// Fails if it is known to have been taken over. Asks nobody.
    fn check(&self) -> Result<()>;
}
