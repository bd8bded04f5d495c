//! What one call writes to an entity, and its JSON.

use bydawn_core::target::Change;
use bydawn_core::{Cell, Kind, Problem, list};
use schemars::JsonSchema;
use serde::Deserialize;

use super::query::{escape_literal, text};
use super::schema::{EntitySet, Field, Holds, IS_ACTIVE};
use crate::changes::{flag_cell, value_cells};
use crate::common;
use crate::json::{Body, Record};
use crate::lists;
use crate::spelling::{canonical, count_significant_digits};

/// How an association is written.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AssociationStyle {
    /// `"Unit": {"@id": "Units('EA')"}`, as Mendix and OData 4.01 have it.
    #[default]
    Id,
    /// `"Unit@odata.bind": "Units('EA')"`, as OData 4.0 has it.
    Bind,
}

/// How wide numbers are written.
#[derive(Clone, Copy, PartialEq)]
pub enum Numbers {
    Bare,
    /// As strings, which the media type must announce with `IEEE754Compatible`.
    Quoted,
}

pub struct Content<'a> {
    cells: Vec<(Field, Cell<'a>)>,
    is_new: bool,
    style: AssociationStyle,
    /// Whether it says that it is the entity itself, and no draft.
    pub names_active: bool,
}

/// Whether JavaScript would read a plain number exactly, and write it out again without an exponent.
fn survives_a_double(number: &str) -> bool {
    let unsigned = number.trim_start_matches('-');
    let whole_digits = unsigned.split('.').next().unwrap_or_default().len();
    let digits = count_significant_digits(unsigned);
    digits == 0 || (digits <= 15 && whole_digits <= 15 && !unsigned.starts_with("0.000000"))
}

/// Whether a cell has a number that a service which reads JSON numbers as doubles would change or refuse.
fn has_wide_number(field: &Field, cell: Cell<'_>) -> bool {
    let is_wide =
        |value: &str| field.is_wide_number && canonical(field.kind, value).is_some_and(|it| !survives_a_double(&it));
    cell.value().is_some_and(|value| match &field.holds {
        Holds::One => is_wide(value),
        Holds::List => list::elements(value).any(|element| is_wide(&element)),
        Holds::Lines { members, fields, .. } => lists::lines(value).iter().any(|line| {
            lists::with_cells(line, members, |cells| {
                fields.iter().zip(cells).any(|(field, cell)| has_wide_number(field, *cell))
            })
        }),
    })
}

/// Adds a property that is no association.
fn write_property(body: &mut Body, field: &Field, cell: Cell<'_>, numbers: Numbers) {
    let written_as = if numbers == Numbers::Quoted && field.is_wide_number { Kind::Text } else { field.kind };
    let spelt = |value: &str| canonical(field.kind, value).as_deref().unwrap_or(value).to_owned();
    match (&field.holds, cell) {
        (_, Cell::Keep) => {}
        (Holds::One, Cell::Null) => body.cell(&field.name, field.kind, cell),
        (Holds::One, Cell::Value(value)) => body.cell(&field.name, written_as, Cell::Value(&spelt(value))),
        // A collection is never null.
        (_, Cell::Null) => body.nest(&field.name, b"[]"),
        (Holds::List, Cell::Value(value)) => {
            body.nest(
                &field.name,
                list::of(written_as, list::elements(value).map(|element| spelt(&element))).as_bytes(),
            );
        }
        (Holds::Lines { members, fields, .. }, Cell::Value(value)) => {
            let write = |cells: &[Cell<'_>]| {
                let mut line = Body::new();
                fields.iter().zip(cells).for_each(|(field, cell)| write_property(&mut line, field, *cell, numbers));
                line
            };
            let lines = lists::lines(value);
            body.nest(&field.name, &lists::array(lines.iter().map(|line| lists::with_cells(line, members, write))));
        }
    }
}

impl<'a> Content<'a> {
    /// A new entity gets its key too. One that exists gets no value that is set only once.
    pub fn new(set: &'a EntitySet, change: &Change<'a>, is_new: bool, style: AssociationStyle) -> Self {
        let write = &set.write;
        let flag = common::flag_column(write);
        let key = write.key.iter().zip(change.key.clone()).filter(|_| is_new);
        let values = value_cells(write, change).chain([flag_cell(write, change.action, is_new)]);
        let cells = key
            .chain(write.values.iter().chain(&flag).zip(values))
            .filter(|(column, _)| is_new || !set.schema().set_once.contains(column))
            .filter(|(column, _)| !(set.has_drafts() && column.name == IS_ACTIVE))
            .map(|(column, cell)| (set.field(column), cell));
        Self { cells: cells.collect(), is_new, style, names_active: false }
    }

