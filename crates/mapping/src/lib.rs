//! bydawn's fields: types, rules, look-ups and expressions.
#![allow(dead_code)]

mod field;
mod inputs;
mod load;
mod mapping;
mod settings;
mod syntax;

pub use load::load;
pub use settings::{FieldSettings, FieldTable, Roles, RuleSettings};
