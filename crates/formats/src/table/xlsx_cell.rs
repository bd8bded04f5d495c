//! A sheet's cells as raw values.

use std::fmt::Write;
use std::ops::Range;

use bydawn_core::format::Raw;
use calamine::{DataRef, ExcelDateTime};

use super::header::is_blank;

/// Excel keeps 15 digits of a number, and what a float has past them is noise.
const FIRST_INEXACT: f64 = 1e15;
/// The serial number of 10000-01-01.
const END_OF_DATES: f64 = 2_958_466.0;

type Variant = fn(&str) -> Raw<'_>;

/// A row's cells that are not empty.
#[derive(Default)]
pub(super) struct SheetRow {
    /// As Excel shows it, from 1.
    pub number: u64,
    text: String,
    /// In the order of their columns.
    cells: Vec<(usize, Variant, Range<usize>)>,
}

impl SheetRow {
    /// Adds a cell. A whole number is padded to `digits` with the zeros that its format shows.
    pub fn push(&mut self, column: usize, value: &DataRef<'_>, has_formula: bool, digits: usize) {
        let (start, out) = (self.text.len(), &mut self.text);
        let variant: Variant = match value {
            DataRef::Empty if has_formula => {
                unreadable(out, "the cell's formula has no saved result; save the workbook in Excel")
            }
            DataRef::Empty => return,
            DataRef::SharedString(text) => put(out, text, |text| Raw::Text(text)),
            DataRef::String(text) | DataRef::DurationIso(text) => put(out, text, |text| Raw::Text(text)),
            DataRef::DateTimeIso(text) => put(out, text.trim_end_matches("T00:00:00"), |text| Raw::Date(text)),
            DataRef::Bool(truth) => put(out, truth, |text| Raw::Boolean(text == "true")),
            DataRef::Int(whole) => number(out, *whole as f64, digits),
            DataRef::Float(value) => number(out, *value, digits),
            DataRef::DateTime(moment) => date(out, moment),
            DataRef::Error(error) => unreadable(out, format_args!("the cell holds the error {error}")),
        };
        let place = self.cells.partition_point(|cell| cell.0 < column);
        self.cells.insert(place, (column, variant, start..self.text.len()));
    }

    pub fn raw(&self, column: usize) -> Raw<'_> {
        match self.cells.binary_search_by_key(&column, |cell| cell.0).map(|place| &self.cells[place]) {
            Ok((_, variant, span)) => variant(&self.text[span.clone()]),
            Err(_) => Raw::Text(""),
        }
    }

    pub fn written(&self, column: usize) -> &str {
        let place = self.cells.binary_search_by_key(&column, |cell| cell.0);
        place.map_or("", |place| &self.text[self.cells[place].2.clone()])
    }

    pub fn all_written(&self) -> Vec<String> {
        (0..self.cells.last().map_or(0, |cell| cell.0 + 1)).map(|column| self.written(column).to_owned()).collect()
    }

    pub fn is_blank(&self) -> bool {
        is_blank(&self.text)
    }

    /// Roughly the memory that it takes.
    pub fn size(&self) -> usize {
        self.text.len() + size_of_val(&self.cells[..])
    }
}

fn put(out: &mut String, text: impl std::fmt::Display, variant: Variant) -> Variant {
    // Writing to a string cannot fail.
    _ = write!(out, "{text}");
    variant
}

fn unreadable(out: &mut String, why: impl std::fmt::Display) -> Variant {
    put(out, why, |text| Raw::Unreadable(text))
}

fn number(out: &mut String, value: f64, digits: usize) -> Variant {
    if value.is_nan() || value.abs() >= FIRST_INEXACT {
        return unreadable(out, "the number has more than the 15 digits that Excel keeps; format its column as text");
    }
    let start = out.len();
    if value.fract() == 0.0 {
        put(out, format_args!("{:0digits$}", value as i64), |text| Raw::Number(text));
        let is_padded = out[start..].trim_start_matches('-').starts_with('0') && out.len() > start + 1;
        return if is_padded { |text| Raw::Text(text) } else { |text| Raw::Number(text) };
    }
    put(out, format_args!("{value:.14e}"), |text| Raw::Number(text));
    let shown = out[start..].parse().unwrap_or(value);
    out.truncate(start);
    put(out, shown, |text| Raw::Number(text))
}

fn date(out: &mut String, moment: &ExcelDateTime) -> Variant {
    let serial = moment.as_f64();
    if !(0.0..END_OF_DATES).contains(&serial) {
        return unreadable(out, "the cell is formatted as a date, but its number is not one");
    }
    if moment.is_duration() || serial < 1.0 {
        let seconds = (serial * 86_400.0).round() as u64;
        let time = format_args!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
        return put(out, time, |text| Raw::Text(text));
    }
    let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
    _ = write!(out, "{year:04}-{month:02}-{day:02}");
    if (hour, minute, second, milli) != (0, 0, 0, 0) {
        _ = write!(out, "T{hour:02}:{minute:02}:{second:02}");
    }
    if milli != 0 {
        _ = write!(out, ".{milli:03}");
    }
    |text| Raw::Date(text)
}
