//! One write's references: where their values stand in a row, and the row with those values replaced.
//!
//! A reference stands for a whole column, for each element of a list, or for one member of each of a nested column's
//! lines. The last is named `column.member`.

use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;

use bydawn_core::target::{Lookup, Nested, Reference, Resolved, Write};
use bydawn_core::{Cell, Column, Context, Kind, Problem, Result, Row, RowBuf, list};

use crate::json::Body;
use crate::resolver::Resolver;
use crate::{common, lists};

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    ToService,
    ToJob,
}

pub struct References {
    pub write: Write,
    /// One for each of the write's references, in order.
    pub resolvers: Vec<Resolver>,
}

/// What each reference's values come to, for the values that some rows have.
pub struct Answers<'a> {
    references: &'a References,
    direction: Direction,
    columns: &'a [Column],
    by_reference: Vec<HashMap<String, Resolved>>,
}

/// A value that has no single match.
pub struct Unmatched {
    pub problem: Problem,
    pub has_no_row: bool,
}

/// A reference's column, as the service's own write has it. Text is how any id travels unchanged.
fn as_text(column: &Column) -> Column {
    Column { kind: Kind::Text, ..column.clone() }
}

impl References {
    /// Adds the writes through which the references are searched to `writes`.
    pub fn new(write: Write, writes: &mut Vec<Write>) -> Self {
        let columns = write.key.iter().chain(&write.values).map(|column| (column.name.clone(), column.kind));
        let members = write.nested.iter().flat_map(|it| it.members.iter().map(move |one| (it.path_of(one), one.kind)));
        let kinds: HashMap<_, _> = columns.chain(members).collect();
        let resolver = |reference: &Reference| {
            Resolver::new(reference, kinds.get(&reference.column).copied().unwrap_or_default(), write.position, writes)
        };
        Self { resolvers: write.references.iter().map(resolver).collect(), write }
    }

    fn place_of(&self, name: &str) -> Option<usize> {
        self.write.references.iter().position(|reference| reference.column == name)
    }

    pub fn resolver(&self, column: &str) -> Option<&Resolver> {
        self.place_of(column).map(|place| &self.resolvers[place])
    }

    /// The lines that a column holds, if one of their members is a reference.
    fn lines_with_references(&self, column: &str) -> Option<&Nested> {
        let has_one = |nested: &&Nested| nested.members.iter().any(|it| self.place_of(&nested.path_of(it)).is_some());
        common::nested(&self.write, column).filter(has_one)
    }

    /// Whether the service gets other values in this column than the job has.
    pub fn changes(&self, column: &str) -> bool {
        self.place_of(column).is_some() || self.lines_with_references(column).is_some()
    }

    /// Calls `replace` with the place of the reference and the value, for each value that a row has for one.
    fn rewrite<E>(
        &self,
        (columns, direction): (&[Column], Direction),
        row: Row<'_>,
        replace: &mut dyn FnMut(usize, &str) -> Result<String, E>,
    ) -> Result<RowBuf, E> {
        let mut rewritten = RowBuf::default();
        for (column, cell) in columns.iter().zip(row) {
            let new = match (cell.value(), self.place_of(&column.name), self.lines_with_references(&column.name)) {
                (Some(value), Some(place), _) if column.list => {
                    let elements = list::elements(value).map(|element| replace(place, &element));
                    let elements = elements.collect::<Result<Vec<_>, E>>()?;
                    let kind = if direction == Direction::ToJob { column.kind } else { Kind::Text };
                    Some(lists::from_elements(kind, elements.iter().map(String::as_str)))
                }
                (Some(value), Some(place), _) => Some(replace(place, value)?),
                (Some(value), None, Some(nested)) => Some(self.rewrite_lines(nested, direction, value, replace)?),
                _ => None,
            };
            rewritten.push(new.as_deref().map_or(cell, Cell::Value));
        }
        Ok(rewritten)
    }

