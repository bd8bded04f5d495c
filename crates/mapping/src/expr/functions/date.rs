//! Functions of dates. A datetime's day and hour are those of the job's time zone.

use bydawn_core::Kind;
use jiff::Span;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;

use super::function::{Call, Function, Prepared, WRONG_COUNT, integer, text, unprepared};
use crate::expr::failure::Outcome;
use crate::expr::types::Type;
use crate::expr::value::{Value, as_outcome};
use crate::syntax::dates::{Dates, Format};
use crate::syntax::moment::Moment;
use crate::syntax::pattern::Pattern;

const DATE: Type = Type::DATE;
const NUMBER: Type = Type::NUMBER;
const OUT_OF_RANGE: &str = "the date is outside the years 1 to 9999";

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("date(value, 'format', …)", &[Type::ORDERED], DATE, date)
        .with_options(|names, zone| formats(Kind::Date, names, zone)),
    Function::new("datetime(value, 'format', …)", &[Type::ORDERED], Type::DATETIME, datetime)
        .with_options(|names, zone| formats(Kind::Datetime, names, zone)),
    Function::new("format(date, 'pattern')", &[Type::DATED], Type::TEXT, format).with_options(
        |options, _| match options {
            [pattern] => Pattern::for_writing(pattern).map(Prepared::Pattern),
            _ => Err(WRONG_COUNT.into()),
        },
    ),
    Function::new("addDays(date, days)", &[DATE, NUMBER], DATE, |call| add(call, Span::try_days)),
    Function::new("addMonths(date, months)", &[DATE, NUMBER], DATE, |call| add(call, Span::try_months)),
    Function::new("daysBetween(from, to)", &[DATE; 2], NUMBER, |call| {
        integer(plain(&call.values[1])?.duration_since(plain(&call.values[0])?).as_hours() / 24)
    }),
    Function::new("year(date)", &[Type::DATED], NUMBER, |call| integer(local(call)?.date.year())),
    Function::new("month(date)", &[Type::DATED], NUMBER, |call| integer(local(call)?.date.month())),
    Function::new("day(date)", &[Type::DATED], NUMBER, |call| integer(local(call)?.date.day())),
];

fn formats(kind: Kind, names: &[&str], zone: &TimeZone) -> Result<Prepared, String> {
    let mut dates = Dates::standard(kind, zone);
    if !names.is_empty() {
        dates.formats = names.iter().map(|name| Format::new(name, None)).collect::<Result<_, _>>()?;
    }
    Ok(Prepared::Dates(Box::new(dates)))
}

fn read(call: &Call<'_>) -> Outcome<DateTime> {
    let Prepared::Dates(dates) = call.prepared else { return unprepared() };
    as_outcome(dates.value(call.spelling()?.trim()))
}

fn plain(value: &Value<'_>) -> Outcome<Date> {
    if let Value::Date(date) = value { Ok(*date) } else { Err(value.instead_of(DATE)) }
}

fn local(call: &Call<'_>) -> Outcome<Moment> {
    match &call.values[0] {
        Value::Datetime(instant) => Ok(Moment::in_zone(*instant, call.zone).map_err(|_| OUT_OF_RANGE)?),
        other => Ok(Moment { date: plain(other)?, time: Some(Time::MIN), offset: None }),
    }
}

fn date(call: &Call<'_>) -> Outcome<Value<'static>> {
    Ok(Value::Date(match call.values[0] {
        Value::Date(_) | Value::Datetime(_) => local(call)?.date,
        _ => read(call)?.date(),
    }))
}

fn datetime(call: &Call<'_>) -> Outcome<Value<'static>> {
    Ok(Value::Datetime(match call.values[0] {
        Value::Datetime(instant) => instant,
        Value::Date(_) => local(call)?.instant(call.zone).map_err(|_| "that day has no single midnight")?,
        _ => read(call)?,
    }))
}

fn format(call: &Call<'_>) -> Outcome<Value<'static>> {
    let Prepared::Pattern(pattern) = call.prepared else { return unprepared() };
    let mut written = String::new();
    pattern.write(local(call)?, &mut written);
    text(written)
}

fn add(call: &Call<'_>, span: fn(Span, i64) -> Result<Span, jiff::Error>) -> Outcome<Value<'static>> {
    let date = plain(&call.values[0])?;
    let sum = span(Span::new(), call.whole(1)?).and_then(|span| date.checked_add(span));
    Ok(Value::Date(sum.ok().filter(|date| date.year() >= 1).ok_or(OUT_OF_RANGE)?))
}
