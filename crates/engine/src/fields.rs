//! One numbering for all of a job's fields: its own, then one for each list of children, then the children's.
//!
//! A record has a cell for each of the first two kinds. A child's field is named after its list, as `plants.lead_days`.

use bydawn_core::Column;
use bydawn_core::children::ChildList;
use bydawn_core::mapper::Mapper;

/// What a field's number stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldOf {
    /// One of the mapper's columns, which has the same number there.
    Item,
    List(usize),
    /// A list, and one of its columns.
    Child(usize, usize),
}

#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub own: &'a [Column],
    pub lists: &'a [ChildList],
}

impl<'a> Fields<'a> {
    pub fn of(mapper: &'a dyn Mapper) -> Self {
        Self { own: mapper.columns(), lists: mapper.children() }
    }

    /// How many cells a record has.
    #[inline]
    pub fn width(self) -> usize {
        self.own.len() + self.lists.len()
    }

    #[inline]
    pub fn list(self, list: usize) -> usize {
        self.own.len() + list
    }

    pub fn child(self, list: usize, column: usize) -> usize {
        self.width() + self.lists[..list].iter().map(|list| list.columns.len()).sum::<usize>() + column
    }

    pub fn locate(self, field: usize) -> FieldOf {
        let Some(mut column) = field.checked_sub(self.width()) else {
            return field.checked_sub(self.own.len()).map_or(FieldOf::Item, FieldOf::List);
        };
        let mut list = 0;
        while column >= self.lists[list].columns.len() {
            column -= self.lists[list].columns.len();
            list += 1;
        }
        FieldOf::Child(list, column)
    }

    /// Every field, in the order of its number.
    pub fn all(self) -> Vec<Column> {
        let lists = self.lists.iter().map(|list| Column::new(&list.name, bydawn_core::Kind::Json));
        let children = self.lists.iter().flat_map(|list| {
            list.columns
                .iter()
                .map(|column| Column { name: format!("{}.{}", list.name, column.name), ..column.clone() })
        });
        self.own.iter().cloned().chain(lists).chain(children).collect()
    }
}

/// As [`Mapper::needed_inputs`], for any field.
pub(crate) fn needed_inputs(mapper: &dyn Mapper, field: usize) -> &[usize] {
    match Fields::of(mapper).locate(field) {
        FieldOf::Item => mapper.needed_inputs(field),
        FieldOf::List(list) => &mapper.children()[list].listing_inputs,
        FieldOf::Child(list, column) => &mapper.children()[list].needed_inputs[column],
    }
}

/// As [`Mapper::with_used_columns`], for any field.
pub(crate) fn with_used_fields(mapper: &dyn Mapper, field: usize) -> Vec<usize> {
    if field < mapper.columns().len() { mapper.with_used_columns(field) } else { vec![field] }
}
