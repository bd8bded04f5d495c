//! bydawn's fields: types, rules, look-ups and expressions.

mod cells;
mod children;
mod condition;
mod expr;
mod field;
mod guess;
mod inputs;
mod load;
mod load_children;
mod load_row;
mod mapping;
mod program;
mod row;
mod settings;
mod syntax;

pub use condition::condition;
pub use field::key_text;
pub use guess::{Guess, Proposal};
pub use load::load;
pub use settings::{ChildSettings, FieldSettings, FieldTable, Names, Roles, RuleSettings};
