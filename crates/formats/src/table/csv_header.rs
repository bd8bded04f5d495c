//! Finds a CSV's delimiter and header together, and learns from the first rows how they end.

use std::cmp::Reverse;
use std::io::Read;

use bydawn_core::format::Input;
use bydawn_core::{Error, Result};

use super::csv_row::{DELIMITERS, Dialect, Row};
use super::header::{Header, HeaderSearch, ROWS_SEARCHED};
use super::names::{combined, is_blank, numbered, position};
use crate::buffer::TextBuffer;
use crate::options::Options;
use crate::scan::{ScanError, ScanResult, line_end};

/// A delimiter that the file may have, and how far its rows have been read with it.
pub(super) struct Candidate {
    pub dialect: Dialect,
    pub row: Row,
    start: usize,
    /// Whether an empty line or a rule line is above `row`.
    pub follows_gap: bool,
}

impl Candidate {
    fn new(dialect: Dialect, start: usize) -> Self {
        Self { dialect, row: Row::default(), start, follows_gap: false }
    }

    /// One for each delimiter that the settings and Excel's `sep=` line allow.
    pub fn all(text: &str, is_last: bool, options: &Options) -> ScanResult<Vec<Self>> {
        let (end, length) = line_end(text.as_bytes(), 0, is_last)?;
        let (announced, start) = match text[..end].trim_start_matches(['"', ' ']).as_bytes().split_at_checked(4) {
            Some((word, &[delimiter, ..])) if word.eq_ignore_ascii_case(b"sep=") && delimiter.is_ascii() => {
                (Some(delimiter), length)
            }
            _ => (None, 0),
        };
        let delimiters = options.delimiter.or(announced).map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]);
        Ok(delimiters.into_iter().map(|delimiter| Self::new(Dialect::new(delimiter, options), start)).collect())
    }

    pub fn end(&self) -> usize {
        self.start + self.row.length
    }

    /// The next row that is neither empty nor a rule line.
    pub fn next_row(&mut self, text: &str, is_last: bool) -> ScanResult<Option<Vec<String>>> {
        self.follows_gap = false;
        while self.end() < text.len() || !is_last {
            self.start = self.end();
            let text = &text[self.start..];
            self.row.split(text, is_last, &self.dialect)?;
            if !self.row.is_blank_from(text, 0) && !self.row.is_rule(text) {
                return Ok(Some(self.row.values(text, &self.dialect)));
            }
            self.follows_gap = true;
        }
        Ok(None)
    }

    /// The first rows that are whole within `text`. One with a stray quote counts as having no cells.
    fn first_rows(mut self, text: &str, is_last: bool) -> Vec<Vec<String>> {
        let mut rows = Vec::new();
        // A fault ends only the look ahead. The scanner reports it when it gets there.
        while let Ok(Some(cells)) = self.next_row(text, is_last)
            && rows.len() < ROWS_SEARCHED
        {
            rows.push(if self.row.bad_quote.is_none() { cells } else { Vec::new() });
        }
        rows
    }
}

/// What the start of a file says about its rows.
pub(super) struct Start {
    pub dialect: Dialect,
    pub header: Header,
    /// The header's rows as they are written.
    pub rows: Vec<Vec<String>>,
    /// Whether the header has a space after its delimiters, as prose has.
    pub is_spaced: bool,
}

/// Moves the buffer to the first row below the header.
pub(super) fn pass_header(buffer: &mut TextBuffer<impl Read>, inputs: &[Input], options: &Options) -> Result<Start> {
    if options.header_rows == 0 {
        return without_header(buffer, inputs, options);
    }
    let (candidate, header, rows) = buffer.scan(|text, is_last| {
        let candidates = Candidate::all(text, is_last, options)?;
        let mut candidates: Vec<_> = candidates.into_iter().map(|candidate| (candidate, Vec::new())).collect();
        let mut search = HeaderSearch::new(inputs);
        for _ in 0..ROWS_SEARCHED {
            let mut best: Option<(usize, Header)> = None;
            for (index, (candidate, last_rows)) in candidates.iter_mut().enumerate() {
                let Some(cells) = candidate.next_row(text, is_last)? else { continue };
                last_rows.push(cells);
                last_rows.drain(..last_rows.len().saturating_sub(options.header_rows));
                if last_rows.len() < options.header_rows {
                    continue;
                }
                let found = search.try_row(&combined(last_rows, true));
                let found = found.map_err(|error| ScanError::Invalid(candidate.start, error))?;
                let score = |header: &Header| (header.matches(), header.width());
                if let Some(header) = found.filter(|it| best.as_ref().is_none_or(|(_, best)| score(it) > score(best))) {
                    best = Some((index, header));
                }
            }
            if let Some((index, header)) = best {
                let (candidate, rows) = candidates.swap_remove(index);
                return Ok(Ok((candidate, header, rows)));
            }
        }
        Ok(Err(search.failure("Check `header`, `delimiter` and `encoding` under [format]")))
    })??;
    let passed = buffer.take(candidate.end())?;
    let spaced_delimiter = [candidate.dialect.delimiter, b' '];
    let is_spaced = passed.as_bytes()[candidate.start..].windows(2).any(|pair| pair == spaced_delimiter);
    Ok(Start { dialect: candidate.dialect, header, rows, is_spaced })
}

