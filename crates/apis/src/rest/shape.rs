//! The JSON object of one record, in which a name such as `price.amount` nests.

use bydawn_core::{Cell, Column, Kind};
use indexmap::IndexMap;

use crate::json::Body;

#[derive(Default)]
pub struct Shape(IndexMap<String, Member>);

enum Member {
    /// The place of its cell.
    Value(usize, Kind),
    Object(Shape),
}

impl Shape {
    pub fn of(columns: &[Column]) -> Result<Self, String> {
        let mut shape = Self::default();
        for (place, column) in columns.iter().enumerate() {
            if !shape.insert(&column.name, Member::Value(place, column.kind)) {
                return Err(format!("`{}` would be both a value and an object of other fields", column.name));
            }
        }
        Ok(shape)
    }

    fn insert(&mut self, path: &str, member: Member) -> bool {
        let Some((name, rest)) = path.split_once('.') else { return self.0.insert(path.to_owned(), member).is_none() };
        match self.0.entry(name.to_owned()).or_insert_with(|| Member::Object(Self::default())) {
            Member::Object(inner) => inner.insert(rest, member),
            Member::Value(..) => false,
        }
    }

    /// `cells` are in the order of the columns. An object whose cells all keep is left out too.
    pub fn write(&self, cells: &[Cell<'_>]) -> Body {
        let mut body = Body::new();
        for (name, member) in &self.0 {
            match member {
                Member::Value(place, kind) => body.cell(name, *kind, cells[*place]),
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
