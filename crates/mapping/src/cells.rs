//! A record's mapped values, filled in any order, for expressions to read.

use bydawn_core::{Cell, Rows};

#[derive(Default)]
pub(crate) struct Cells {
    values: Rows,
    /// For each column that is filled: its place in `values`, and whether it is valid.
    places: Vec<Option<(usize, bool)>>,
}

impl Cells {
    pub fn reset(&mut self, columns: usize) {
        self.values.clear();
        self.places.clear();
        self.places.resize(columns, None);
    }

    pub fn set(&mut self, column: usize, cell: Cell<'_>, valid: bool) {
        self.places[column] = Some((self.values.len(), valid));
        self.values.push_cells([cell]);
    }

    /// What the row holds, valid or not.
    pub fn get(&self, column: usize) -> Cell<'_> {
        self.places[column].and_then(|(place, _)| self.values.get(place).next()).unwrap_or(Cell::Null)
    }

    pub fn valid(&self, column: usize) -> Option<Cell<'_>> {
        matches!(self.places[column], Some((_, true))).then(|| self.get(column))
    }
}
