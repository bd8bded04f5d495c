//! What PostgreSQL's errors mean.

use bydawn_core::Problem;
use bydawn_net::postgres::{self, Failure, failed_parameter, refusal_reason};
use tokio_postgres::error::{DbError, SqlState};

use crate::refusal::as_conflict;
use crate::script::Shape;
use crate::session::Fault;

/// In the error that [`isolate`](super::isolate) provokes when a statement has changed no row.
pub const SKIPPED: &str = "bydawn: the row was skipped";

/// `shape` is that of the failed statement, if it wrote rows.
pub fn classify(error: tokio_postgres::Error, shape: Option<&Shape<'_>>) -> Fault {
    match postgres::classify(error) {
        Failure::Refused(db) => refusal(&db, shape),
        Failure::Other(error) => error.into(),
    }
}

fn refusal(db: &DbError, shape: Option<&Shape<'_>>) -> Fault {
    let detail = db.detail();
    let message = refusal_reason(db);
    let keyed = detail.and_then(|detail| Some(detail.strip_prefix("Key (")?.split_once(")=")?.0.trim_matches('"')));
    // A constraint that was not given a name is called `table_column_check`.
    let checked = db
        .constraint()
        .zip(db.table())
        .and_then(|(constraint, table)| constraint.strip_prefix(table)?.strip_prefix('_')?.strip_suffix("_check"));
    let column = db.column().or(keyed).or(checked);
    let problem = match shape {
        None => Problem::new("refused", message),
        Some(shape) if message.contains(SKIPPED) => shape.skipped(),
        Some(shape) => shape
            .refusal(&message, |n, field| column == Some(&field.column.name) || failed_parameter(db) == Some(n + 1)),
    };
    let is_conflict = [SqlState::UNIQUE_VIOLATION, SqlState::EXCLUSION_VIOLATION].contains(db.code());
    Fault::Refusal(if is_conflict { as_conflict(problem) } else { problem })
}
