//! Headers among the rows, as paged reports and joined files have them.
//!
//! A row is a header if most of its cells are names of the first header, or if it has all the job's columns. Nearly every
//! record is told apart by the first letters of three cells, at no allocation.

use std::collections::HashSet;

use bydawn_core::format::Input;
use bydawn_core::{Error, Result};
use unicode_normalization::UnicodeNormalization;

use super::header::{Header, HeaderSearch};
use super::names::{comparable, is_invisible, is_value, position};

const BEGINNINGS: usize = 4096;
const SEPARATE_TABLES: &str =
    "Have each table sent as a file of its own, or end the first with `stop_at` under [format]";

pub(super) enum RowKind {
    Record,
    RepeatedHeader,
    /// The rows from here on have other columns.
    NewHeader(Header),
}

pub(super) struct LaterHeaders {
    inputs: Vec<Input>,
    /// The comparable cells of each of the header's rows.
    rows: Vec<Vec<String>>,
    names: HashSet<String>,
    /// Those of the names that the job reads.
    read_names: HashSet<String>,
    /// Which values of [`beginning`] the names have.
    beginnings: Box<[bool; BEGINNINGS]>,
    /// The columns that are looked at in every row.
    probed: [usize; 3],
}

impl LaterHeaders {
    /// `rows` is the header as it is written. A table without one has no later ones either.
    pub fn new(rows: &[Vec<String>], inputs: &[Input]) -> Self {
        let rows: Vec<_> = rows.iter().map(|row| comparable_row(row)).collect();
        let names: HashSet<_> = rows.iter().flatten().filter(|name| !name.is_empty()).cloned().collect();
        let mut beginnings = Box::new([false; BEGINNINGS]);
        for name in &names {
            let decomposed: String = name.nfd().collect();
            [name, &decomposed].into_iter().filter_map(|name| beginning(name)).for_each(|at| beginnings[at] = true);
        }
        let read_names = inputs.iter().map(|input| comparable(&input.path)).filter(|it| names.contains(it)).collect();
        let starts = || rows.iter().filter_map(|row| row.iter().position(|name| !name.is_empty()));
        let first = starts().min().unwrap_or(0);
        let second = starts().max().unwrap_or(0).max(first + 1);
        let last = rows.iter().map(Vec::len).max().unwrap_or(0).saturating_sub(1);
        Self { inputs: inputs.to_vec(), rows, names, read_names, beginnings, probed: [first, second, last] }
    }

