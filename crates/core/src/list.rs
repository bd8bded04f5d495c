//! The value of a column with `list = true`: a compact JSON array of canonical values, none of them null.
//!
//! Integers, decimals and booleans are bare, and the other kinds are strings: `[1.50,2]`, `["2026-03-01"]`.

use std::borrow::Cow;

use crate::{Kind, json};

/// The canonical values in a list. Text that is not such a list ends it early; it does not panic.
pub fn elements(list: &str) -> impl Iterator<Item = Cow<'_, str>> + Clone {
    let mut rest = list;
    std::iter::from_fn(move || {
        rest = rest.strip_prefix(['[', ','])?;
        let (element, after) = if rest.starts_with('"') {
            json::take_string(rest)?
        } else {
            let (bare, after) = rest.split_at(rest.find([',', ']']).filter(|&end| end > 0)?);
            (bare.into(), after)
        };
        rest = after;
        Some(element)
    })
}

/// Adds a canonical value to the list in `out`, which starts as `[]`.
pub fn push(out: &mut String, kind: Kind, element: &str) {
    out.pop();
    if out.len() > 1 {
        out.push(',');
    }
    match kind {
        Kind::Integer | Kind::Decimal | Kind::Boolean | Kind::Json => out.push_str(element),
        Kind::Text | Kind::Date | Kind::Datetime => json::push_string(out, element),
    }
    out.push(']');
}

/// The list of these canonical values.
pub fn of(kind: Kind, elements: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut list = String::from("[]");
    elements.into_iter().for_each(|element| push(&mut list, kind, element.as_ref()));
    list
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elements_come_back_as_they_went_in() {
        let texts = ["a,b", "", "\"]\\", "é\n"];
        assert_eq!(elements(&of(Kind::Text, texts)).collect::<Vec<_>>(), texts);
        assert_eq!(of(Kind::Decimal, ["1.50", "-2"]), "[1.50,-2]");
        assert_eq!(elements("[1.50,-2]").collect::<Vec<_>>(), ["1.50", "-2"]);
        assert_eq!(elements("[]").count(), 0);
    }
}