    /// The values of properties that are no associations, in the spelling of the service's types.
    fn values(&self) -> impl Iterator<Item = (&Field, String)> {
        let own =
            self.cells.iter().filter(|(field, _)| field.association.is_none() && matches!(field.holds, Holds::One));
        own.filter_map(|(field, cell)| Some((field, canonical(field.kind, cell.value()?)?.into_owned())))
    }

    /// Whether a service that reads JSON numbers as doubles would change or refuse one of them.
    pub fn needs_quoted_numbers(&self) -> bool {
        self.cells.iter().any(|(field, cell)| field.association.is_none() && has_wide_number(field, *cell))
    }

    pub fn sets_association(&self) -> bool {
        self.cells.iter().any(|(field, cell)| field.association.is_some() && cell.value().is_some())
    }

    /// The names of the associations that it sets or clears.
    pub fn associations(&self) -> Vec<&str> {
        let written = self.cells.iter().filter(|(field, cell)| field.association.is_some() && *cell != Cell::Keep);
        written.map(|(field, _)| field.name.as_str()).collect()
    }

    /// Whether an entity, read with its [`associations`](Self::associations), already has every value.
    pub fn is_held_by(&self, entity: &Record<'_>) -> bool {
        self.cells.iter().all(|(field, cell)| match (cell, text(entity, field)) {
            (Cell::Keep, _) | (Cell::Null, None) => true,
            (Cell::Value(value), Some(held)) if !matches!(field.holds, Holds::One) => Kind::Json.same(value, &held),
            (Cell::Value(value), Some(held)) => {
                let both = canonical(field.kind, value).zip(canonical(field.kind, &held));
                both.is_some_and(|(value, held)| field.kind.same(&value, &held))
            }
            _ => false,
        })
    }

    pub fn json(&self, numbers: Numbers) -> Vec<u8> {
        let mut body = Body::new();
        for (field, cell) in &self.cells {
            let Some(related) = &field.association else {
                write_property(&mut body, field, *cell, numbers);
                continue;
            };
            let address = cell
                .value()
                .map(|key| format!("{}({})", related.to, escape_literal(field.literal(key).as_deref().unwrap_or(key))));
            match (self.style, address.as_deref()) {
                (_, None) if self.is_new => {}
                (AssociationStyle::Id, Some(address)) => body.pointer(&field.name, "@id", address),
                (AssociationStyle::Id, None) => body.cell(&field.name, Kind::Text, *cell),
                (AssociationStyle::Bind, address) => {
                    body.cell(&format!("{}@odata.bind", field.name), Kind::Text, address.map_or(*cell, Cell::Value));
                }
            }
        }
        if self.names_active {
            body.cell(IS_ACTIVE, Kind::Boolean, Cell::Value("true"));
        }
        body.finish()
    }

    /// A decimal or an instant that the `entity` in the service's reply has otherwise than it was sent.
    ///
    /// `$metadata` may promise more digits than the database behind the service keeps.
    pub fn altered_value(&self, entity: &Record<'_>) -> Option<Problem> {
        let may_be_cut =
            |field: &Field| field.kind == Kind::Datetime || (field.kind == Kind::Decimal && field.is_wide_number);
        self.values().filter(|(field, _)| may_be_cut(field)).find_map(|(field, sent)| {
            let kept = entity.text(&field.name)?;
            let kept = canonical(field.kind, &kept).filter(|kept| !field.kind.same(kept, &sent))?;
            let message = format!("the service took the record, but has {kept} in place of {sent}");
            Some(Problem::new("altered", message).in_field(&field.name))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_and_tiny_numbers_do_not_survive_a_double() {
        assert!(["0", "0.0000000", "-10.50", "0.000001", "999999999999999"].into_iter().all(survives_a_double));
        assert!(!["9007199254740993", "-0.0000001", "1000000000000000000000"].into_iter().any(survives_a_double));
    }
}
