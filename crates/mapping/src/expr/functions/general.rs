//! Functions of any type.

use std::cmp::Ordering;

use super::function::{Call, Function, integer, text};
use crate::expr::failure::Outcome;
use crate::expr::types::Type;
use crate::expr::value::{Value, as_outcome};
use crate::syntax::Booleans;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("!(test)", &[Type::BOOLEAN], Type::BOOLEAN, |call| Ok(Value::Boolean(!call.values[0].boolean()?))),
    Function::new("string(value)", &[Type::SINGLE], Type::TEXT, |call| text(call.spelling()?)),
    Function::new("bool(value)", &[Type::SINGLE], Type::BOOLEAN, |call| match call.values[0] {
        Value::Null => Ok(Value::Null),
        _ => as_outcome(Booleans::new(None, None).read(call.spelling()?.trim())).map(Value::Boolean),
    }),
    Function::new("size(text or list)", &[Type::TEXT.or(Type::LIST)], Type::NUMBER, |call| match &call.values[0] {
        Value::List(items) => integer(items.len()),
        other => integer(other.text()?.chars().count()),
    }),
    Function::new("isEmpty(value)", &[Type::ANY], Type::BOOLEAN, |call| {
        Ok(Value::Boolean(match &call.values[0] {
            Value::Text(text) => text.trim().is_empty(),
            Value::List(items) => items.is_empty(),
            other => matches!(other, Value::Null),
        }))
    }),
    Function::new("isText(value)", &[Type::ANY], Type::BOOLEAN, |call| is(call, Type::TEXT)),
    Function::new("isNumber(value)", &[Type::ANY], Type::BOOLEAN, |call| is(call, Type::NUMBER)),
    Function::new("min(a, b)", &[Type::ORDERED; 2], Type::ORDERED, |call| extreme(call, Ordering::Less)),
    Function::new("max(a, b)", &[Type::ORDERED; 2], Type::ORDERED, |call| extreme(call, Ordering::Greater)),
];

fn is(call: &Call<'_>, wanted: Type) -> Outcome<Value<'static>> {
    Ok(Value::Boolean(call.values[0].type_of() == wanted))
}

fn extreme(call: &Call<'_>, wanted: Ordering) -> Outcome<Value<'static>> {
    let second_wins = call.values[1].compare(&call.values[0])? == wanted;
    match &call.values[usize::from(second_wins)] {
        Value::Number(number) => Ok(Value::Number(*number)),
        Value::Date(date) => Ok(Value::Date(*date)),
        Value::Datetime(instant) => Ok(Value::Datetime(*instant)),
        other => text(other.text()?),
    }
}
