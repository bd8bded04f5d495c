//! The values of expressions, and their conversion from and to fields' values.

use std::borrow::Cow;
use std::cmp::Ordering;

use bydawn_core::format::{Raw, RawListBuf};
use bydawn_core::{Column, Kind, list};
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use super::exact::Exact;
use super::failure::{Failure, Outcome};
use super::types::Type;
use crate::settings::Rounding;
use crate::syntax::dates::Dates;
use crate::syntax::number::Numbers;
use crate::syntax::{Checked, moment, truth};

#[derive(Clone, Debug, Default)]
pub(crate) enum Value<'a> {
    #[default]
    Null,
    Boolean(bool),
    Number(Exact),
    Text(Cow<'a, str>),
    Date(Date),
    /// In UTC.
    Datetime(DateTime),
    List(Vec<Value<'a>>),
}

/// Turns the problem with which a field would refuse a value into the failure of an expression.
pub(super) fn as_outcome<T>(checked: Checked<T>) -> Outcome<T> {
    checked.map_err(|problem| problem.message.into())
}

impl<'a> Value<'a> {
    pub(super) fn of_field(kind: Kind, canonical: &'a str) -> Outcome<Self> {
        let moment = || moment::iso(canonical).map_err(|_| "expected a date");
        Ok(match kind {
            Kind::Text | Kind::Json => Self::Text(canonical.into()),
            Kind::Integer | Kind::Decimal => Self::Number(Exact::parse(canonical)?),
            Kind::Boolean => Self::Boolean(canonical == "true"),
            Kind::Date => Self::Date(moment()?.date),
            Kind::Datetime => Self::Datetime(moment().map(|at| at.date.to_datetime(at.time.unwrap_or_default()))?),
        })
    }

    pub(super) fn of_list(kind: Kind, canonical: &'a str) -> Outcome<Self> {
        let value = |element: Cow<'a, str>| match element {
            Cow::Borrowed(element) => Self::of_field(kind, element),
            // Only a text can have escapes.
            unescaped => Ok(Self::Text(unescaped)),
        };
        list::elements(canonical).map(value).collect::<Outcome<_>>().map(Self::List)
    }

    pub(super) fn of_source(raw: Raw<'a>, zone: &TimeZone) -> Outcome<Self> {
        let mut canonical = String::new();
        Ok(match raw {
            Raw::Missing | Raw::Null => Self::Null,
            Raw::Text(text) => Self::Text(text.into()),
            Raw::Code(code) => Self::Text(code.shown().into()),
            Raw::Boolean(value) => Self::Boolean(value),
            Raw::Number(text) => {
                as_outcome(Numbers::standard(Kind::Decimal).read_native(text, &mut canonical))?;
                Self::Number(Exact::parse(&canonical)?)
            }
            Raw::Date(text) if text.contains('T') => {
                Self::Datetime(as_outcome(Dates::standard(Kind::Datetime, zone).value(text))?)
            }
            Raw::Date(text) => Self::of_field(Kind::Date, text)?,
            Raw::List(_) => return Err("a list is here, not a value".into()),
            Raw::Unreadable(why) => return Err(why.into()),
        })
    }

    /// The value as a field reads it. `rounding` is the field's own, which may end an endless division.
    pub fn to_raw<'b>(
        &self,
        column: &Column,
        rounding: Option<(usize, Rounding)>,
        out: &'b mut String,
        elements: &'b mut RawListBuf,
    ) -> Outcome<Raw<'b>> {
        self.type_of().expect(Self::accepted_by(column))?;
        let Self::List(items) = self else { return self.to_single_raw(rounding, out) };
        elements.clear();
        for item in items {
            item.type_of().expect(Self::accepted_as(column.kind))?;
            elements.push(item.to_single_raw(rounding, out)?);
        }
        Ok(Raw::List(elements.list()))
    }

    fn to_single_raw<'b>(&self, rounding: Option<(usize, Rounding)>, out: &'b mut String) -> Outcome<Raw<'b>> {
        out.clear();
        match (self, rounding) {
            (Self::Null, _) => return Ok(Raw::Null),
            (Self::Boolean(value), _) => return Ok(Raw::Boolean(*value)),
            (Self::Number(number), Some((places, rounding))) => number.rounded(places, rounding)?.write_exactly(out)?,
            _ => self.write(out)?,
        }
        Ok(match self {
            Self::Number(_) => Raw::Number(out),
            Self::Date(_) | Self::Datetime(_) => Raw::Date(out),
            _ => Raw::Text(out),
        })
    }

    /// What an expression may give to a field. A text is read as the feed's would be.
    pub fn accepted_by(column: &Column) -> Type {
        if column.list { Type::LIST.or(Type::TEXT) } else { Self::accepted_as(column.kind) }
    }

    fn accepted_as(kind: Kind) -> Type {
        if kind == Kind::Text { Type::SINGLE } else { Type::of(kind).or(Type::TEXT) }
    }

    /// Appends the canonical spelling.
    pub(super) fn write(&self, out: &mut String) -> Outcome<()> {
        match self {
            Self::Text(text) => out.push_str(text),
            Self::Boolean(value) => out.push_str(truth(*value)),
            Self::Number(number) => number.write_exactly(out)?,
            Self::Date(date) => moment::push_date(out, *date),
            Self::Datetime(instant) => moment::push_instant(out, *instant),
            Self::Null | Self::List(_) => return Err(self.instead_of(Type::SINGLE)),
        }
        Ok(())
    }

    pub(super) fn type_of(&self) -> Type {
        match self {
            Self::Null => Type::NULL,
            Self::Boolean(_) => Type::BOOLEAN,
            Self::Number(_) => Type::NUMBER,
            Self::Text(_) => Type::TEXT,
            Self::Date(_) => Type::DATE,
            Self::Datetime(_) => Type::DATETIME,
            Self::List(_) => Type::LIST,
        }
    }

    pub(super) fn instead_of(&self, wanted: Type) -> Failure {
        self.type_of().instead_of(wanted).into()
    }

    pub fn boolean(&self) -> Outcome<bool> {
        if let Self::Boolean(value) = self { Ok(*value) } else { Err(self.instead_of(Type::BOOLEAN)) }
    }

    pub(super) fn number(&self) -> Outcome<Exact> {
        if let Self::Number(number) = self { Ok(*number) } else { Err(self.instead_of(Type::NUMBER)) }
    }

    pub(super) fn text(&self) -> Outcome<&str> {
        if let Self::Text(text) = self { Ok(text) } else { Err(self.instead_of(Type::TEXT)) }
    }

    pub(super) fn list(&self) -> Outcome<&[Self]> {
        if let Self::List(items) = self { Ok(items) } else { Err(self.instead_of(Type::LIST)) }
    }

    pub(super) fn equals(&self, other: &Self) -> Outcome<bool> {
        match (self, other) {
            (Self::Null, value) | (value, Self::Null) => Ok(matches!(value, Self::Null)),
            (Self::Boolean(a), Self::Boolean(b)) => Ok(a == b),
            _ => self.compare(other).map(Ordering::is_eq),
        }
    }

    pub(super) fn compare(&self, other: &Self) -> Outcome<Ordering> {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => Ok(a.value.cmp(&b.value)),
            (Self::Text(a), Self::Text(b)) => Ok(a.cmp(b)),
            (Self::Date(a), Self::Date(b)) => Ok(a.cmp(b)),
            (Self::Datetime(a), Self::Datetime(b)) => Ok(a.cmp(b)),
            _ => Err(mismatch("compare", self.type_of(), other.type_of()).into()),
        }
    }

    /// Roughly the bytes that it holds.
    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::List(items) => items.iter().map(|item| size_of::<Self>() + item.weight()).sum(),
            _ => 0,
        }
    }
}

pub(super) fn mismatch(verb: &str, a: Type, b: Type) -> String {
    format!("cannot {verb} {a} and {b}{}", a.advice(b))
}
