//! Runs a query in PostgreSQL, in a transaction that only reads.

use std::error::Error as StdError;

use bydawn_core::{Context, Error, ErrorKind, Result, StopGrace, shorten};
use bydawn_net::postgres::{Address, Connection, Failure, Reply, classify};
use futures_util::TryStreamExt;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSql, Type};
use tokio_postgres::{Row, SimpleQueryMessage};

use super::lines::{Body, Lines};
use super::postgres_values::{Decoder, decoder};
use super::query::{Dialect, Parameter, Query};
use super::reader::{LOCK_HINT, Reader, Receiver, check_names, not_a_query, without_values};
use crate::name::join;
use crate::postgres::Unparsed;
use crate::session::Timeouts;

/// They fix how values are spelt. The time zone is left alone, so that the query means what it does in `psql`.
const SETTINGS: &str =
    "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; SET LOCAL extra_float_digits = 3;
    SET LOCAL bytea_output = hex; SET LOCAL standard_conforming_strings = on";

/// The statements that the client has prepared for itself in this transaction, to learn about a user's types.
const OWN_STATEMENTS: &str =
    "SELECT 'DEALLOCATE ' || name FROM pg_prepared_statements WHERE prepare_time >= now() AND name ~ '^s[0-9]+$'";

pub struct PostgresReader {
    address: Box<Address>,
    timeouts: Timeouts,
}

/// A query that the server has checked, in a transaction that is open.
struct Prepared {
    connection: Connection,
    sql: String,
    names: Vec<String>,
    types: Vec<Type>,
    /// As text that their types parse.
    parameters: Vec<String>,
}

impl PostgresReader {
    pub fn new(address: Box<Address>, timeouts: Timeouts) -> Self {
        Self { address, timeouts }
    }

    fn prepare(&self, cx: &Context, query: &Query) -> Result<Prepared> {
        let connection = self.address.connect(self.timeouts.answer, StopGrace::new(&cx.stop))?;
        let client = connection.client();
        let lock = self.timeouts.lock_millis();
        let begin =
            format!("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL lock_timeout = {lock}; {SETTINGS}");
        connection.call(client.batch_execute(&begin))?;

        let sql = query.sql(|n| format!("(${})", n + 1));
        let values = query.parameters(cx);
        let statement = connection.wait(client.prepare(&sql))?.map_err(|error| {
            let is_about_types =
                error.code().is_some_and(|code| matches!(code.code(), "42P08" | "42P18" | "42725" | "42883"));
            let error = failure(error, str::to_owned);
            if is_about_types && !values.is_empty() {
                return error
                    .with_hint("If that is about a placeholder, cast it to the very type of the column that it is compared with, as in \
                     `{{since}}::timestamp`");
            }
            error
        })?;
        query.check_count(statement.params().len())?;
        let names: Vec<_> = statement.columns().iter().map(|column| column.name().to_owned()).collect();
        check_names(&names)?;
        let types: Vec<_> = statement.columns().iter().map(|column| column.type_().clone()).collect();
        let parameters =
            values.iter().zip(statement.params()).map(|(value, of)| spell(value, of)).collect::<Result<_>>()?;
        let has_own_types = types.iter().chain(statement.params()).any(|of| Type::from_oid(of.oid()).is_none());
        drop(statement);
        if has_own_types {
            close_own_statements(&connection)?;
        }
        Ok(Prepared { connection, sql, names, types, parameters })
    }
}

/// Behind a transaction pooler they would stay on the server's connection, and be in the way of the next run's.
fn close_own_statements(connection: &Connection) -> Result<()> {
    for message in connection.call(connection.client().simple_query(OWN_STATEMENTS))? {
        if let SimpleQueryMessage::Row(row) = message {
            connection.call(connection.client().batch_execute(row.get(0).unwrap_or_default()))?;
        }
    }
    Ok(())
}

