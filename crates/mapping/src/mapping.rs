//! A job's fields, applied to one record after another.

use std::cell::RefCell;

use bydawn_core::format::{Input, Raw, RawRecord};
use bydawn_core::mapper::{Mapped, Mapper};
use bydawn_core::{Cell, Column, Problem};
use jiff::civil::Date;

use crate::field::{Field, Scratch, trimmed};
use crate::syntax::written;

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

/// Where a column's value comes from.
pub(crate) enum Origin {
    /// An input whose text needs nothing but trimming.
    Plain(usize),
    Input(usize),
    Constant(Box<str>),
}

pub(crate) struct Mapping {
    pub columns: Vec<Column>,
    pub origins: Vec<Origin>,
    pub fields: Vec<Field>,
    pub at_stake: Vec<Option<usize>>,
    pub inputs: Vec<Input>,
    pub fingerprint: u128,
}

impl Mapper for Mapping {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    fn input_at_stake(&self, column: usize) -> Option<usize> {
        self.at_stake.get(column).copied().flatten()
    }

    fn fingerprint(&self) -> u128 {
        self.fingerprint
    }

    fn map(&self, raw: &RawRecord, _night: Date, out: &mut Mapped) {
        out.row.clear();
        out.problems.clear();
        out.degraded.clear();
        out.filtered = false;
        SCRATCH.with_borrow_mut(|scratch| self.map_declared(raw, scratch, out));
        if let Some(fault) = &raw.fault {
            out.problems.clear();
            out.problems.push(fault.clone());
            out.degraded.clear();
            out.filtered = false;
        }
    }
}

impl Mapping {
    fn map_declared(&self, raw: &RawRecord, scratch: &mut Scratch, out: &mut Mapped) {
        for (column, origin) in self.origins.iter().enumerate() {
            match *origin {
                Origin::Plain(input) => match raw.get(input) {
                    Raw::Text(text)
                        if let text = trimmed(text)
                            && !text.is_empty() =>
                    {
                        out.row.push(Cell::Value(text))
                    }
                    value => self.push(column, value, scratch, out),
                },
                Origin::Input(input) => self.push(column, raw.get(input), scratch, out),
                Origin::Constant(ref value) => out.row.push(Cell::Value(value)),
            }
        }
    }

    fn push(&self, column: usize, value: Raw<'_>, scratch: &mut Scratch, out: &mut Mapped) {
        match self.fields[column].apply(value, scratch) {
            Ok(cell) => out.row.push(cell),
            Err(problem) => {
                let cell = self.reject(column, *problem, value, out);
                out.row.push(cell);
            }
        }
    }

    /// Notes a field's problem, and gives the cell that stands in the row.
    #[cold]
    pub fn reject<'a>(&self, column: usize, problem: Problem, value: Raw<'a>, out: &mut Mapped) -> Cell<'a> {
        if self.fields[column].degrades {
            out.degraded.push(column);
            return Cell::Null;
        }
        out.problems.push(problem.in_field(&self.columns[column].name));
        Some(written(value).trim()).filter(|text| !text.is_empty()).map_or(Cell::Null, Cell::Value)
    }
}
