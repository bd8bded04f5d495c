//! The operators that evaluate both of their operands. None of them converts a type.

use std::cmp::Ordering;

use cel::common::ast::operators as cel;

use super::exact::Exact;
use super::failure::Outcome;
use super::types::Type;
use super::value::{Value, mismatch};

#[derive(Clone, Copy)]
pub(super) enum Operator {
    /// `==` if true, `!=` if false.
    Equal(bool),
    Order(fn(Ordering) -> bool),
    Add,
    Arithmetic(&'static str, fn(Exact, Exact) -> Outcome<Exact>),
    In,
    Index,
}

impl Operator {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            cel::EQUALS => Self::Equal(true),
            cel::NOT_EQUALS => Self::Equal(false),
            cel::LESS => Self::Order(Ordering::is_lt),
            cel::LESS_EQUALS => Self::Order(Ordering::is_le),
            cel::GREATER => Self::Order(Ordering::is_gt),
            cel::GREATER_EQUALS => Self::Order(Ordering::is_ge),
            cel::ADD => Self::Add,
            cel::SUBSTRACT => Self::Arithmetic("subtract", |a, b| a.plus(b.negated())),
            cel::MULTIPLY => Self::Arithmetic("multiply", Exact::times),
            cel::DIVIDE => Self::Arithmetic("divide", Exact::over),
            cel::MODULO => Self::Arithmetic("divide", Exact::remainder),
            cel::IN => Self::In,
            cel::INDEX => Self::Index,
            _ => return None,
        })
    }

    /// The type of the result, unless operands of these types can never work.
    pub fn check(self, a: Type, b: Type) -> Result<Type, String> {
        let shared = |verb, allowed| match a.and(b).and(allowed) {
            Type::NULL => Err(mismatch(verb, a, b)),
            shared => Ok(shared),
        };
        match self {
            Self::Equal(_) if a == Type::NULL || b == Type::NULL => Ok(Type::BOOLEAN),
            Self::Equal(_) => shared("compare", Type::SINGLE).and(Ok(Type::BOOLEAN)),
            Self::Order(_) => shared("compare", Type::ORDERED).and(Ok(Type::BOOLEAN)),
            Self::Add => shared("add", Type::TEXT.or(Type::NUMBER).or(Type::LIST)),
            Self::Arithmetic(verb, _) => shared(verb, Type::NUMBER),
            Self::In => b.expect(Type::LIST).and(Ok(Type::BOOLEAN)),
            Self::Index => a.expect(Type::LIST).and(b.expect(Type::NUMBER)).and(Ok(Type::ANY)),
        }
    }

    pub fn apply<'a>(self, a: Value<'a>, b: Value<'a>) -> Outcome<Value<'a>> {
        Ok(match (self, a, b) {
            (Self::Equal(wanted), a, b) => Value::Boolean(a.equals(&b)? == wanted),
            (Self::Order(holds), a, b) => Value::Boolean(holds(a.compare(&b)?)),
            (Self::Add, Value::Number(a), Value::Number(b)) => Value::Number(a.plus(b)?),
            (Self::Add, Value::Text(a), Value::Text(b)) => Value::Text(a + b),
            (Self::Add, Value::List(mut a), Value::List(b)) => {
                a.extend(b);
                Value::List(a)
            }
            (Self::Add, a, b) => return Err(mismatch("add", a.type_of(), b.type_of()).into()),
            (Self::Arithmetic(_, compute), Value::Number(a), Value::Number(b)) => Value::Number(compute(a, b)?),
            (Self::Arithmetic(verb, _), a, b) => return Err(mismatch(verb, a.type_of(), b.type_of()).into()),
            (Self::In, a, b) => {
                let settled = b.list()?.iter().map(|item| a.equals(item)).find(|equal| !matches!(equal, Ok(false)));
                Value::Boolean(settled.unwrap_or(Ok(false))?)
            }
            (Self::Index, a, b) => {
                let items = a.list()?;
                let place = b.number()?.whole()?;
                let item = usize::try_from(place).ok().and_then(|place| items.get(place));
                item.ok_or_else(|| format!("a list of {} has no item [{place}]", items.len()))?.clone()
            }
        })
    }
}
