//! Evaluates an expression for one record.

use bydawn_core::Cell;
use bydawn_core::format::RawRecord;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::failure::{Failure, MOST_WORK, Outcome};
use super::node::{Expression, Loop, Node};
use super::value::Value;
use crate::cells::Cells;

/// What an expression can see.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub raw: &'a RawRecord,
    pub cells: &'a Cells,
    pub night: Date,
    pub zone: &'a TimeZone,
}

impl Expression {
    pub fn evaluate<'a>(&'a self, record: Record<'a>) -> Outcome<Value<'a>> {
        Evaluation { record, locals: Vec::new(), work: 0 }.value(&self.root)
    }
}

struct Evaluation<'a> {
    record: Record<'a>,
    locals: Vec<Value<'a>>,
    work: usize,
}

impl<'a> Evaluation<'a> {
    fn value(&mut self, node: &'a Node) -> Outcome<Value<'a>> {
        self.charge(0)?;
        let value = match node {
            Node::Constant(Value::Text(text)) => Value::Text(text.as_ref().into()),
            Node::Constant(value) => value.clone(),
            Node::Field(column, kind) => match self.record.cells.valid(*column).ok_or(Failure::InvalidField)? {
                Cell::Value(text) => Value::of_field(*kind, text)?,
                Cell::Null | Cell::Keep => Value::Null,
            },
            Node::ListField(column, kind) => match self.record.cells.valid(*column).ok_or(Failure::InvalidField)? {
                Cell::Value(text) => Value::of_list(*kind, text)?,
                Cell::Null | Cell::Keep => Value::Null,
            },
            Node::Source(input) => Value::of_source(self.record.raw.get(*input), self.record.zone)?,
            Node::Has(input) => Value::Boolean(!self.record.raw.is_missing(*input)),
            Node::Night => Value::Date(self.record.night),
            Node::Local(place) => self.locals[*place].clone(),
            Node::Call(function, arguments, prepared) => {
                function.call(&self.values(arguments)?, prepared, self.record.zone)?
            }
            // The nodes below make no new value, so they add nothing to the work that their operands have counted.
            Node::Gathered(place) => return Ok(std::mem::take(&mut self.locals[*place])),
            Node::List(items) => return self.values(items).map(Value::List),
            Node::Operator(operator, operands) => {
                return operator.apply(self.value(&operands[0])?, self.value(&operands[1])?);
            }
            Node::SettledBy(settling, operands) => return self.settle(*settling, operands).map(Value::Boolean),
            Node::Conditional(parts) => {
                let holds = self.value(&parts[0])?.boolean()?;
                return self.value(&parts[if holds { 1 } else { 2 }]);
            }
            Node::Try(choices) => return self.first(choices, |outcome| !matches!(outcome, Err(Failure::Message(_)))),
            Node::Coalesce(choices) => return self.first(choices, |outcome| !matches!(outcome, Ok(Value::Null))),
            Node::Loop(each) => return self.each(each),
        };
        self.charge(value.weight()).and(Ok(value))
    }

    fn charge(&mut self, bytes: usize) -> Outcome<()> {
        self.work += size_of::<Value<'_>>() / 2 + bytes;
        if self.work > MOST_WORK { Err(Failure::TooMuchWork) } else { Ok(()) }
    }

    fn values(&mut self, nodes: &'a [Node]) -> Outcome<Vec<Value<'a>>> {
        nodes.iter().map(|node| self.value(node)).collect()
    }

    fn settle(&mut self, settling: bool, operands: &'a [Node]) -> Outcome<bool> {
        let mut outcome = Ok(!settling);
        for operand in operands {
            match self.value(operand).and_then(|value| value.boolean()) {
                Ok(value) if value == settling => return Ok(settling),
                Ok(_) => {}
                // An invalid field outranks other failures, or `try` could hide it.
                Err(failure) if matches!(outcome, Ok(_) | Err(Failure::Message(_))) => outcome = Err(failure),
                Err(_) => {}
            }
        }
        outcome
    }

    /// Evaluates the choices in order. Returns the first outcome that `will_do` accepts, or else the last.
    fn first(&mut self, choices: &'a [Node], will_do: fn(&Outcome<Value<'a>>) -> bool) -> Outcome<Value<'a>> {
        let mut outcome = Ok(Value::Null);
        for choice in choices {
            outcome = self.value(choice);
            if will_do(&outcome) {
                break;
            }
        }
        outcome
    }

    /// A step reads what was gathered once, so a growing list is moved along and never copied.
    fn each(&mut self, each: &'a Loop) -> Outcome<Value<'a>> {
        let items = self.value(&each.list)?.list()?.to_vec();
        let base = self.locals.len();
        let mut gathered = self.value(&each.start)?;
        let steps = items.into_iter().map(|item| (item, &each.step));
        for (item, node) in steps.chain([(Value::Null, &each.result)]) {
            self.locals.extend([gathered, item]);
            let outcome = self.value(node);
            self.locals.truncate(base);
            gathered = outcome?;
        }
        Ok(gathered)
    }
}
