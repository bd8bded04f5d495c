//! The fields of one row, the item's or a child's: from raw values to checked cells.

use bydawn_core::format::{Raw, RawListBuf, RawRecord};
use bydawn_core::mapper::Mapped;
use bydawn_core::{Cell, Column, Problem};
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::cells::Cells;
use crate::expr::{Expression, Failure, Record};
use crate::field::{Field, LOOKUP_FAILED, Scratch, is_printable, trimmed};
use crate::program::Program;
use crate::syntax::written;

/// Reused from row to row.
#[derive(Default)]
pub(crate) struct RowBuffers {
    scratch: Scratch,
    cells: Cells,
    computed: String,
    elements: RawListBuf,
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

pub(crate) struct RowMapping {
    pub columns: Vec<Column>,
    pub origins: Vec<Origin>,
    pub fields: Vec<Field>,
    pub own_inputs: Vec<Option<usize>>,
    pub needed_inputs: Vec<Vec<usize>>,
    pub filter_inputs: Vec<usize>,
    pub removal_inputs: Vec<usize>,
    pub program: Option<Program>,
    /// The item's columns that a child's expressions read: the number by which they know each, its own, and its name.
    pub inherited: Vec<(usize, usize, String)>,
    zone: TimeZone,
}

/// Whether a record has nothing at an input.
pub(crate) fn is_blank(value: Raw<'_>) -> bool {
    match value {
        Raw::Missing | Raw::Null => true,
        Raw::Text(text) => trimmed(text).is_empty(),
        _ => false,
    }
}

impl RowMapping {
    /// A mapping whose columns are still to be given their fields.
    pub fn new(columns: Vec<Column>, zone: &TimeZone) -> Self {
        Self {
            columns,
            origins: Vec::new(),
            fields: Vec::new(),
            own_inputs: Vec::new(),
            needed_inputs: Vec::new(),
            filter_inputs: Vec::new(),
            removal_inputs: Vec::new(),
            program: None,
            inherited: Vec::new(),
            zone: zone.clone(),
        }
    }

    /// The program's columns past the row's own are the item's, twice over.
    pub fn set_program(&mut self, program: Program, item_columns: &[Column]) {
        let own = self.columns.len();
        (self.filter_inputs, self.removal_inputs) = program.trace_inputs(&mut self.needed_inputs);
        let used = program.expressions().flat_map(|expression| &expression.columns);
        for &place in used.filter(|&&place| place >= own) {
            let column = (place - own) % item_columns.len();
            self.inherited.push((place, column, item_columns[column].name.clone()));
        }
        self.inherited.sort_unstable();
        self.inherited.dedup();
        self.program = Some(program);
    }

    pub fn expression(&self, column: usize) -> Option<&Expression> {
        self.program.as_ref()?.computed.iter().find(|it| it.0 == column).map(|it| &it.1)
    }

    pub fn may_keep(&self) -> bool {
        self.fields.iter().any(Field::may_keep)
    }

    /// Overwrites what `out` says of this row. `item` is a child's item, with its own fields mapped.
    #[inline]
    pub fn map(&self, raw: &RawRecord, night: Date, item: Option<&Mapped>, buffers: &mut RowBuffers, out: &mut Mapped) {
        out.row.clear();
        out.problems.clear();
        out.degraded.clear();
        out.filtered = false;
        out.removed = false;
        self.map_declared(raw, &mut buffers.scratch, out);
        if let Some(program) = &self.program {
            self.fill_cells(item, &mut buffers.cells, out);
            self.run_program(program, raw, night, buffers, out);
        }
    }

