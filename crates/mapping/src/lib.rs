//! bydawn's fields: types, rules, look-ups and expressions.

mod cells;
mod expr;
mod field;
mod guess;
mod inputs;
mod load;
mod mapping;
mod program;
mod settings;
mod syntax;

pub use field::key_text;
pub use guess::{Guess, Proposal};
pub use load::load;
pub use settings::{FieldSettings, FieldTable, Roles, RuleSettings};
