//! A job's fields, applied to one record after another.

use std::cell::RefCell;

use bydawn_core::format::{Input, Raw, RawRecord};
use bydawn_core::mapper::{Mapped, Mapper};
use bydawn_core::{Cell, Column, Problem};
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::cells::Cells;
use crate::expr::{Failure, Record};
use crate::field::{Field, Scratch, is_printable, trimmed};
use crate::program::Program;
use crate::syntax::written;

thread_local! {
    static BUFFERS: RefCell<Buffers> = RefCell::default();
}

/// Reused from record to record.
#[derive(Default)]
struct Buffers {
    scratch: Scratch,
    cells: Cells,
    computed: String,
}

/// Where a column's value comes from.
pub(crate) enum Origin {
    /// An input whose text needs nothing but trimming.
    Plain(usize),
    /// The same for a key, unless its text may have invisible characters in it.
    PlainKey(usize),
    Input(usize),
    Constant(Box<str>),
    Computed,
}

pub(crate) struct Mapping {
    pub columns: Vec<Column>,
    pub origins: Vec<Origin>,
    pub fields: Vec<Field>,
    pub own_inputs: Vec<Option<usize>>,
    pub needed_inputs: Vec<Vec<usize>>,
    pub filter_inputs: Vec<usize>,
    pub inputs: Vec<Input>,
    pub fingerprint: u128,
    pub program: Option<Program>,
    pub zone: TimeZone,
}

impl Mapper for Mapping {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    fn own_input(&self, column: usize) -> Option<usize> {
        self.own_inputs[column]
    }

    fn needed_inputs(&self, column: usize) -> &[usize] {
        &self.needed_inputs[column]
    }

    fn has_value_when_missing(&self, column: usize) -> bool {
        self.needed_inputs[column].is_empty() && !self.fields[column].keeps_when_missing()
    }

    fn used_columns(&self, column: usize) -> &[usize] {
        let mut computed = self.program.iter().flat_map(|program| &program.computed);
        computed.find(|it| it.0 == column).map_or(&[], |(_, expression)| &expression.columns)
    }

    fn filter_inputs(&self) -> &[usize] {
        &self.filter_inputs
    }

    fn may_keep(&self) -> bool {
        self.fields.iter().any(Field::may_keep)
    }

    fn constant(&self, column: usize) -> Option<String> {
        if let Origin::Constant(value) = &self.origins[column] {
            return Some(value.to_string());
        }
        let (_, expression) = self.program.as_ref()?.computed.iter().find(|(computed, _)| *computed == column)?;
        if !expression.is_literal() {
            return None;
        }
        // The field may respell the literal, and does so alike for every record.
        let (mut raw, mut mapped) = (RawRecord::default(), Mapped::default());
        raw.reset(self.inputs.len());
        self.map(&raw, Date::default(), &mut mapped);
        mapped.row.row().nth(column)?.value().map(str::to_owned)
    }

    fn fingerprint(&self) -> u128 {
        self.fingerprint
    }

    fn map(&self, raw: &RawRecord, night: Date, out: &mut Mapped) {
        out.row.clear();
        out.problems.clear();
        out.degraded.clear();
        out.filtered = false;
        BUFFERS.with_borrow_mut(|buffers| match &self.program {
            None => self.map_declared(raw, &mut buffers.scratch, out),
            Some(program) => self.map_with_expressions(program, raw, night, buffers, out),
        });
        if let Some(fault) = &raw.fault {
            out.problems.clear();
            out.problems.push(fault.clone());
            out.degraded.clear();
            out.filtered = false;
        }
    }
}

impl Mapping {
    /// Writes straight into the row. A computed field is null there.
    fn map_declared(&self, raw: &RawRecord, scratch: &mut Scratch, out: &mut Mapped) {
        for (column, origin) in self.origins.iter().enumerate() {
            let value = match *origin {
                Origin::Plain(input) | Origin::PlainKey(input) | Origin::Input(input) => raw.get(input),
                Origin::Constant(ref value) => {
                    out.row.push(Cell::Value(value));
                    continue;
                }
                Origin::Computed => {
                    out.row.push(Cell::Null);
                    continue;
                }
            };
            if let Raw::Text(text) = value
                && (matches!(origin, Origin::Plain(_)) || (matches!(origin, Origin::PlainKey(_)) && is_printable(text)))
                && let text = trimmed(text)
                && !text.is_empty()
            {
                out.row.push(Cell::Value(text));
            } else {
                let outcome = self.fields[column].apply(value, scratch);
                let cell = outcome.unwrap_or_else(|problem| self.reject(column, *problem, value, out));
                out.row.push(cell);
            }
        }
    }

    fn map_with_expressions(
        &self,
        program: &Program,
        raw: &RawRecord,
        night: Date,
        buffers: &mut Buffers,
        out: &mut Mapped,
    ) {
        let Buffers { scratch, cells, computed } = buffers;
        self.map_declared(raw, scratch, out);
        cells.reset(self.columns.len());
        let mut invalid = out.problems.iter().filter_map(|problem| problem.field.as_ref()).peekable();
        for (column, cell) in out.row.row().enumerate() {
            cells.set(column, cell, invalid.next_if_eq(&&self.columns[column].name).is_none());
        }
        for &(column, ref expression) in &program.computed {
            let field = &self.fields[column];
            let earlier_problems = out.problems.len();
            let value = expression.evaluate(Record { raw, cells, night, zone: &self.zone });
            let value = value.and_then(|value| value.to_raw(self.columns[column].kind, field.rounding(), computed));
            let cell = match value.map_err(Failure::message) {
                Ok(value) => {
                    field.apply(value, scratch).unwrap_or_else(|problem| self.reject(column, *problem, value, out))
                }
                Err(Some(why)) => self.reject(column, Problem::new("expression", why), Raw::Null, out),
                Err(None) => {
                    cells.set(column, Cell::Null, false);
                    continue;
                }
            };
            cells.set(column, cell, out.problems.len() == earlier_problems);
        }
        if !program.computed.is_empty() {
            out.row.clear();
            (0..self.columns.len()).for_each(|column| out.row.push(cells.get(column)));
        }
        out.filtered = program.judge(Record { raw, cells, night, zone: &self.zone }, &mut out.problems);
        let column_of = |name: &String| self.columns.iter().position(|column| column.name == *name);
        out.problems.sort_by_cached_key(|problem| problem.field.as_ref().and_then(column_of).unwrap_or(usize::MAX));
        out.degraded.sort_unstable();
    }

    /// Notes a field's problem, and gives the cell that stands in the row.
    #[cold]
    fn reject<'a>(&self, column: usize, problem: Problem, value: Raw<'a>, out: &mut Mapped) -> Cell<'a> {
        if self.fields[column].degrades {
            out.degraded.push(column);
            return Cell::Null;
        }
        out.problems.push(problem.in_field(&self.columns[column].name));
        Some(trimmed(written(value))).filter(|text| !text.is_empty()).map_or(Cell::Null, Cell::Value)
    }
}