/// With no names to go by, the delimiter is the one that splits the most rows evenly into enough columns.
fn without_header(buffer: &mut TextBuffer<impl Read>, inputs: &[Input], options: &Options) -> Result<Start> {
    let needed = inputs.iter().filter_map(|input| position(&input.path)).max().map_or(1, |last| last + 1);
    let (text, is_last) = buffer.look_ahead()?;
    let candidates = Candidate::all(text, true, options).unwrap_or_default();
    let start = candidates.first().map_or(0, Candidate::end);
    let mut tables = Vec::new();
    for candidate in candidates {
        let dialect = candidate.dialect;
        let widths: Vec<_> = candidate.first_rows(text, is_last).iter().map(Vec::len).collect();
        let (width, even_rows) = match options.pads_short_rows {
            _ if widths.is_empty() => (needed, 0),
            true => (
                widths.iter().fold(needed, |most, &width| most.max(width)),
                widths.iter().filter(|&&it| it > 1).count(),
            ),
            false => usual_width(&widths),
        };
        let is_split = width > 1 && even_rows * 2 >= widths.len();
        if width >= needed {
            tables.push((if is_split { even_rows } else { 0 }, width, dialect));
        }
    }
    tables.sort_by_key(|&(even_rows, ..)| Reverse(even_rows));
    let (width, dialect) = match tables[..] {
        [] => {
            return Err(Error::lasting(format!("the job reads column #{needed}, and the rows have fewer"))
                .with_hint("Check the fields' `from`, and `delimiter` under [format]"));
        }
        [(rows, _, first), (other_rows, _, second), ..] if rows == other_rows && rows > 0 => {
            let [first, second] = [first, second].map(|dialect| char::from(dialect.delimiter));
            return Err(Error::lasting(format!("both {first:?} and {second:?} split the rows evenly"))
                .with_hint("Set `delimiter` under [format]"));
        }
        [(_, width, dialect), ..] => (width, dialect),
    };
    buffer.take(start)?;
    Ok(Start { dialect, header: Header::from_stored(&numbered(width), inputs)?, rows: Vec::new(), is_spaced: false })
}

/// The commonest width, or the earliest of the commonest, and how many rows have it.
pub(super) fn usual_width(widths: &[usize]) -> (usize, usize) {
    let counted = widths.iter().map(|&width| (width, widths.iter().filter(|&&other| other == width).count()));
    counted.rev().max_by_key(|&(_, count)| count).unwrap_or_default()
}

/// How many delimiters the next rows have at their end, past the header's `width`. A few rows with one are just ragged.
///
/// `earlier` is the answer for the rows above, if this is a second header.
pub(super) fn closing_delimiters(
    buffer: &mut TextBuffer<impl Read>,
    dialect: Dialect,
    width: usize,
    earlier: Option<usize>,
) -> Result<usize> {
    let (text, is_last) = buffer.look_ahead()?;
    let rows = Candidate::new(dialect, 0).first_rows(text, is_last);
    let spare =
        |row: &Vec<String>| row.get(width..).filter(|rest| rest.iter().all(|cell| is_blank(cell))).map(<[_]>::len);
    let counts: Vec<_> = rows.iter().filter_map(spare).collect();
    let (closing, rows_with_it) = usual_width(&counts);
    let ends_in_value = |row: &&Vec<String>| matches!(&row[..], [_, .., last] if !is_blank(last));
    let rows_without = rows.iter().filter(ends_in_value).count();
    if rows_with_it * 5 < counts.len() * 4 || rows_with_it <= rows_without {
        return Ok(0);
    }
    // A single row shows no habit, so the rows above decide, or else its own values.
    let is_stray = rows_with_it == 1
        && match earlier {
            Some(earlier) => earlier != closing,
            None => rows.iter().any(|row| spare(row).is_some() && may_split_a_value(row, dialect.delimiter)),
        };
    Ok(if is_stray { 0 } else { closing })
}

/// Whether one of a row's delimiters looks like a value's own, as in `Valve, big` or `3,7`.
fn may_split_a_value(row: &[String], delimiter: u8) -> bool {
    let is_digit = |letter: char| letter.is_ascii_digit();
    row.iter().zip(row.iter().skip(1)).any(|(before, after)| {
        let is_prose = after.strip_prefix(' ').is_some_and(|rest| rest.starts_with(char::is_alphanumeric));
        let is_number = delimiter == b',' && before.ends_with(is_digit) && after.starts_with(is_digit);
        is_prose || is_number
    })
}
