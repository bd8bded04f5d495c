//! A field with `list = true`: each element is read and checked as a single value of the field would be.

use bydawn_core::format::Raw;
use bydawn_core::{Cell, Kind, Problem, list};

use super::fallbacks::{Fallback, Fallbacks};
use super::invisible::trimmed;
use crate::syntax::{Checked, invalid};

/// The pieces of a text between its separators. Those with nothing in them are left out.
pub(crate) fn pieces<'a>(text: &'a str, separator: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(separator).filter(|piece| !trimmed(piece).is_empty())
}

#[derive(Debug)]
pub(super) struct ListReader {
    kind: Kind,
    split: Option<String>,
    is_required: bool,
    /// What stands in for the whole list.
    pub blanks: Fallbacks,
}

impl ListReader {
    /// Takes over the field's fallbacks for the whole list, and leaves those that suit one element.
    pub fn new(kind: Kind, split: Option<String>, is_required: bool, fallbacks: &mut Fallbacks) -> Self {
        let whole = |fallback: &mut Fallback| match std::mem::replace(fallback, Fallback::Null) {
            Fallback::Value(value) => Fallback::Value(list::of(kind, Some(value).filter(|value| !value.is_empty()))),
            other => other,
        };
        let Fallbacks { missing, null, empty, .. } = fallbacks;
        let blanks = Fallbacks { missing: whole(missing), null: whole(null), empty: whole(empty), unlisted: None };
        Self { kind, split, is_required, blanks }
    }

    /// `element` checks one value, and adds it to the list unless a setting makes it null. It returns false if a
    /// setting keeps the target's value.
    pub fn read<'a>(
        &'a self,
        raw: Raw<'_>,
        out: &'a mut String,
        mut element: impl FnMut(Raw<'_>, &mut dyn FnMut(&str)) -> Checked<bool>,
    ) -> Checked<Cell<'a>> {
        let is_blank = |value: Raw<'_>| matches!(value, Raw::Text(text) if trimmed(text).is_empty());
        let (single, several) = match raw {
            Raw::Missing => return self.blanks.missing.cell(|| invalid("required", "is required, but missing")),
            Raw::Null => return self.blanks.null.cell(|| invalid("required", "is required, but null")),
            Raw::Unreadable(why) => return invalid("unreadable", why),
            Raw::List(several) => (None, Some(several.elements())),
            single => (Some(single), None),
        };
        let values = single.into_iter().chain(several.into_iter().flatten());
        if values.clone().count() == 1 && values.clone().all(is_blank) {
            return self.blanks.empty.cell(|| invalid("required", "is required, but empty"));
        }
        out.clear();
        out.push_str("[]");
        let mut count = 0;
        let mut is_kept = false;
        let mut add = |value: Raw<'_>| {
            count += 1;
            let outcome = match value {
                Raw::Null => invalid("required", "is null, which a list cannot hold"),
                _ if is_blank(value) => invalid("required", "is empty, which a list cannot hold"),
                _ => element(value, &mut |value| list::push(out, self.kind, value)),
            };
            let numbered =
                |it: Box<Problem>| Box::new(Problem::new(it.code, format!("element {count}: {}", it.message)));
            is_kept |= !outcome.map_err(numbered)?;
            Checked::Ok(())
        };
        for value in values {
            match (value, &self.split) {
                (Raw::Text(text), Some(separator)) => pieces(text, separator).map(Raw::Text).try_for_each(&mut add)?,
                _ => add(value)?,
            }
        }
        match out.as_str() {
            _ if is_kept => Ok(Cell::Keep),
            "[]" if self.is_required => invalid("required", "is required, but has no element"),
            list => Ok(Cell::Value(list)),
        }
    }
}