/// A type that keeps no zone gets the wall time, since the job reads such a column's values as wall times too.
fn spell(parameter: &Parameter, of: &Type) -> Result<String> {
    if let tokio_postgres::types::Kind::Domain(beneath) = of.kind() {
        return spell(parameter, beneath);
    }
    Ok(match parameter {
        // As text, `2027-01-09 12:00` is before `2027-01-09T11:00Z`, and `100` before `99`.
        Parameter::Instant(_) | Parameter::Integer(_) if matches!(*of, Type::TEXT | Type::VARCHAR | Type::BPCHAR) => {
            return Err(Error::lasting("the query compares `{{since}}` as text, which would miss changes").with_hint(
                "Cast the column to a time or a number, as in `changed_at::timestamp >= {{since}}`; or give the \
                 column's spelling, as in `{{since.local:yyyy-MM-dd HH:mm:ss}}`",
            ));
        }
        Parameter::Instant(instant) if matches!(*of, Type::TIMESTAMP | Type::DATE) => instant.wall_time().to_string(),
        Parameter::Instant(instant) => format!("{}Z", instant.utc()),
        Parameter::Integer(number) => number.to_string(),
        Parameter::Text(text) => text.clone(),
    })
}

impl Reader for PostgresReader {
    fn name(&self) -> String {
        self.address.identity()
    }

    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn columns(&self, cx: &Context, query: &Query) -> Result<Vec<String>> {
        let Prepared { connection, names, .. } = self.prepare(cx, query)?;
        connection.call(connection.client().batch_execute("ROLLBACK"))?;
        Ok(names)
    }

    fn read(&self, cx: &Context, query: &Query, receive: Receiver<'_>) -> Result<()> {
        let Prepared { connection, mut sql, names, types, parameters } = self.prepare(cx, query)?;
        let columns: Vec<_> = (0..names.len()).map(|n| format!("c{n}")).collect();
        let (decoders, casts): (Vec<_>, Vec<_>) =
            types.iter().zip(&columns).map(|(of, name)| decoder(of, name)).unzip();
        if casts.iter().any(Option::is_some) {
            let select = join(casts.iter().zip(&columns).map(|(cast, name)| cast.as_ref().unwrap_or(name)), ", ");
            sql = format!("SELECT {select} FROM ({sql}\n) AS query({})", columns.join(", "));
        }
        let while_running = |error| failure(error, without_values);
        let parameters = parameters.iter().map(|text| (Unparsed(Some(text)), Type::UNKNOWN));
        let rows = connection.wait(connection.client().query_typed_raw(&sql, parameters))?.map_err(while_running)?;
        let mut rows = Box::pin(rows);
        // The stream ends only at the server's word that the statement is complete. A lost connection is an error.
        let fill = |lines: &mut Lines| {
            let next_rows = async {
                while !lines.is_full() {
                    let Some(row) = rows.try_next().await.map_err(while_running)? else { return Ok(false) };
                    write_row(&row, &decoders, lines)?;
                }
                Ok(true)
            };
            connection.wait(next_rows)?
        };
        receive(&mut Body::new(&names, fill))?;
        connection.call(connection.client().batch_execute("ROLLBACK"))
    }
}

fn write_row(row: &Row, decoders: &[Decoder], lines: &mut Lines) -> Result<()> {
    for (n, decode) in decoders.iter().enumerate() {
        let value: Reply<Option<Bytes<'_>>> = row.try_get(n);
        let written = match value {
            Ok(Some(Bytes(bytes))) => decode(bytes, lines.column(n)),
            Ok(None) => {
                lines.column(n).null();
                Some(())
            }
            Err(_) => None,
        };
        written
            .ok_or_else(|| Error::lasting(format!("PostgreSQL sent column {} in a form that is not known", n + 1)))?;
    }
    lines.end_row();
    Ok(())
}

/// A value of any type, as the server sent it.
struct Bytes<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Bytes<'a> {
    fn from_sql(_: &Type, raw: &'a [u8]) -> Result<Self, Box<dyn StdError + Sync + Send>> {
        Ok(Self(raw))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

/// `quote` gives what may be shown of the server's reason for refusing a value.
fn failure(error: tokio_postgres::Error, quote: fn(&str) -> String) -> Error {
    let code = error.code().cloned();
    match classify(error) {
        Failure::Other(error) if code == Some(SqlState::READ_ONLY_SQL_TRANSACTION) => {
            not_a_query().with_hint(error.message())
        }
        Failure::Other(error) if code == Some(SqlState::LOCK_NOT_AVAILABLE) => error.with_hint(LOCK_HINT),
        Failure::Other(error) if error.kind() == ErrorKind::Lasting => error.context("the query failed"),
        Failure::Other(error) => error,
        Failure::Refused(refusal) => {
            let reason = quote(refusal.message());
            Error::lasting(format!(
                "the query failed: PostgreSQL: {} ({})",
                shorten(&reason, 500),
                refusal.code().code()
            ))
        }
    }
}
