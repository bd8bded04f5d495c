//! The JSON object of one record, in which a name such as `price.amount` nests.

use bydawn_core::target::Nested;
use bydawn_core::{Cell, Column, Kind};
use indexmap::IndexMap;

use crate::json::{Body, Record};
use crate::lists;

#[derive(Default)]
pub struct Shape(IndexMap<String, Member>);

enum Member {
    /// The place of its cell.
    Value(usize, Kind),
    /// The place of the cell that holds a list of children, their members, and the shape of each.
    Lines(usize, Vec<Column>, Shape),
    Object(Shape),
}

impl Shape {
    pub fn of(columns: &[Column], nested: &[Nested]) -> Result<Self, String> {
        let mut shape = Self::default();
        for (place, column) in columns.iter().enumerate() {
            let member = match nested.iter().find(|nested| nested.column == column.name) {
                Some(Nested { members, .. }) => Member::Lines(place, members.clone(), Self::of(members, &[])?),
                None => Member::Value(place, column.whole_kind()),
            };
            if !shape.insert(&column.name, member) {
                return Err(format!("`{}` would be both a value and an object of other fields", column.name));
            }
        }
        Ok(shape)
    }

    fn insert(&mut self, path: &str, member: Member) -> bool {
        let Some((name, rest)) = path.split_once('.') else { return self.0.insert(path.to_owned(), member).is_none() };
        match self.0.entry(name.to_owned()).or_insert_with(|| Member::Object(Self::default())) {
            Member::Object(inner) => inner.insert(rest, member),
            Member::Value(..) | Member::Lines(..) => false,
        }
    }

    /// `cells` are in the order of the columns. An object whose cells all keep is left out too.
    pub fn write(&self, cells: &[Cell<'_>]) -> Body {
        let mut body = Body::new();
        for (name, member) in &self.0 {
            match member {
                Member::Value(place, kind) => body.cell(name, *kind, cells[*place]),
                Member::Lines(place, members, shape) => match cells[*place] {
                    Cell::Value(value) => {
                        let write = |line: &Record<'_>| lists::with_cells(line, members, |cells| shape.write(cells));
                        body.nest(name, &lists::array(lists::lines(value).iter().map(write)));
                    }
                    cell => body.cell(name, Kind::Json, cell),
                },
                Member::Object(shape) => {
                    let inner = shape.write(cells);
                    if !inner.is_empty() {
                        body.nest(name, &inner.finish());
                    }
                }
            }
        }
        body
    }
}
