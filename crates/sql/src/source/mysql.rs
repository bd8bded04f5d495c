//! Runs a query in MySQL or MariaDB, in a session that only reads.

use std::sync::Arc;

use bydawn_core::{Context, Error, ErrorKind, Result, StopGrace};
use bydawn_net::mysql::{Address, BinaryValue, Column, Connection, Failure, ServerError, Statement, Value};
use serde::de::IgnoredAny;

use super::lines::{Body, Day, Lines};
use super::query::{Dialect, Parameter, Query};
use super::reader::{LOCK_HINT, Reader, Receiver, check_names, not_a_query, without_values};
use crate::session::Timeouts;

/// Only in UTC does each `timestamp` have a spelling of its own. The rest keep the server from cutting the answer short.
const SETTINGS: &str = "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;
    SET NAMES utf8mb4, time_zone = '+00:00', lc_messages = 'en_US', sql_select_limit = 18446744073709551615,
        group_concat_max_len = 1073741824, net_write_timeout = 600";
const WRITE_IN_READ_ONLY: u16 = 1792;
/// The warnings that a value was cut or left out for its size, or that the rows are not all there.
const CUT_SHORT: [u16; 3] = [1260, 1301, 1931];

pub struct MysqlReader {
    address: Arc<Address>,
    timeouts: Timeouts,
}

impl MysqlReader {
    pub fn new(address: Arc<Address>, timeouts: Timeouts) -> Self {
        Self { address, timeouts }
    }

    fn prepare(&self, cx: &Context, query: &Query) -> Result<(Connection, Statement)> {
        let mut connection = Connection::open(&self.address, self.timeouts.answer, StopGrace::new(&cx.stop))?;
        let lock = self.timeouts.lock_seconds();
        connection.execute(&format!(
            "{SETTINGS}, lock_wait_timeout = {lock}, innodb_lock_wait_timeout = {lock};
             START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"
        ))?;
        let statement = connection.prepare(&query.sql(|_| "(?)".into())).map_err(|it| failure(it, str::to_owned))?;
        check_names(&names(&statement.columns))?;
        query.check_count(statement.parameters)?;
        Ok((connection, statement))
    }
}

fn names(columns: &[Column]) -> Vec<String> {
    columns.iter().map(|column| column.name.clone()).collect()
}

impl Reader for MysqlReader {
    fn name(&self) -> String {
        self.address.identity()
    }

    fn dialect(&self) -> Dialect {
        Dialect::Mysql
    }

    fn columns(&self, cx: &Context, query: &Query) -> Result<Vec<String>> {
        Ok(names(&self.prepare(cx, query)?.1.columns))
    }

    fn read(&self, cx: &Context, query: &Query, receive: Receiver<'_>) -> Result<()> {
        let (mut connection, statement) = self.prepare(cx, query)?;
        let while_running = |error| failure(error, without_values);
        let parameters: Vec<_> = query.parameters(cx).into_iter().map(bound).collect();
        let columns = connection.start(&statement, &parameters).map_err(while_running)?;
        let fill = |lines: &mut Lines| {
            while !lines.is_full() {
                let write = |n, value: BinaryValue<'_>| write_value(value, lines.column(n));
                match connection.next_row(&columns, write).map_err(while_running)? {
                    None => lines.end_row(),
                    Some(done) if done.warnings > 0 => return check_warnings(&mut connection).and(Ok(false)),
                    Some(_) => return Ok(false),
                }
            }
            Ok(true)
        };
        receive(&mut Body::new(&names(&columns), fill))
    }
}

/// The server does not say whether a time is compared with a `timestamp`, which is in UTC here, or with a `datetime`,
/// whose values the job reads as wall times. The earlier of the two readings misses no row of either.
fn bound(parameter: Parameter) -> Value {
    match parameter {
        Parameter::Instant(instant) => {
            let time = instant.utc().min(instant.wall_time());
            let [month, day, hour, minute, second] =
                [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(i8::cast_unsigned);
            let microsecond = time.subsec_nanosecond().cast_unsigned() / 1000;
            Value::Date(time.year().max(0).cast_unsigned(), month, day, hour, minute, second, microsecond)
        }
        Parameter::Integer(number) => Value::Int(number),
        Parameter::Text(text) => Value::Bytes(text.into_bytes()),
    }
}

fn check_warnings(connection: &mut Connection) -> Result<()> {
    match connection.warnings()?.into_iter().find(|(code, _)| CUT_SHORT.contains(code)) {
        Some((code, message)) => Err(Error::lasting(format!("MySQL cut the query's answer short: {message} ({code})"))),
        None => Ok(()),
    }
}

#[inline]
fn write_value(value: BinaryValue<'_>, out: &mut Lines) {
    let day = |[year, month, day]: [u32; 3]| Day { year, month, day };
    match value {
        BinaryValue::Null => out.null(),
        BinaryValue::Signed(number) => out.integer(number),
        BinaryValue::Unsigned(number, 0) => out.digits(number, 1),
        BinaryValue::Unsigned(number, width) => out.text(format!("{number:0width$}").as_bytes()),
        BinaryValue::Float(number) => out.float(number),
        BinaryValue::Double(number) => out.float(number),
        BinaryValue::Decimal(padded @ [b'0', b'0'..=b'9', ..]) => out.text(padded),
        BinaryValue::Decimal(digits) => out.raw(digits),
        BinaryValue::Date(date) | BinaryValue::Datetime { date: date @ [0, 0, 0], microseconds: 0, .. } => {
            out.time(day(date), None, "");
        }
        BinaryValue::Datetime { date, microseconds, is_timestamp } => {
            out.time(day(date), Some(microseconds), if is_timestamp { "Z" } else { "" });
        }
        BinaryValue::Time { is_negative, microseconds } => {
            out.raw(if is_negative { b"\"-" } else { b"\"" });
            out.clock(microseconds);
            out.raw(b"\"");
        }
        BinaryValue::Json(json) if serde_json::from_slice::<IgnoredAny>(json).is_ok() => out.json(json),
        BinaryValue::Text(text) | BinaryValue::Json(text) => out.text(text),
        BinaryValue::Bytes(bytes) => out.binary(bytes),
    }
}

/// `quote` gives what may be shown of the server's reason.
fn failure(failure: Failure, quote: fn(&str) -> String) -> Error {
    let Failure::Server(error) = failure else { return failure.into() };
    let code = error.code;
    let error = ServerError { message: quote(&error.message), ..error }.quoted();
    match code {
        WRITE_IN_READ_ONLY => not_a_query().with_hint(error.message()),
        ServerError::LOCK_TIMEOUT => error.with_hint(LOCK_HINT),
        _ if error.kind() == ErrorKind::Lasting => error.context("the query failed"),
        _ => error,
    }
}