    /// Notes which columns a record leaves empty, and whether that is all that the filter reads.
    pub fn note_blanks(&self, raw: &RawRecord, out: &mut Mapped) {
        for (column, origin) in self.origins.iter().enumerate() {
            if let Origin::Plain(input) | Origin::PlainKey(input) | Origin::Input(input) = *origin
                && is_blank(raw.get(input))
            {
                out.blank.push(column);
            }
        }
        let Some(program) = &self.program else { return };
        // A constant is the same in every row, so it does not make a row say something of its own.
        let says_nothing = |expression: &Expression, blank: &[usize]| {
            let is_constant = |column: usize| matches!(self.origins[column], Origin::Constant(_));
            let mut columns = expression.columns.iter().filter(|&&column| !is_constant(column)).peekable();
            (columns.peek().is_some() || !expression.inputs.is_empty())
                && columns.all(|column| blank.contains(column))
                && expression.inputs.iter().all(|&input| is_blank(raw.get(input)))
        };
        for (column, expression) in &program.computed {
            if says_nothing(expression, &out.blank) {
                out.blank.push(*column);
            }
        }
        out.blank.sort_unstable();
        out.filter_is_blank = program.filter.as_ref().is_some_and(|filter| says_nothing(filter, &out.blank));
        // A check on blank columns alone is put down to one of them, so that it too counts only for the first row.
        for (check, failed) in program.checks.iter().filter(|(check, _)| says_nothing(check, &out.blank)) {
            let blank = |name: &String| out.blank.iter().any(|&column| self.columns[column].name == *name);
            let first = check.columns.iter().find(|column| out.blank.contains(column));
            let is_its = |it: &&mut Problem| it.field == failed.field && it.message.contains(&failed.message);
            for problem in out.problems.iter_mut().filter(is_its).filter(|it| !it.field.as_ref().is_some_and(blank)) {
                problem.field = first.map(|&column| self.columns[column].name.clone()).or(problem.field.take());
            }
        }
    }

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

    /// Readies the values that expressions read.
    fn fill_cells(&self, item: Option<&Mapped>, cells: &mut Cells, out: &Mapped) {
        cells.reset(self.inherited.last().map_or(self.columns.len(), |last| last.0 + 1));
        let mut invalid = out.problems.iter().filter_map(|problem| problem.field.as_ref()).peekable();
        for (column, cell) in out.row.row().enumerate() {
            cells.set(column, cell, invalid.next_if_eq(&&self.columns[column].name).is_none());
        }
        let Some(item) = item else { return };
        for (place, column, name) in &self.inherited {
            let is_valid = item.problems.iter().all(|problem| problem.field.as_ref() != Some(name));
            cells.set(*place, item.row.row().nth(*column).unwrap_or(Cell::Null), is_valid);
        }
    }

    fn run_program(&self, program: &Program, raw: &RawRecord, night: Date, buffers: &mut RowBuffers, out: &mut Mapped) {
        let RowBuffers { scratch, cells, computed, elements } = buffers;
        for &(column, ref expression) in &program.computed {
            let field = &self.fields[column];
            let earlier_problems = out.problems.len();
            let value = expression.evaluate(Record { raw, cells, night, zone: &self.zone });
            let value =
                value.and_then(|value| value.to_raw(&self.columns[column], field.rounding(), computed, elements));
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
        program.judge(Record { raw, cells, night, zone: &self.zone }, out);
        let column_of = |name: &String| self.columns.iter().position(|column| column.name == *name);
        if out.removed {
            let identifies = |name: &String| column_of(name).is_some_and(|column| self.fields[column].identifies);
            out.problems.retain(|problem| problem.field.as_ref().is_some_and(identifies));
            out.degraded.clear();
        }
        out.problems.sort_by_cached_key(|problem| problem.field.as_ref().and_then(column_of).unwrap_or(usize::MAX));
        out.degraded.sort_unstable();
    }

    /// Notes a field's problem, and gives the cell that stands in the row.
    #[cold]
    fn reject<'a>(&self, column: usize, problem: Problem, value: Raw<'a>, out: &mut Mapped) -> Cell<'a> {
        if self.fields[column].degrades && problem.code != LOOKUP_FAILED {
            out.degraded.push(column);
            return Cell::Null;
        }
        out.problems.push(problem.in_field(&self.columns[column].name));
        Some(trimmed(written(value))).filter(|text| !text.is_empty()).map_or(Cell::Null, Cell::Value)
    }
}
