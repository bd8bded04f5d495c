use crate::Result;

/// The right to write for a job whose state is shared. Another machine takes it over once it is no longer renewed.
pub trait Lease: std::fmt::Debug + Send + Sync {
    /// Identifies the job: every holder of this job's lease gets the same number, and no other job has that number.
    fn key(&self) -> i64;

    /// Renews the lease in the shared state. `Ok` means that nobody had taken the lease over when the call began.
    fn confirm(&self) -> Result<()>;

    /// Fails if an earlier renewal found the lease taken over. This makes no call to the shared state.
    fn check(&self) -> Result<()>;
}