    /// Says what a row of `width` cells is. Fails if it is a header under which the job cannot be sure of its columns.
    #[inline]
    pub fn judge<'a>(&mut self, width: usize, cell: impl Fn(usize) -> &'a str) -> Result<RowKind> {
        let may_be_name = |column: usize| beginning(cell(column)).is_some_and(|at| self.beginnings[at]);
        if !self.probed.into_iter().any(may_be_name) {
            return Ok(RowKind::Record);
        }
        let likely_names = (0..width).filter(|&column| may_be_name(column)).count();
        let filled = || (0..width).filter(|&column| beginning(cell(column)).is_some()).count();
        let may_be_header = match likely_names {
            // One row of a header of several may have a single label.
            1 => self.rows.len() > 1 && filled() == 1,
            _ => self.is_most(likely_names, filled()) || (2..=likely_names).contains(&self.read_names.len()),
        };
        if !may_be_header {
            return Ok(RowKind::Record);
        }
        self.judge_closely(&(0..width).map(|column| cell(column).to_owned()).collect::<Vec<_>>())
    }

    fn is_most(&self, names: usize, filled: usize) -> bool {
        names >= 2 && names * 2 > filled.min(self.names.len())
    }

    /// Whether a row has a number or a date, although no column is named by one as `2026` might be.
    fn has_a_records_number(&self, row: &[String]) -> bool {
        row.iter().any(|cell| is_value(cell)) && !self.names.iter().any(|name| is_value(name))
    }

    /// Whether a row has one of the header's names, but not in that name's own column.
    fn moves_a_name(&self, row: &[String]) -> bool {
        let columns = self.rows.iter().flat_map(|names| names.iter().zip(row));
        let in_place: HashSet<_> = columns.filter(|(name, cell)| name == cell).map(|(name, _)| name).collect();
        row.iter().any(|cell| self.names.contains(cell) && !in_place.contains(cell))
    }

    /// Whether a row has a number or a date in one of the columns that the job reads.
    fn has_value_for_job(&self, row: &[String]) -> bool {
        let mut columns = self.rows.iter().flat_map(|names| names.iter().zip(row));
        columns.any(|(name, cell)| self.read_names.contains(name) && is_value(cell))
    }

    /// Fails if a line that is a single cell has several of the header's names, with one of `delimiters` between them.
    #[cold]
    pub fn refuse_other_delimiter(&self, line: &str, delimiters: impl Iterator<Item = char>) -> Result<()> {
        for delimiter in delimiters.filter(|&delimiter| line.contains(delimiter)) {
            let cells: HashSet<_> = line.split(delimiter).map(|cell| comparable(cell.trim_matches('"'))).collect();
            if cells.intersection(&self.names).count() >= 2 {
                let message = format!("a second header has another delimiter, {delimiter:?}");
                return Err(Error::lasting(message).with_hint(SEPARATE_TABLES));
            }
        }
        Ok(())
    }

    #[cold]
    fn judge_closely(&mut self, cells: &[String]) -> Result<RowKind> {
        let row = comparable_row(cells);
        if self.rows.contains(&row) {
            return Ok(RowKind::RepeatedHeader);
        }
        let known: HashSet<_> = row.iter().filter(|name| self.names.contains(*name)).collect();
        let has_jobs_columns = self.read_names.len() >= 2 && self.read_names.iter().all(|name| known.contains(name));
        if !has_jobs_columns && !self.is_most(known.len(), row.iter().filter(|name| !name.is_empty()).count()) {
            return Ok(RowKind::Record);
        }
        if known.len() < self.names.len() && self.has_a_records_number(&row) {
            if !self.moves_a_name(&row) {
                return Ok(RowKind::Record);
            }
            if !has_jobs_columns || self.has_value_for_job(&row) {
                let message = "a row has column names in another order beside a number, \
                               so it is either a second header or a record";
                return Err(Error::lasting(message).with_hint(SEPARATE_TABLES));
            }
        }
        if self.rows.len() > 1 || self.inputs.iter().any(|input| position(&input.path).is_some()) {
            return Err(Error::lasting("a second header differs from the first").with_hint(SEPARATE_TABLES));
        }
        let mut search = HeaderSearch::new(&self.inputs);
        let Some(header) = search.try_row(cells)? else {
            return Err(search
                .failure("End the first table with `stop_at` under [format]")
                .context("in a second header"));
        };
        *self = Self::new(&[cells.to_vec()], &self.inputs);
        Ok(RowKind::NewHeader(header))
    }
}

/// Without the unnamed columns at its end.
fn comparable_row(cells: &[String]) -> Vec<String> {
    let mut names: Vec<_> = cells.iter().map(|cell| comparable(cell)).collect();
    names.truncate(names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1));
    names
}

/// A hash of a cell's first two visible characters in lower case. A blank cell has none.
#[inline]
fn beginning(cell: &str) -> Option<usize> {
    let (first, second) = match *cell.as_bytes() {
        [] => return None,
        [first @ b'!'..=b'~'] => (first.to_ascii_lowercase().into(), 0),
        [first @ b'!'..=b'~', second @ b'!'..=b'~', ..] => {
            (first.to_ascii_lowercase().into(), second.to_ascii_lowercase().into())
        }
        _ => {
            let visible = cell.chars().filter(|&letter| !letter.is_whitespace() && !is_invisible(letter));
            let mut letters = visible.flat_map(char::to_lowercase).map(|letter| letter as usize);
            (letters.next()?, letters.next().unwrap_or(0))
        }
    };
    Some((first * 97 + second) % BEGINNINGS)
}
