//! The functions of expressions.

mod date;
mod general;
mod number;
mod text;

use bydawn_core::settings::suggestion;
use jiff::tz::TimeZone;
use regex::Regex;

use super::{Failure, Outcome, Type, Value};
use crate::settings::Rounding;
use crate::syntax::dates::Dates;
use crate::syntax::number::Numbers;
use crate::syntax::pattern::Pattern;

/// What a call's options were compiled to when the job was loaded.
pub(super) enum Prepared {
    Nothing,
    /// With its replacement, if the function takes one.
    Regex(Box<Regex>, String),
    Dates(Box<Dates>),
    Pattern(Pattern),
    Numbers(Numbers),
    Rounding(Rounding),
}

type Prepare = fn(&[&str], &TimeZone) -> Result<Prepared, String>;
type Compute = fn(&Call<'_>) -> Outcome<Value<'static>>;

pub(super) struct Function {
    /// How it is called, starting with its name.
    pub usage: &'static str,
    /// The values that it takes. Options follow them, as texts that are written out.
    pub takes: &'static [Type],
    pub gives: Type,
    /// How many of the last values may be left out.
    optional: usize,
    options: Option<Prepare>,
    compute: Compute,
}

struct Call<'a> {
    values: &'a [Value<'a>],
    prepared: &'a Prepared,
    zone: &'a TimeZone,
}

const WRONG_COUNT: &str = "wrong number of arguments";

impl Function {
    const fn new(usage: &'static str, takes: &'static [Type], gives: Type, compute: Compute) -> Self {
        Self { usage, takes, gives, optional: 0, options: None, compute }
    }

    const fn last_optional(self) -> Self {
        Self { optional: 1, ..self }
    }

    const fn with_options(self, prepare: Prepare) -> Self {
        Self { options: Some(prepare), ..self }
    }

    fn name(&self) -> &'static str {
        self.usage.split('(').next().unwrap_or_default()
    }

    pub fn named(name: &str) -> Result<&'static Self, String> {
        let all = [general::FUNCTIONS, text::FUNCTIONS, number::FUNCTIONS, date::FUNCTIONS].into_iter().flatten();
        let name = match name {
            cel::common::ast::operators::LOGICAL_NOT => "!",
            cel::common::ast::operators::NEGATE => "-",
            "lowerAscii" | "toLowerCase" => return Err(format!("there is no function `{name}`; use `lower`")),
            "upperAscii" | "toUpperCase" => return Err(format!("there is no function `{name}`; use `upper`")),
            "double" => return Err("numbers are exact, so there is no `double`; use `decimal`".into()),
            name => name,
        };
        all.clone().find(|function| function.name() == name).ok_or_else(|| {
            let names = all.map(Self::name).chain(["try", "coalesce", "has", "exists", "all", "map", "filter"]);
            format!("there is no function `{name}`{}", suggestion(name, names))
        })
    }

    /// `options` is `None` if one of them is not a text that is written out.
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
            Failure::Said(why) => format!("`{}`: {why}", self.name()).into(),
            other => other,
        })
    }
}

impl Call<'_> {
    fn text(&self, place: usize) -> Outcome<&str> {
        self.values[place].text()
    }

    fn whole(&self, place: usize) -> Outcome<i64> {
        self.values[place].number()?.whole()
    }

    /// A number of characters or places, if it was given.
    fn count(&self, place: usize) -> Outcome<Option<usize>> {
        let count = |_| Ok(usize::try_from(self.whole(place)?).map_err(|_| "expected a number that is not negative")?);
        self.values.get(place).map(count).transpose()
    }

    /// The canonical spelling of the first value.
    fn spelling(&self) -> Outcome<String> {
        let mut text = String::new();
        self.values[0].write(&mut text).and(Ok(text))
    }
}

fn text(text: impl Into<String>) -> Outcome<Value<'static>> {
    Ok(Value::Text(text.into().into()))
}

fn integer(number: impl TryInto<i64>) -> Outcome<Value<'static>> {
    Ok(Value::Number(number.try_into().map_err(|_| Failure::TooMuchWork)?.into()))
}

/// For the arm of a `match` that [`Function::prepare`] rules out.
fn unprepared<T>() -> Outcome<T> {
    Err(WRONG_COUNT.into())
}
