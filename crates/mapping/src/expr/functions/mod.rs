//! The functions of expressions.

mod date;
mod function;
mod general;
mod number;
mod text;

use bydawn_core::settings::suggestion;

pub(super) use function::{Function, Prepared};

/// The function of this name. The error suggests what to use in place of an unknown one.
pub(super) fn named(name: &str) -> Result<&'static Function, String> {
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
        let names = all.map(Function::name).chain(["try", "coalesce", "has", "exists", "all", "map", "filter"]);
        format!("there is no function `{name}`{}", suggestion(name, names))
    })
}
