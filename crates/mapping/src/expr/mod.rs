//! Expressions in CEL's syntax.
//!
//! The `cel` crate parses them. Its interpreter is not used: it has floats where we need exact decimals, and calls
//! `3 == '3'` false where we must refuse it. The tree is compiled to [`Node`](node::Node)s, with names resolved and
//! types checked.

mod compile;
mod eval;
mod exact;
mod failure;
mod functions;
mod node;
mod operators;
mod parse;
mod types;
mod value;

pub(crate) use compile::{ITEM, Scope, compile};
pub(crate) use eval::Record;
pub(crate) use failure::Failure;
pub(crate) use node::Expression;
pub(crate) use types::Type;
pub(crate) use value::Value;