    fn rewrite_lines<E>(
        &self,
        nested: &Nested,
        direction: Direction,
        value: &str,
        replace: &mut dyn FnMut(usize, &str) -> Result<String, E>,
    ) -> Result<String, E> {
        let places: Vec<_> = nested.members.iter().map(|member| self.place_of(&nested.path_of(member))).collect();
        let mut rewrite = |cells: &[Cell<'_>]| {
            let mut line = Body::new();
            for ((member, place), &cell) in nested.members.iter().zip(&places).zip(cells) {
                let Some((place, value)) = place.zip(cell.value()) else {
                    line.cell(&member.name, member.whole_kind(), cell);
                    continue;
                };
                let kind = if direction == Direction::ToJob { member.kind } else { Kind::Text };
                line.cell(&member.name, kind, Cell::Value(&replace(place, value)?));
            }
            Ok(line)
        };
        let lines = lists::lines(value);
        let lines = lines.iter().map(|line| lists::with_cells(line, &nested.members, &mut rewrite));
        Ok(String::from_utf8_lossy(&lists::array(lines.collect::<Result<Vec<_>, E>>()?)).into_owned())
    }

    /// Makes one search for each reference among the `columns`, which the `rows` have.
    pub fn ask<'a, 'r>(
        &'a self,
        cx: &Context,
        lookup: &mut dyn Lookup,
        (columns, direction): (&'a [Column], Direction),
        rows: impl Iterator<Item = Row<'r>>,
    ) -> Result<Answers<'a>> {
        let mut values = vec![BTreeSet::new(); self.resolvers.len()];
        for row in rows {
            let Ok(_) = self.rewrite::<Infallible>((columns, direction), row, &mut |place, value| {
                values[place].insert(value.to_owned());
                Ok(String::new())
            });
        }
        let search = |(resolver, values): (&Resolver, BTreeSet<String>)| match direction {
            Direction::ToService => resolver.forward.find(cx, lookup, values),
            Direction::ToJob => resolver.backward.find(cx, lookup, values),
        };
        let by_reference = self.resolvers.iter().zip(values).map(search).collect::<Result<_>>()?;
        Ok(Answers { references: self, direction, columns, by_reference })
    }
}

impl Answers<'_> {
    /// The row with each reference's value replaced. `otherwise` is asked about a value that has no single match.
    fn replace<E>(
        &self,
        row: Row<'_>,
        otherwise: impl Fn(&Reference, &str, &Resolved) -> Result<String, E>,
    ) -> Result<RowBuf, E> {
        self.references.rewrite((self.columns, self.direction), row, &mut |place, value| match self.by_reference[place]
            .get(value)
            .unwrap_or(&Resolved::Nothing)
        {
            Resolved::One(other) => Ok(other.clone()),
            resolved => otherwise(&self.references.write.references[place], value, resolved),
        })
    }

    /// Fails with the first value that has no single match.
    pub fn strictly(&self, row: Row<'_>) -> Result<RowBuf, Unmatched> {
        self.replace(row, |reference, value, resolved| match reference.problem(value, resolved) {
            Some(problem) => Err(Unmatched { problem, has_no_row: *resolved == Resolved::Nothing }),
            None => Ok(value.to_owned()),
        })
    }

    /// For what the service has. An id that leads to no row is marked, so that it cannot pass for a value of the job's.
    pub fn leniently(&self, row: Row<'_>) -> RowBuf {
        let Ok(row) = self.replace::<Infallible>(row, |reference, id, _| Ok(format!("({} {id})", reference.taken)));
        row
    }
}

/// These columns of a write, as the service has them.
pub fn plain_columns(write: &Write, columns: &[Column]) -> Vec<Column> {
    let plain =
        |column: &Column| if write.reference(&column.name).is_some() { as_text(column) } else { column.clone() };
    columns.iter().map(plain).collect()
}

/// A write's nested columns, as the service has them.
pub fn plain_nested(write: &Write) -> Vec<Nested> {
    let plain = |nested: &Nested| {
        let is_reference = |member: &Column| write.reference(&nested.path_of(member)).is_some();
        let members = nested.members.iter().map(|it| if is_reference(it) { as_text(it) } else { it.clone() });
        Nested { column: nested.column.clone(), members: members.collect() }
    };
    write.nested.iter().map(plain).collect()
}
