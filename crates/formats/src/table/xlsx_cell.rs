//! A sheet's cells as raw values.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use bydawn_core::format::{Code, Raw};
use bydawn_core::{Error, Result};
use calamine::{DataRef, ExcelDateTime};
use serde::{Deserialize, Serialize};

use super::code_format::CodeFormat;
use super::names::is_blank;
use super::sheets::SheetCell;

/// Excel keeps 15 digits of a number, and what a float has past them is noise.
const FIRST_INEXACT: f64 = 1e15;
/// The serial number of 10000-01-01.
const END_OF_DATES: f64 = 2_958_466.0;

const UNCALCULATED: &str = "the cell's formula was never calculated; open and save the workbook in Excel";
const COVERED: &str =
    "the cell is covered by a merged range; `merged = \"fill\"` under [format] gives it the range's value";

/// Which [`Raw`] value a cell's text stands for. The ledger stores these names.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum CellKind {
    Text,
    Number,
    Code,
    Boolean,
    Date,
    Unreadable,
    /// Within a merged range, and not its first cell. Its text is the range's kind and text, as JSON.
    Covered,
}

/// A cell as it is stored in a record's text: its column from 0, its kind and its text.
#[derive(Serialize, Deserialize)]
struct StoredCell<'a>(usize, CellKind, #[serde(borrow)] Cow<'a, str>);

/// A row's cells that are not empty.
#[derive(Clone, Default)]
pub(super) struct SheetRow {
    /// As Excel shows it, from 1.
    pub number: u64,
    text: String,
    /// In the order of their columns.
    cells: Vec<(usize, CellKind, Range<usize>)>,
}

impl SheetRow {
    /// Adds a cell. `format` is its number format, if that makes codes of whole numbers.
    pub fn push(&mut self, cell: &SheetCell<'_>, format: Option<&CodeFormat>) {
        let column = cell.column as usize;
        let start = self.text.len();
        let out = &mut self.text;
        let kind = match &cell.value {
            _ if cell.is_uncalculated => unreadable(out, UNCALCULATED),
            DataRef::Empty => return,
            DataRef::SharedString(text) => put(out, text, CellKind::Text),
            DataRef::String(text) | DataRef::DurationIso(text) => put(out, text, CellKind::Text),
            DataRef::DateTimeIso(text) => put(out, text.trim_end_matches("T00:00:00"), CellKind::Date),
            DataRef::Bool(truth) => put(out, truth, CellKind::Boolean),
            DataRef::Int(whole) => number(out, *whole as f64, format),
            DataRef::Float(value) => number(out, *value, format),
            DataRef::DateTime(moment) => date(out, moment),
            DataRef::Error(error) => unreadable(out, format_args!("the cell holds the error {error}")),
        };
        let place = self.cells.partition_point(|cell| cell.0 < column);
        self.cells.insert(place, (column, kind, start..self.text.len()));
    }

    /// A cell's kind and text, unless it is empty.
    pub fn get(&self, column: usize) -> Option<(CellKind, &str)> {
        let place = self.cells.binary_search_by_key(&column, |cell| cell.0).ok()?;
        let (_, kind, span) = &self.cells[place];
        Some((*kind, &self.text[span.clone()]))
    }

    /// Overwrites a cell.
    pub fn set(&mut self, column: usize, kind: CellKind, text: &str) {
        let cell = (column, kind, self.text.len()..self.text.len() + text.len());
        self.text.push_str(text);
        match self.cells.binary_search_by_key(&column, |cell| cell.0) {
            Ok(place) => self.cells[place] = cell,
            Err(place) => self.cells.insert(place, cell),
        }
    }

    /// Overwrites a cell with an unreadable one that keeps its merged range's value for [`uncover`](Self::uncover).
    pub fn cover(&mut self, column: usize, kind: CellKind, text: &str) {
        let value = serde_json::to_string(&(kind, text)).expect("a pair of strings is always JSON");
        self.set(column, CellKind::Covered, &value);
    }

    /// Gives a covered cell its range's value.
    pub fn uncover(&mut self, column: usize) {
        if let Some((CellKind::Covered, value)) = self.get(column)
            && let Ok((kind, text)) = serde_json::from_str::<(CellKind, String)>(value)
        {
            self.set(column, kind, &text);
        }
    }

    /// The columns up to the last that is not empty.
    pub fn width(&self) -> usize {
        self.cells.last().map_or(0, |cell| cell.0 + 1)
    }

