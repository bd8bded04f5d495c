/// What a job's state is opened for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Creates nothing: a job that has never run has an empty state.
    Read,
    /// As `Read`, but fails where that would migrate the ledger, which an earlier release may still be using.
    Peek,
    /// For remarks, messages and the audit trail, which are written without the run lock.
    Annotate,
    /// Takes the job's run lock.
    Write,
}
