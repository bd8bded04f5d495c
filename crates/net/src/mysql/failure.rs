//! What the errors of MySQL and MariaDB mean.

use std::{fmt, io};

use bydawn_core::{Error, with_causes};

/// Why a call failed.
#[derive(Debug)]
pub enum Failure {
    /// The server answered with an error, and the connection can go on.
    Server(ServerError),
    /// The connection is of no more use.
    Other(Error),
}

#[derive(Clone, Debug)]
pub struct ServerError {
    pub code: u16,
    /// The SQLSTATE, or empty.
    pub state: String,
    /// It may quote a value.
    pub message: String,
}

impl ServerError {
    pub const LOCK_TIMEOUT: u16 = 1205;
    /// A trigger's `SIGNAL`.
    const SIGNALLED: [u16; 2] = [1643, 1644];
    /// Faults of a row's data that have no SQLSTATE of their own: a row that is too large, a cut or wrong value, a
    /// missing default or partition, a failed `CHECK`, and text that is no JSON.
    const ABOUT_DATA: [u16; 12] = [1118, 1265, 1300, 1364, 1366, 1411, 1526, 1977, 3819, 3854, 3157, 3988];
    /// Too many connections, a statement that was ended or took too long, a conflict with another transaction, and a
    /// server that only reads, which may be in the middle of a failover.
    const PASSING: [u16; 16] =
        [1020, 1040, 1203, Self::LOCK_TIMEOUT, 1226, 1290, 1317, 1412, 1637, 1836, 1927, 1969, 3024, 3058, 3101, 4031];

    /// Whether the server refused the statement for the values in it.
    pub fn is_about_data(&self) -> bool {
        matches!(self.state.get(..2), Some("21" | "22" | "23" | "45"))
            || Self::SIGNALLED.contains(&self.code)
            || Self::ABOUT_DATA.contains(&self.code)
    }

    /// As an error that quotes the server, so it is only for a message that can hold none of the feed's values.
    pub fn quoted(self) -> Error {
        let may_pass = matches!(self.state.get(..2), Some("08" | "40")) || Self::PASSING.contains(&self.code);
        let message = self.to_string();
        if may_pass { Error::passing(message) } else { Error::lasting(message) }.with_source(self)
    }
}

impl fmt::Display for ServerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MySQL: {} ({})", self.message, self.code)
    }
}

impl std::error::Error for ServerError {}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// This quotes the server: see [`ServerError::quoted`].
impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Server(error) => error.quoted(),
            Failure::Other(error) => error,
        }
    }
}

/// The network's faults can pass. A certificate that is not trusted cannot.
pub(super) fn broken(error: io::Error) -> Error {
    error.downcast::<Error>().unwrap_or_else(|error| {
        if error.get_ref().is_some_and(|inner| inner.is::<rustls::Error>()) {
            Error::lasting(with_causes(&error)).with_hint("Check the URL's host name, `sslmode` and `sslrootcert`")
        } else {
            Error::passing(format!("the connection to MySQL was lost: {error}")).with_source(error)
        }
    })
}

pub(super) fn malformed() -> Error {
    Error::lasting("the server's answer is not in MySQL's protocol")
}
