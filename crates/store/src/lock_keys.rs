/// A job's keys for PostgreSQL's advisory locks.
///
/// The number itself is the key that a SQL target locks. The ledger's keys are others, since the target may be in the
/// state's database.
#[derive(Clone, Copy)]
pub(crate) struct LockKeys(pub i64);

impl LockKeys {
    pub fn random() -> Self {
        Self(fastrand::i64(1..1 << 60) << 2)
    }

    /// Held by the connection through which the lease's holder writes the ledger.
    pub fn holder(self) -> i64 {
        self.0 + 1
    }

    /// Held by each transaction that writes the ledger.
    pub fn writer(self) -> i64 {
        self.0 + 2
    }

    /// Held while the messages of the outbox are being sent.
    pub fn outbox(self) -> i64 {
        self.0 + 3
    }
}
