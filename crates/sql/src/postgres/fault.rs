//! What PostgreSQL's errors mean.

use std::error::Error as _;
use std::io;

use bydawn_core::{Error, Problem, with_causes};
use tokio_postgres::error::DbError;

use crate::name::join;
use crate::plan::Shape;
use crate::session::Fault;

/// In the error that [`isolate`](super::isolate) provokes when a statement has changed no row.
pub const SKIPPED: &str = "bydawn: the row was skipped";

/// `shape` is that of the failed statement, if it wrote rows.
pub fn classify(error: &tokio_postgres::Error, shape: Option<&Shape<'_>>) -> Fault {
    let Some(db) = error.as_db_error() else { return broken(error).into() };
    let (code, class) = (db.code().code(), db.code().code().get(..2).unwrap_or_default());
    let message = format!("PostgreSQL: {} ({code})", db.message());
    match (class, code) {
        (_, "55P03") => Error::passing(message)
            .with_hint("Another program holds a lock: end its transaction, or raise the target's `lock_timeout`")
            .into(),
        (_, "53100" | "42501") => Error::lasting(message).into(),
        // A read-only server may be a standby in the middle of a failover.
        ("08" | "40" | "53" | "57" | "58", _) | (_, "25006" | "25P03" | "55006") => Error::passing(message).into(),
        ("09" | "21" | "22" | "23" | "27" | "2F" | "38" | "39" | "44" | "P0", _) | (_, "54000") => refusal(db, shape),
        // A trigger may raise any code, and some types, such as `tsquery`, call a bad value a syntax error.
        _ if db.routine() == Some("exec_stmt_raise") || parameter(db).is_some() => refusal(db, shape),
        (_, "42601") if db.position().is_none() => refusal(db, shape),
        _ => Error::lasting(message).into(),
    }
}

fn refusal(db: &DbError, shape: Option<&Shape<'_>>) -> Fault {
    let detail = db.detail().filter(|detail| !detail.starts_with("Failing row contains"));
    let message = join([db.message()].into_iter().chain(detail), ": ");
    let keyed = detail.and_then(|detail| Some(detail.strip_prefix("Key (")?.split_once(")=")?.0.trim_matches('"')));
    // A constraint that was not given a name is called `table_column_check`.
    let checked = db
        .constraint()
        .zip(db.table())
        .and_then(|(constraint, table)| constraint.strip_prefix(table)?.strip_prefix('_')?.strip_suffix("_check"));
    let column = db.column().or(keyed).or(checked);
    Fault::Refusal(match shape {
        None => Problem::new("refused", message),
        Some(shape) if message.contains(SKIPPED) => shape.skipped(),
        Some(shape) => {
            shape.refusal(&message, |n, place| column == Some(&place.column.name) || parameter(db) == Some(n + 1))
        }
    })
}

/// The number of the parameter that could not be parsed.
fn parameter(db: &DbError) -> Option<usize> {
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
