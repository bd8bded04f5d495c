//! Runs a query in a SQLite file, which is opened only to be read.

use std::cmp::Ordering;
use std::path::PathBuf;

use bydawn_core::{Context, Error, ErrorKind, Result, utc_time};
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};
use rusqlite::Statement;
use rusqlite::types::ValueRef;

use super::lines::{Body, Lines};
use super::query::{Dialect, Parameter, Query};
use super::reader::{LOCK_HINT, Reader, Receiver, check_names, not_a_query};
use crate::session::Timeouts;
use crate::sqlite::File;

/// SQLite keeps times as text, and as text `2026-03-01 09:00` is before `2026-03-01T08:00Z`. So `{{since}}` is compared
/// under a collation that reads both sides as times.
const TIME_COLLATION: &str = "bydawn_time";

pub struct SqliteReader {
    path: PathBuf,
    timeouts: Timeouts,
}

impl SqliteReader {
    pub fn new(path: PathBuf, timeouts: Timeouts) -> Self {
        Self { path, timeouts }
    }

    fn open(&self, cx: &Context) -> Result<File> {
        if !self.path.exists() {
            return Err(Error::lasting(format!("the source's file {} is not there", self.path.display())));
        }
        File::open_to_read(&self.path, self.timeouts.lock, &cx.stop).map_err(of_source)
    }
}

impl Reader for SqliteReader {
    fn name(&self) -> String {
        format!("sqlite:{}", self.path.display())
    }

    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn columns(&self, cx: &Context, query: &Query) -> Result<Vec<String>> {
        Ok(prepare(&self.open(cx)?, cx, query)?.1)
    }

    fn read(&self, cx: &Context, query: &Query, receive: Receiver<'_>) -> Result<()> {
        let file = self.open(cx)?;
        let (mut statement, names) = prepare(&file, cx, query)?;
        let mut rows = statement.raw_query();
        let mut next_rows = |lines: &mut Lines| {
            while !lines.is_full() {
                let Some(row) = rows.next()? else { return Ok(false) };
                for n in 0..names.len() {
                    write_value(row.get_ref(n)?, lines.column(n));
                }
                lines.end_row();
            }
            Ok(true)
        };
        receive(&mut Body::new(&names, |lines: &mut Lines| file.check(next_rows(lines)).map_err(of_source)))
    }
}

/// The statement with its parameters bound, and the names of its columns.
fn prepare<'a>(file: &'a File, cx: &Context, query: &Query) -> Result<(Statement<'a>, Vec<String>)> {
    let parameters = query.parameters(cx);
    let mut zone = TimeZone::UTC;
    for parameter in &parameters {
        if let Parameter::Instant(instant) = parameter {
            zone = instant.zoned().time_zone().clone();
        }
    }
    file.check(file.db.create_collation(TIME_COLLATION, move |a, b| compare_times(a, b, &zone)))?;
    let sql = query.sql(|n| match parameters[n] {
        Parameter::Instant(_) => format!("(? COLLATE {TIME_COLLATION})"),
        // The cast has a column of text compared as numbers. As text, `100` is before `99`.
        Parameter::Integer(_) => "CAST(? AS INTEGER)".into(),
        Parameter::Text(_) => "(?)".into(),
    });
    let mut statement = file.check(file.db.prepare(&sql)).map_err(of_source)?;
    if !statement.readonly() {
        return Err(not_a_query());
    }
    query.check_count(statement.parameter_count())?;
    for (n, parameter) in parameters.iter().enumerate() {
        file.check(match parameter {
            Parameter::Instant(instant) => statement.raw_bind_parameter(n + 1, format!("{}Z", instant.utc())),
            Parameter::Integer(number) => statement.raw_bind_parameter(n + 1, number),
            Parameter::Text(text) => statement.raw_bind_parameter(n + 1, text),
        })?;
    }
    let names: Vec<_> = statement.column_names().map(str::to_owned).collect();
    check_names(&names)?;
    Ok((statement, names))
}

fn write_value(value: ValueRef<'_>, out: &mut Lines) {
    match value {
        ValueRef::Null => out.null(),
        ValueRef::Integer(number) => out.integer(number),
        ValueRef::Real(number) => out.float(number),
        ValueRef::Text(bytes) => out.text(bytes),
        ValueRef::Blob(bytes) => out.binary(bytes),
    }
}

/// The file's only passing error is a lock, whose hint speaks of a target.
fn of_source(error: Error) -> Error {
    if error.kind() == ErrorKind::Passing { error.with_hint(LOCK_HINT) } else { error }
}

/// Text that is no time comes after all times, so that its row is read and not passed over.
fn compare_times(a: &str, b: &str, zone: &TimeZone) -> Ordering {
    match (latest_utc(a, zone), latest_utc(b, zone)) {
        (Some(a), Some(b)) => a.cmp(&b),
        (Some(_), None) => Ordering::Less,
        (None, Some(_)) => Ordering::Greater,
        (None, None) => a.cmp(b),
    }
}

/// The latest time that the text can stand for: a date lasts all day, and clocks show some times twice.
fn latest_utc(text: &str, zone: &TimeZone) -> Option<DateTime> {
    if let Some(time) = utc_time(text) {
        return Some(time);
    }
    let wall_time = match text.len() {
        ..=10 => text.parse::<Date>().ok()?.to_datetime(Time::MAX),
        _ => text.parse().ok()?,
    };
    let offset = match zone.to_ambiguous_timestamp(wall_time).offset() {
        AmbiguousOffset::Unambiguous { offset } => offset,
        AmbiguousOffset::Gap { before, after } | AmbiguousOffset::Fold { before, after } => before.min(after),
    };
    wall_time.checked_sub(jiff::SignedDuration::from_secs(offset.seconds().into())).ok()
}