    /// The cells as JSON, which every later release must read: `[[0,"text","A-1"],[2,"number","1.5"]]`.
    pub fn to_stored(&self) -> String {
        let cells =
            self.cells.iter().map(|(column, kind, span)| StoredCell(*column, *kind, self.text[span.clone()].into()));
        serde_json::to_string(&cells.collect::<Vec<_>>()).expect("lists of numbers and strings are always JSON")
    }

    /// A row from what [`to_stored`](Self::to_stored) gave, without its number.
    pub fn from_stored(stored: &str) -> Result<Self> {
        // The library's own message may quote a cell, and values stay out of errors.
        let cells: Vec<StoredCell<'_>> =
            serde_json::from_str(stored).map_err(|_| Error::lasting("a stored row of a workbook is damaged"))?;
        let mut row =
            Self { number: 0, text: String::with_capacity(stored.len()), cells: Vec::with_capacity(cells.len()) };
        for StoredCell(column, kind, text) in cells {
            let start = row.text.len();
            row.text.push_str(&text);
            row.cells.push((column, kind, start..row.text.len()));
        }
        Ok(row)
    }

    pub fn raw(&self, column: usize) -> Raw<'_> {
        let Some((kind, text)) = self.get(column) else { return Raw::Text("") };
        match kind {
            CellKind::Text => Raw::Text(text),
            CellKind::Number => Raw::Number(text),
            CellKind::Code => Raw::Code(Code(text)),
            CellKind::Boolean => Raw::Boolean(text == "true"),
            CellKind::Date => Raw::Date(text),
            CellKind::Unreadable => Raw::Unreadable(text),
            CellKind::Covered => Raw::Unreadable(COVERED),
        }
    }

    /// The row as people see it in excerpts.
    pub fn excerpt(&self) -> String {
        self.all_written().join("\t")
    }

    pub fn written(&self, column: usize) -> &str {
        match self.get(column) {
            Some((CellKind::Code, text)) => Code(text).shown(),
            Some((CellKind::Covered, _)) | None => "",
            Some((_, text)) => text,
        }
    }

    pub fn all_written(&self) -> Vec<String> {
        (0..self.width()).map(|column| self.written(column).to_owned()).collect()
    }

    pub fn is_blank(&self) -> bool {
        is_blank(&self.text)
    }

    /// Roughly the memory that it takes.
    pub fn size(&self) -> usize {
        self.text.len() + size_of_val(&self.cells[..])
    }
}

fn put(out: &mut String, text: impl std::fmt::Display, kind: CellKind) -> CellKind {
    // Writing to a string cannot fail.
    _ = write!(out, "{text}");
    kind
}

fn unreadable(out: &mut String, why: impl std::fmt::Display) -> CellKind {
    put(out, why, CellKind::Unreadable)
}

fn number(out: &mut String, value: f64, format: Option<&CodeFormat>) -> CellKind {
    if value.is_nan() || value.abs() >= FIRST_INEXACT {
        return unreadable(out, "the number has more than the 15 digits that Excel keeps; format its column as text");
    }
    let start = out.len();
    if value.fract() == 0.0 {
        put(out, value as i64, CellKind::Number);
        let shown = format.filter(|_| value >= 0.0).and_then(|format| format.show(value as u64));
        return match shown {
            Some(shown) if shown != out[start..] => put(out, format_args!(" {shown}"), CellKind::Code),
            _ => CellKind::Number,
        };
    }
    put(out, format_args!("{value:.14e}"), CellKind::Number);
    let shown = out[start..].parse().unwrap_or(value);
    out.truncate(start);
    put(out, shown, CellKind::Number)
}

fn date(out: &mut String, moment: &ExcelDateTime) -> CellKind {
    let serial = moment.as_f64();
    if !(0.0..END_OF_DATES).contains(&serial) {
        return unreadable(out, "the cell is formatted as a date, but its number is not one");
    }
    if moment.is_duration() || serial < 1.0 {
        let seconds = (serial * 86_400.0).round() as u64;
        let time = format_args!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
        return put(out, time, CellKind::Text);
    }
    let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
    _ = write!(out, "{year:04}-{month:02}-{day:02}");
    if (hour, minute, second, milli) != (0, 0, 0, 0) {
        _ = write!(out, "T{hour:02}:{minute:02}:{second:02}");
    }
    if milli != 0 {
        _ = write!(out, ".{milli:03}");
    }
    CellKind::Date
}
