use std::error::Error as StdError;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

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
/// The text goes to logs and notifications, so it holds no secrets and no record's values. The
/// [`source`](StdError::source) is for code that must tell causes apart. It may hold anything, so neither `Display` nor
/// `Debug` shows it.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
    retry_after: Option<Duration>,
    source: Option<Arc<dyn StdError + Send + Sync>>,
}

/// The cause of an [`Error::past_limit`].
#[derive(Debug)]
struct PastLimit;

impl fmt::Display for PastLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the input is past a limit of the job")
    }
}

impl StdError for PastLimit {}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), hint: None, retry_after: None, source: None }))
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

    /// The input exceeds the limit that `setting` in the job file's `section` sets, so another try would fail too.
    pub fn past_limit(message: impl Into<String>, section: &str, setting: &str) -> Self {
        let hint = format!("If that is as it should be, raise `{setting}` under [{section}]");
        Self::lasting(message).with_hint(hint).with_source(PastLimit)
    }

    /// Adds what the reader can do about it.
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Keeps the error that caused this one, in place of any earlier cause. The message does not change.
    pub fn with_source(mut self, source: impl StdError + Send + Sync + 'static) -> Self {
        self.0.source = Some(Arc::new(source));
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

    /// The nearest cause that has the type `T`.
    pub fn source_as<T: StdError + 'static>(&self) -> Option<&T> {
        std::iter::successors(self.source(), |&cause| cause.source()).find_map(|cause| cause.downcast_ref())
    }

    pub fn is_past_limit(&self) -> bool {
        self.source_as::<PastLimit>().is_some()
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

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error")
            .field("kind", &self.kind())
            .field("message", &self.message())
            .field("hint", &self.hint())
            .field("retry_after", &self.retry_after())
            .finish_non_exhaustive()
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(self.0.source.as_deref()?)
    }
}

/// Lets a `Read` carry a classified error through code that knows only `io::Error`.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        io::Error::other(error)
    }
}

/// Unwraps a carried error. Any other I/O error is lasting.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast::<Error>().unwrap_or_else(|error| Error::lasting(error.to_string()).with_source(error))
    }
}

/// A library's error with its causes, without which its own words often say little.
///
/// This is not for an [`Error`], whose causes must not be shown.
pub fn with_causes(error: &dyn StdError) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string);
    causes.reduce(|all, cause| if all.contains(&cause) { all } else { format!("{all}: {cause}") }).unwrap_or_default()
}

/// Turns a library's error into a lasting one that says what was being done, and keeps it as the source.
pub trait OrFail<T> {
    fn or_fail(self, doing: impl fmt::Display) -> Result<T>;
}

impl<T, E: StdError + Send + Sync + 'static> OrFail<T> for Result<T, E> {
    fn or_fail(self, doing: impl fmt::Display) -> Result<T> {
        self.map_err(|error| Error::lasting(format!("{doing}: {error}")).with_source(error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn not_found() -> io::Error {
        io::Error::new(io::ErrorKind::NotFound, "no such file")
    }

    fn io_kind(error: &Error) -> Option<io::ErrorKind> {
        error.source_as::<io::Error>().map(io::Error::kind)
    }

    #[test]
    fn a_converted_error_stays_the_typed_cause() {
        let error = Err::<(), _>(not_found()).or_fail("reading the feed").unwrap_err().context("part 2");
        assert_eq!(error.message(), "part 2: reading the feed: no such file");
        assert_eq!(io_kind(&error.clone()), Some(io::ErrorKind::NotFound));
        assert_eq!(io_kind(&not_found().into()), Some(io::ErrorKind::NotFound));
        assert_eq!(io_kind(&Error::lasting("no such file")), None);
    }

    #[test]
    fn a_cause_is_never_shown() {
        let error = Error::passing("the call failed").with_source(io::Error::other("https://host/?key=s3cret"));
        assert!(!format!("{error} {error:?}").contains("s3cret"));
    }

    #[test]
    fn a_limit_is_still_known_after_a_reader_has_carried_it() {
        let carried = io::Error::from(Error::past_limit("too large", "source", "largest_part"));
        assert!(Error::from(carried).context("part 2").is_past_limit());
        assert!(!Error::lasting("too large").is_past_limit());
    }
}
