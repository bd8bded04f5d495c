//! bydawn's pipeline and ledger.
