//! Expressions in CEL's syntax.
//!
//! The `cel` crate parses them. Its interpreter is not used: it has floats where we need exact decimals, and calls
//! `3 == '3'` false where we must refuse it. The tree is compiled to [`Node`]s, with names resolved and types checked.

mod compile;
mod eval;
mod exact;
mod functions;
mod operators;
mod parse;
mod types;
mod value;

use bydawn_core::Kind;

pub(crate) use compile::{Scope, compile};
pub(crate) use eval::Record;
use functions::{Function, Prepared};
use operators::Operator;
pub(crate) use types::Type;
pub(crate) use value::Value;

/// The most bytes of text and lists that an expression may make for one record. Each step counts as a few.
const MOST_WORK: usize = 8 << 20;

pub(crate) struct Expression {
    root: Node,
    /// The columns that it reads.
    pub columns: Vec<usize>,
    /// The inputs that it reads without asking whether they are there.
    pub needed_inputs: Vec<usize>,
}

/// Why an expression has no value.
#[derive(Debug)]
pub(crate) enum Failure {
    /// `try` goes on to its next choice after this kind alone.
    Said(String),
    /// It reads a field that is invalid, and so has been reported already.
    InvalidField,
    TooMuchWork,
}

impl Failure {
    pub fn message(self) -> Option<String> {
        match self {
            Self::Said(message) => Some(message),
            Self::InvalidField => None,
            Self::TooMuchWork => Some(format!("it passes the limit of {}MB of work for a record", MOST_WORK >> 20)),
        }
    }
}

impl<T: Into<String>> From<T> for Failure {
    fn from(message: T) -> Self {
        Self::Said(message.into())
    }
}

type Outcome<T> = Result<T, Failure>;

enum Node {
    Constant(Value<'static>),
    Field(usize, Kind),
    Source(usize),
    Has(usize),
    Night,
    /// A variable of an enclosing [`Loop`], counted from the outermost.
    Local(usize),
    /// What an enclosing [`Loop`] has gathered so far.
    Gathered(usize),
    List(Vec<Node>),
    Operator(Operator, Box<[Node; 2]>),
    /// `&&` is settled by a false operand and `||` by a true one, even if the other fails.
    SettledBy(bool, Vec<Node>),
    Conditional(Box<[Node; 3]>),
    Try(Vec<Node>),
    Coalesce(Vec<Node>),
    Call(&'static Function, Vec<Node>, Prepared),
    Loop(Box<Loop>),
}

/// What CEL's `exists`, `all`, `exists_one`, `map` and `filter` expand to.
struct Loop {
    list: Node,
    start: Node,
    step: Node,
    result: Node,
}
