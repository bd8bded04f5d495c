//! How a function is declared and called.

use jiff::tz::TimeZone;
use regex::Regex;

use crate::expr::failure::{Failure, Outcome};
use crate::expr::types::Type;
use crate::expr::value::Value;
use crate::settings::Rounding;
use crate::syntax::dates::Dates;
use crate::syntax::number::Numbers;
use crate::syntax::pattern::Pattern;

/// What a call's options were compiled to when the job was loaded.
pub(in crate::expr) enum Prepared {
    Nothing,
    /// With its replacement, if the function takes one.
    Regex(Box<Regex>, String),
    Dates(Box<Dates>),
    Pattern(Pattern),
    Numbers(Numbers),
    Rounding(Rounding),
}

pub(super) type Prepare = fn(&[&str], &TimeZone) -> Result<Prepared, String>;
pub(super) type Compute = fn(&Call<'_>) -> Outcome<Value<'static>>;

pub(in crate::expr) struct Function {
    /// How a call is written, starting with its name.
    pub usage: &'static str,
    /// The types of its arguments. Any options follow the arguments, and must be text literals.
    pub takes: &'static [Type],
    pub gives: Type,
    /// How many of the last values may be left out.
    optional: usize,
    options: Option<Prepare>,
    compute: Compute,
}

pub(super) struct Call<'a> {
    pub values: &'a [Value<'a>],
    pub prepared: &'a Prepared,
    pub zone: &'a TimeZone,
}

pub(super) const WRONG_COUNT: &str = "wrong number of arguments";

impl Function {
    pub(super) const fn new(usage: &'static str, takes: &'static [Type], gives: Type, compute: Compute) -> Self {
        Self { usage, takes, gives, optional: 0, options: None, compute }
    }

    pub(super) const fn last_optional(self) -> Self {
        Self { optional: 1, ..self }
    }

    pub(super) const fn with_options(self, prepare: Prepare) -> Self {
        Self { options: Some(prepare), ..self }
    }

    pub(super) fn name(&self) -> &'static str {
        self.usage.split('(').next().unwrap_or_default()
    }

    /// Compiles the options of a call with `values` arguments. `options` is `None` if an option is not a text literal.
    pub fn prepare(&self, values: usize, options: Option<&[&str]>, zone: &TimeZone) -> Result<Prepared, String> {
        match (self.options, options) {
            _ if values + self.optional < self.takes.len() => Err(WRONG_COUNT.into()),
            (Some(prepare), Some(options)) => prepare(options, zone),
            (Some(_), None) => Err("the arguments shown in quotes must be written out".into()),
            (None, Some([])) => Ok(Prepared::Nothing),
            (None, _) => Err(WRONG_COUNT.into()),
        }
    }

    /// A function that makes a new value of its first argument leaves null as it is. A test of null must fail.
    pub fn call(&self, values: &[Value<'_>], prepared: &Prepared, zone: &TimeZone) -> Outcome<Value<'static>> {
        if matches!(values.first(), Some(Value::Null)) && self.gives != Type::BOOLEAN {
            return Ok(Value::Null);
        }
        (self.compute)(&Call { values, prepared, zone }).map_err(|failure| match failure {
            Failure::Message(why) => format!("`{}`: {why}", self.name()).into(),
            other => other,
        })
    }
}

impl Call<'_> {
    pub(super) fn text(&self, place: usize) -> Outcome<&str> {
        self.values[place].text()
    }

    pub(super) fn whole(&self, place: usize) -> Outcome<i64> {
        self.values[place].number()?.whole()
    }

    /// A number of characters or places, if it was given.
    pub(super) fn count(&self, place: usize) -> Outcome<Option<usize>> {
        let count = |_| Ok(usize::try_from(self.whole(place)?).map_err(|_| "expected a number that is not negative")?);
        self.values.get(place).map(count).transpose()
    }

    /// The canonical spelling of the first value.
    pub(super) fn spelling(&self) -> Outcome<String> {
        let mut text = String::new();
        self.values[0].write(&mut text).and(Ok(text))
    }
}

pub(super) fn text(text: impl Into<String>) -> Outcome<Value<'static>> {
    Ok(Value::Text(text.into().into()))
}

pub(super) fn integer(number: impl TryInto<i64>) -> Outcome<Value<'static>> {
    Ok(Value::Number(number.try_into().map_err(|_| Failure::TooMuchWork)?.into()))
}

/// For the arm of a `match` that [`Function::prepare`] rules out.
pub(super) fn unprepared<T>() -> Outcome<T> {
    Err(WRONG_COUNT.into())
}
