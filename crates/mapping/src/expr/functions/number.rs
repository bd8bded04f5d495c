//! Functions of numbers.

use bydawn_core::Kind;
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use super::function::{Call, Function, Prepared, WRONG_COUNT, integer, unprepared};
use crate::expr::exact::Exact;
use crate::expr::failure::Outcome;
use crate::expr::types::Type;
use crate::expr::value::{Value, as_outcome};
use crate::settings::Rounding;
use crate::syntax::number::Numbers;
use crate::syntax::style::Style;

const NUMBER: Type = Type::NUMBER;
const SPELT: &[Type] = &[Type::TEXT.or(NUMBER)];

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("-(number)", &[NUMBER], NUMBER, |call| change(call, Exact::negated)),
    Function::new("abs(number)", &[NUMBER], NUMBER, |call| change(call, Exact::abs)),
    Function::new("floor(number)", &[NUMBER], NUMBER, |call| change(call, Exact::floor)),
    Function::new("ceil(number)", &[NUMBER], NUMBER, |call| change(call, |number| number.negated().floor().negated())),
    Function::new("round(number, places, 'half_up')", &[NUMBER; 2], NUMBER, round)
        .last_optional()
        .with_options(rounding),
    Function::new("decimal(value, 'thousands', 'decimal mark')", SPELT, NUMBER, |call| read(call).map(Value::Number))
        .with_options(|options, _| separators(Kind::Decimal, options)),
    Function::new("int(value, 'thousands', 'decimal mark')", SPELT, NUMBER, |call| integer(read(call)?.whole()?))
        .with_options(|options, _| separators(Kind::Integer, options)),
];

fn change(call: &Call<'_>, change: fn(Exact) -> Exact) -> Outcome<Value<'static>> {
    call.values[0].number().map(change).map(Value::Number)
}

fn rounding(options: &[&str], _: &TimeZone) -> Result<Prepared, String> {
    let rounding = match options {
        [] => Ok(Rounding::HalfUp),
        [name] => Rounding::deserialize(StrDeserializer::<Error>::new(name)).map_err(|error| error.to_string()),
        _ => Err(WRONG_COUNT.into()),
    };
    rounding.map(Prepared::Rounding)
}

fn round(call: &Call<'_>) -> Outcome<Value<'static>> {
    let Prepared::Rounding(rounding) = call.prepared else { return unprepared() };
    call.values[0].number()?.rounded(call.count(1)?.unwrap_or(0), *rounding).map(Value::Number)
}

fn separators(kind: Kind, options: &[&str]) -> Result<Prepared, String> {
    let option = |place: usize| options.get(place).copied().filter(|option| !option.is_empty());
    let style = match options.len() {
        0 => None,
        1 | 2 => Some(Style::declared(option(0), option(1)).map_err(|(_, why)| why)?),
        _ => return Err(WRONG_COUNT.into()),
    };
    Ok(Prepared::Numbers(Numbers { style, ..Numbers::standard(kind) }))
}

fn read(call: &Call<'_>) -> Outcome<Exact> {
    let (Value::Text(text), Prepared::Numbers(numbers)) = (&call.values[0], call.prepared) else {
        return call.values[0].number();
    };
    let mut canonical = String::new();
    as_outcome(numbers.read(text.trim(), &mut canonical))?;
    Exact::parse(&canonical)
}
