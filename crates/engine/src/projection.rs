//! How a write takes its values from a record, or from one of its children.

use std::ops::Range;

use bydawn_core::children::ChildList;
use bydawn_core::{Cell, Row, RowBuf};
use bydawn_ledger::Id;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::fields::{FieldOf, Fields};
use crate::job::Route;
use crate::list::{List, as_json};

/// Where a row's first cells start, so that they can be reached in any order.
#[derive(Default)]
pub(crate) struct CellIndex(Vec<usize>);

impl CellIndex {
    pub fn scan(&mut self, row: &Row<'_>, cells: usize) {
        let (length, mut rest) = (row.packed().len(), row.clone());
        self.0.clear();
        self.0.push(0);
        for _ in 0..cells {
            rest.next();
            self.0.push(length - rest.packed().len());
        }
    }

    /// A range that ends past the scanned cells runs to the end of the row.
    pub fn cells<'a>(&self, row: &Row<'a>, range: Range<usize>) -> Row<'a> {
        let end = self.0.get(range.end).copied().unwrap_or(row.packed().len());
        Row::from_packed(&row.packed()[self.0[range.start]..end])
    }

    pub fn cell<'a>(&self, row: &Row<'a>, cell: usize) -> Cell<'a> {
        self.cells(row, cell..cell + 1).next().unwrap_or(Cell::Keep)
    }

    pub fn value<'a>(&self, row: &Row<'a>, cell: usize) -> Option<&'a str> {
        self.cell(row, cell).value()
    }
}

/// Where some neighbouring values of a write come from.
enum Piece {
    Record(Range<usize>),
    Child(Range<usize>),
    /// A whole list as JSON: its cell, and the name and column of each member.
    Nested(usize, Box<ChildList>, Vec<(String, usize)>),
}

/// Takes one write's values from a mapped row, a run of neighbouring fields at a time.
pub(crate) struct Projection {
    /// How many of the record's cells must be scanned first.
    pub reach: usize,
    pieces: Vec<Piece>,
    seed: u64,
    /// The places of the values that are no reason to send a row again.
    unhashed: Vec<usize>,
}

impl Projection {
    pub fn new(route: &Route, fields: Fields<'_>) -> Self {
        let mut pieces: Vec<Piece> = Vec::new();
        let mut nests = route.write.nested.iter().zip(&route.nested_columns);
        for &field in &route.fields {
            match (fields.locate(field), pieces.last_mut()) {
                (FieldOf::Item, Some(Piece::Record(run))) if run.end == field => run.end += 1,
                (FieldOf::Item, _) => pieces.push(Piece::Record(field..field + 1)),
                (FieldOf::Child(_, column), Some(Piece::Child(run))) if run.end == column => run.end += 1,
                (FieldOf::Child(_, column), _) => pieces.push(Piece::Child(column..column + 1)),
                (FieldOf::List(list), _) => pieces.extend(nests.next().map(|(nested, columns)| {
                    let members = nested.members.iter().map(|it| it.name.clone()).zip(columns.iter().copied());
                    Piece::Nested(field, Box::new(fields.lists[list].clone()), members.collect())
                })),
            }
        }
        let reach = |piece: &Piece| match piece {
            Piece::Record(run) if run.end == fields.width() => run.start,
            Piece::Record(run) => run.end,
            Piece::Child(_) => 0,
            Piece::Nested(field, ..) => field + 1,
        };
        let own_list = route.each.map_or(0, |each| fields.list(each.list) + 1);
        // The same values under other names or types, or resolved in another way, are another row.
        let columns = route.write.values.iter().flat_map(|column| [&column.name, column.kind.name()]);
        let references = route.write.references.iter().flat_map(|it| [&it.column, &it.table, &it.matched, &it.taken]);
        let shape: RowBuf = columns.chain(references.map(String::as_str)).map(Cell::Value).collect();
        Self {
            reach: pieces.iter().map(reach).fold(own_list, usize::max),
            pieces,
            seed: Id::of(shape.row().packed()).0,
            unhashed: route.create_only.clone(),
        }
    }

    /// The values of a write that has one row for the record.
    #[inline]
    pub fn values<'a>(&self, row: &Row<'a>, index: &CellIndex, buffer: &'a mut RowBuf) -> Row<'a> {
        match &self.pieces[..] {
            [Piece::Record(only)] => index.cells(row, only.clone()),
            _ => self.child_values((row, index), (&Row::default(), &CellIndex::default()), buffer),
        }
    }

    /// The values for one child, all of whose cells have been scanned.
    pub fn child_values<'a>(
        &self,
        (row, index): (&Row<'_>, &CellIndex),
        (child, child_index): (&Row<'_>, &CellIndex),
        buffer: &'a mut RowBuf,
    ) -> Row<'a> {
        buffer.clear();
        for piece in &self.pieces {
            match piece {
                Piece::Record(run) => buffer.append(&index.cells(row, run.clone())),
                Piece::Child(run) => buffer.append(&child_index.cells(child, run.clone())),
                Piece::Nested(field, list, members) => {
                    let json = List::read(index.cell(row, *field)).map(|it| as_json(list, it.children, members));
                    buffer.push(json.as_deref().map_or(Cell::Keep, Cell::Value));
                }
            }
        }
        buffer.row()
    }

    /// The ledger stores this hash to know unchanged rows by, so it must never change.
    #[inline]
    pub fn hash(&self, key: &Row<'_>, values: &Row<'_>) -> u64 {
        let of_key = xxh3_64_with_seed(key.packed().as_bytes(), self.seed);
        if self.unhashed.is_empty() {
            return xxh3_64_with_seed(values.packed().as_bytes(), of_key);
        }
        let cell = |(place, cell)| if self.unhashed.contains(&place) { Cell::Keep } else { cell };
        let hashed: RowBuf = values.clone().enumerate().map(cell).collect();
        xxh3_64_with_seed(hashed.row().packed().as_bytes(), of_key)
    }
}
