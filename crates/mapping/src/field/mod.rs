//! One field: from a raw value to a checked cell.
//!
//! The order is: trim, blanks, respell, translate or read as the type, then the rules.

mod disk_table;
mod fallbacks;
mod invisible;
mod list;
mod load;
mod lookup;
mod respell;
mod role;
mod rules;
mod table;

use bydawn_core::Cell;
use bydawn_core::format::Raw;

use crate::settings::Rounding;
use crate::syntax::{Checked, Syntax, invalid, quoted, same_letters, written};
use fallbacks::{Fallback, Fallbacks};
pub use invisible::key_text;
pub(crate) use invisible::{is_printable, trimmed, visible};
use list::ListReader;
pub(crate) use list::pieces;
pub(crate) use load::JobContext;
use respell::Respell;
pub(crate) use role::Role;
use rules::Rules;
pub(crate) use table::LOOKUP_FAILED;
use table::Table;

#[derive(Debug)]
pub(crate) struct Field {
    /// Whether a text needs nothing but trimming.
    pub plain: bool,
    /// Whether a bad value becomes null.
    pub degrades: bool,
    pub is_key: bool,
    /// Whether it is part of the key, the locale or the effective date.
    pub identifies: bool,
    /// Set if the value is a list. The settings below are then for each element.
    list: Option<Box<ListReader>>,
    trim: bool,
    null_values: Vec<String>,
    fallbacks: Fallbacks,
    respell: Respell,
    table: Option<Table>,
    syntax: Syntax,
    rules: Rules,
}

/// Reused from field to field.
#[derive(Default)]
pub(crate) struct Scratch {
    value: Steps,
    list: String,
}

/// Room for a value at each step.
#[derive(Default)]
struct Steps {
    visible: String,
    respelt: String,
    listed: String,
    typed: String,
    rounded: String,
}

impl Field {
    /// Whether some value, or the lack of one, leaves the target's value as it is.
    pub fn may_keep(&self) -> bool {
        self.fallbacks.may_keep() || self.list.as_ref().is_some_and(|list| list.blanks.may_keep())
    }

    pub fn keeps_when_missing(&self) -> bool {
        matches!(self.list.as_ref().map_or(&self.fallbacks, |list| &list.blanks).missing, Fallback::Keep)
    }

    /// The places to which the field rounds, and how.
    pub fn rounding(&self) -> Option<(usize, Rounding)> {
        self.rules.scale.and_then(|(places, rounding)| Some((places, rounding?)))
    }

    #[inline]
    pub fn apply<'a>(&'a self, raw: Raw<'a>, scratch: &'a mut Scratch) -> Checked<Cell<'a>> {
        match &self.list {
            None => self.apply_to_one(raw, &mut scratch.value),
            Some(list) => self.apply_to_list(list, raw, scratch),
        }
    }

    fn apply_to_list<'a>(&self, list: &'a ListReader, raw: Raw<'_>, scratch: &'a mut Scratch) -> Checked<Cell<'a>> {
        let means_null = |text: &str| self.null_values.iter().any(|null| same_letters(null, trimmed(text)));
        let raw = if matches!(raw, Raw::Text(text) if means_null(text)) { Raw::Null } else { raw };
        list.read(raw, &mut scratch.list, |element, add| {
            let cell = self.apply_to_one(element, &mut scratch.value)?;
            cell.value().into_iter().for_each(add);
            Ok(cell != Cell::Keep)
        })
    }

    fn apply_to_one<'a>(&'a self, raw: Raw<'a>, scratch: &'a mut Steps) -> Checked<Cell<'a>> {
        let text = match raw {
            Raw::Missing => return self.fallbacks.missing.cell(|| invalid("required", "is required, but missing")),
            Raw::Null => return self.fallbacks.null.cell(|| invalid("required", "is required, but null")),
            Raw::Unreadable(why) => return invalid("unreadable", why),
            _ if self.is_key => visible(written(raw), &mut scratch.visible),
            _ => written(raw),
        };
        let text = if self.trim { trimmed(text) } else { text };
        if self.null_values.iter().any(|null| same_letters(null, text)) {
            let refusal = || invalid("required", format!("is required, but {} is one of `null_values`", quoted(text)));
            return self.fallbacks.null.cell(refusal);
        }
        let empty = || self.fallbacks.empty.cell(|| invalid("required", "is required, but empty"));
        if text.is_empty() && self.table.as_ref().is_none_or(|table| !table.lists_empty) {
            return empty();
        }
        let text = self.respell.apply(text, &mut scratch.respelt);
        let listed = match &self.table {
            Some(table) => Some((table, table.get(text, &mut scratch.listed)?)),
            None => None,
        };
        let value = match (listed, &self.fallbacks.unlisted) {
            (Some((_, Some(""))), _) => return empty(),
            (Some((_, Some(value))), _) => value,
            (Some((table, None)), Some(fallback)) => return fallback.cell(|| table.refuse(text)),
            _ => self.syntax.read(raw, text, &mut scratch.typed)?,
        };
        self.rules.apply(value, &mut scratch.rounded).map(Cell::Value)
    }
}
