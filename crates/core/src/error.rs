use std::{fmt, io, time::Duration};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What the engine should do about a failed call. Connectors classify; the engine alone retries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// May pass by itself: retried with backoff, up to the job's attempts.
    Passing,
    /// The service asked us to slow down and did nothing. Waited out, at no cost in attempts.
    Throttled,
    /// Will not pass by itself. The run fails, and can be resumed.
    Lasting,
    /// The source can no longer go on from where it was (an expired cursor). The read starts again.
    StartOver,
    /// The command line or the job file is wrong, and nothing was touched.
    Usage,
    /// The run was told to stop.
    Stopped,
    /// Another run of the job is live.
    Locked,
}

/// A call that failed. A bad record is not an error but a [`Problem`](crate::Problem).
///
/// The text goes to logs and notifications, so it holds no secrets and no record's values.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
    retry_after: Option<Duration>,
    is_past_limit: bool,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), hint: None, retry_after: None, is_past_limit: false }))
    }

    pub fn passing(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Passing, message)
    }

    pub fn lasting(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Lasting, message)
    }

    pub fn locked(job: &str) -> Self {
        Self::new(ErrorKind::Locked, format!("another run of `{job}` is live")).with_hint("Wait for it to end")
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    /// The input is past the limit that a setting in a section of the job file sets. Another try would be too.
    pub fn past_limit(message: impl Into<String>, section: &str, setting: &str) -> Self {
        let hint = format!("If that is as it should be, raise `{setting}` under [{section}]");
        let mut error = Self::lasting(message).with_hint(hint);
        error.0.is_past_limit = true;
        error
    }

    /// Adds what the reader can do about it.
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Adds the wait that the service asked for.
    pub fn with_retry_after(mut self, wait: Option<Duration>) -> Self {
        self.0.retry_after = wait;
        self
    }

    /// Puts `doing: ` before the message.
    pub fn context(mut self, doing: impl fmt::Display) -> Self {
        self.0.message = format!("{doing}: {}", self.0.message);
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn is_past_limit(&self) -> bool {
        self.0.is_past_limit
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.hint() {
            Some(hint) => write!(f, "{}. {hint}", self.message().trim_end_matches('.')),
            None => f.write_str(self.message()),
        }
    }
}

impl std::error::Error for Error {}

/// Lets a `Read` carry a classified error through code that knows only `io::Error`.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        io::Error::other(error)
    }
}

/// Unwraps a carried error. Any other I/O error is lasting.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast::<Error>().unwrap_or_else(|error| Error::lasting(error.to_string()))
    }
}

/// A library's error with its causes, without which its own words often say little.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string);
    causes.reduce(|all, cause| if all.contains(&cause) { all } else { format!("{all}: {cause}") }).unwrap_or_default()
}

/// Turns a library's error into a lasting one that says what was being done.
pub trait OrFail<T> {
    fn or_fail(self, doing: impl fmt::Display) -> Result<T>;
}

impl<T, E: std::error::Error> OrFail<T> for Result<T, E> {
    fn or_fail(self, doing: impl fmt::Display) -> Result<T> {
        self.map_err(|error| Error::lasting(format!("{doing}: {error}")))
    }
}
