/// The most bytes of text and lists that an expression may make for one record. Each step counts as a few.
pub(super) const MOST_WORK: usize = 8 << 20;

/// Why an expression has no value.
#[derive(Debug)]
pub(crate) enum Failure {
    /// A failure with a message. `try` goes on to its next choice only after this kind.
    Message(String),
    /// The expression reads a field that is invalid, and so has been reported already.
    InvalidField,
    TooMuchWork,
}

impl Failure {
    pub fn message(self) -> Option<String> {
        match self {
            Self::Message(message) => Some(message),
            Self::InvalidField => None,
            Self::TooMuchWork => Some(format!("it passes the limit of {}MB of work for a record", MOST_WORK >> 20)),
        }
    }
}

impl<T: Into<String>> From<T> for Failure {
    fn from(message: T) -> Self {
        Self::Message(message.into())
    }
}

pub(super) type Outcome<T> = Result<T, Failure>;
