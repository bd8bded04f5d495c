use bydawn_core::Error;

/// Why there is no page.
pub(super) enum Failure {
    /// The service turned down this request, as it would one whose cursor has expired.
    Refused(Error),
    /// Status 410.
    Gone(Error),
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let (Failure::Refused(error) | Failure::Gone(error) | Failure::Other(error)) = failure;
        error
    }
}
