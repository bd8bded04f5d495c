/// What a job's state is opened for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Creates nothing: a job that has never run has an empty state.
    Read,
    /// For remarks, messages and the audit trail, which are written without the run lock.
    Annotate,
    /// Takes the job's run lock.
    Write,
}
