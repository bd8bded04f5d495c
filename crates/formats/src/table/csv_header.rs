//! Finds a CSV's delimiter and header together.

use std::io::Read;

use bydawn_core::Result;
use bydawn_core::format::Input;

use super::csv_quotes::RowRules;
use super::csv_row::{Dialect, Row};
use super::header::{Header, HeaderSearch, ROWS_SEARCHED, likely_header};
use crate::buffer::TextBuffer;
use crate::options::Options;
use crate::scan::{ScanError, ScanResult, line_end};

const DELIMITERS: [u8; 4] = *b",;\t|";

/// A delimiter that the file may have, and how far its rows have been read with it.
struct Candidate {
    dialect: Dialect,
    row: Row,
    start: usize,
}

impl Candidate {
    /// One for each delimiter that the settings and Excel's `sep=` line allow.
    fn all(text: &str, is_last: bool, options: &Options) -> ScanResult<Vec<Self>> {
        let (end, length) = line_end(text.as_bytes(), 0, is_last)?;
        let (announced, start) = match text[..end].trim_start_matches(['"', ' ']).as_bytes().split_at_checked(4) {
            Some((word, &[delimiter, ..])) if word.eq_ignore_ascii_case(b"sep=") && delimiter.is_ascii() => {
                (Some(delimiter), length)
            }
            _ => (None, 0),
        };
        let delimiters = options.delimiter.or(announced).map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]);
        let dialect = |delimiter| Dialect::new(delimiter, false, options.limits);
        Ok(delimiters.into_iter().map(|it| Self { dialect: dialect(it), row: Row::default(), start }).collect())
    }

    fn end(&self) -> usize {
        self.start + self.row.length
    }

    /// The next row that is not empty.
    fn next_row(&mut self, text: &str, is_last: bool) -> ScanResult<Option<Vec<String>>> {
        while self.end() < text.len() || !is_last {
            self.start = self.end();
            let text = &text[self.start..];
            self.row.split(text, is_last, &self.dialect)?;
            if !self.row.is_blank_from(text, 0) {
                return Ok(Some((0..self.row.cells.len()).map(|column| self.row.value(text, column).into()).collect()));
            }
        }
        Ok(None)
    }
}

/// Moves the buffer past the header, and gives the rules for the rows.
pub(super) fn pass_header(buffer: &mut TextBuffer<impl Read>, inputs: &[Input], options: &Options) -> Result<RowRules> {
    let (candidate, header) = buffer.scan(|text, is_last| {
        let mut candidates = Candidate::all(text, is_last, options)?;
        let mut search = HeaderSearch::new(inputs);
        for _ in 0..ROWS_SEARCHED {
            let mut best: Option<(usize, Header)> = None;
            for (index, candidate) in candidates.iter_mut().enumerate() {
                let Some(cells) = candidate.next_row(text, is_last)? else { continue };
                let found = search.try_row(&cells).map_err(|error| ScanError::Invalid(candidate.start, error))?;
                let score = |header: &Header| (header.matches(), header.width());
                if let Some(header) = found.filter(|it| best.as_ref().is_none_or(|(_, best)| score(it) > score(best))) {
                    best = Some((index, header));
                }
            }
            if let Some((index, header)) = best {
                return Ok(Ok((candidates.swap_remove(index), header)));
            }
        }
        Ok(Err(search.failure("Check that the file has a header, and `delimiter` and `encoding` under [format]")))
    })??;
    let passed = buffer.take(candidate.end())?;
    Ok(RowRules {
        dialect: Dialect::new(candidate.dialect.delimiter, options.multiline == Some(false), options.limits),
        header,
        trusts_multiline: options.multiline == Some(true),
        is_spaced: passed.as_bytes()[candidate.start..]
            .windows(2)
            .any(|pair| pair == [candidate.dialect.delimiter, b' ']),
    })
}

/// A sample's header, under the delimiter that makes the widest even table.
pub(crate) fn csv_header(body: impl Read, options: &Options) -> Result<Vec<String>> {
    let rows = options.buffer(body)?.scan(|text, is_last| {
        let mut best = ((false, 0, 0), Vec::new());
        for mut candidate in Candidate::all(text, is_last, options)? {
            let rows = std::iter::from_fn(|| candidate.next_row(text, is_last).transpose());
            let mut rows = rows.take(ROWS_SEARCHED).collect::<ScanResult<Vec<_>>>()?;
            let count = |width: usize| rows.iter().filter(|row| row.len() == width).count();
            let scores = rows
                .iter()
                .map(|row| (row.len() > 1 && count(row.len()) * 3 > rows.len(), count(row.len()), row.len()));
            let Some(score) = scores.max().filter(|&score| score > best.0) else { continue };
            // The header may be wider than the records, but a wider row among them is only ragged.
            let first = rows.iter().position(|row| row.len() == score.2).unwrap_or(0);
            let mut numbers = 0..;
            rows.retain(|row| (numbers.next() < Some(first) && row.len() > score.2) || row.len() == score.2);
            best = (score, rows);
        }
        Ok(best.1)
    })?;
    likely_header(rows)
}
