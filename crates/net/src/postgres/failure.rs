//! What PostgreSQL's errors mean.

use std::error::Error as _;
use std::io;

use bydawn_core::{Error, with_causes};
use tokio_postgres::error::DbError;

/// Why a statement failed.
pub enum Failure {
    /// The server refused the statement's data. Its reason may quote a value.
    Refused(Box<DbError>),
    Other(Error),
}

pub fn classify(error: tokio_postgres::Error) -> Failure {
    let Some(db) = error.as_db_error() else { return Failure::Other(broken(&error).with_source(error)) };
    let code = db.code().code();
    let class = code.get(..2).unwrap_or_default();
    let message = format!("PostgreSQL: {} ({code})", db.message());
    let refused = || Failure::Refused(Box::new(db.clone()));
    let failure = match (class, code) {
        (_, "55P03") => Error::passing(message)
            .with_hint("Another program holds a lock: end its transaction, or raise the target's `lock_timeout`"),
        (_, "53100" | "42501") => Error::lasting(message),
        // A read-only server may be a standby in the middle of a failover.
        ("08" | "40" | "53" | "57" | "58", _) | (_, "25006" | "25P03" | "55006") => Error::passing(message),
        ("09" | "21" | "22" | "23" | "27" | "2F" | "38" | "39" | "44" | "P0", _) | (_, "54000") => return refused(),
        // A trigger may raise any code, and some types, such as `tsquery`, call a bad value a syntax error.
        _ if db.routine() == Some("exec_stmt_raise") || failed_parameter(db).is_some() => return refused(),
        (_, "42601") if db.position().is_none() => return refused(),
        _ => Error::lasting(message),
    };
    Failure::Other(failure.with_source(error))
}

/// The server's message and its detail, unless the detail only repeats the whole row.
pub fn refusal_reason(db: &DbError) -> String {
    match db.detail() {
        Some(detail) if !detail.starts_with("Failing row contains") => format!("{}: {detail}", db.message()),
        _ => db.message().to_owned(),
    }
}

/// The number of the parameter that could not be parsed. The server gives it only in its text.
pub fn failed_parameter(db: &DbError) -> Option<usize> {
    let rest = db.where_()?.split_once("parameter $")?.1;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// The network's faults can pass. A certificate that is not trusted, or a missing password, cannot.
fn broken(error: &tokio_postgres::Error) -> Error {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    if cause.and_then(io::Error::get_ref).is_some_and(|inner| inner.is::<rustls::Error>()) {
        Error::lasting(with_causes(error)).with_hint("Check the URL's host name, `sslmode` and `sslrootcert`")
    } else if error.is_closed() || cause.is_some() {
        Error::passing(with_causes(error))
    } else {
        Error::lasting(with_causes(error))
    }
}
