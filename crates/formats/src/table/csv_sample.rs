//! Finds the settings under which a sample CSV is read.

use std::fs::File;

use bydawn_core::Result;

use super::csv::CsvScanner;
use super::csv_header::{Candidate, usual_width};
use super::csv_row::{Dialect, Row};
use super::header::ROWS_SEARCHED;
use super::names::{combined, numbered};
use super::sample::{Body, SampleRow, find_header};
use crate::blocks::Scanner;
use crate::doubt::Doubt;
use crate::leaves::Leaves;
use crate::options::Options;
use crate::settings::{FormatSettings, Quote, ShortRows};

/// Opens the sample at its start.
type Open<'a> = &'a dyn Fn() -> Result<File>;

/// Adds to `settings` what it takes to read the sample, and notes its columns.
pub(crate) fn study_csv(
    open: Open<'_>,
    options: &Options,
    settings: &mut FormatSettings,
    doubts: &mut Vec<Doubt>,
    leaves: &mut Leaves,
) -> Result<()> {
    let mut options = options.clone();
    let dialect = first_rows(open, &options)?.dialect;
    let dialect = find_quoting(open, dialect, &options, settings, doubts)?;
    options.delimiter = Some(dialect.delimiter);
    options.has_quotes = dialect.has_quotes;
    options.escape = dialect.escape;
    let FirstRows { rows, has_sep_line, .. } = first_rows(open, &options)?;
    let header = find_header(&rows, settings, doubts)?;
    let mut names = combined(&rows[header.clone()].iter().map(|row| row.cells.clone()).collect::<Vec<_>>(), true);
    if header.is_empty() {
        settings.delimiter = Some(char::from(dialect.delimiter).into());
        let (width, _) = usual_width(&rows.iter().map(|row| row.cells.len()).collect::<Vec<_>>());
        let extent = rows.iter().filter(|row| row.cells.len() == width).map(SampleRow::extent).max();
        names = numbered(extent.unwrap_or(width));
    }
    let named_width = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);

    let mut body = Body::default();
    let mut to_skip = header.end + usize::from(has_sep_line);
    let mut follows_gap = false;
    let mut rule_lines = 0;
    let mut short_rows = 0;
    let mut has_multiline = false;
    each_row(open, dialect, &options, |row, text| {
        let is_rule = row.is_rule(text);
        if is_rule || row.is_blank_from(text, 0) {
            follows_gap = true;
            rule_lines += u64::from(is_rule);
            return;
        }
        if to_skip > 0 {
            to_skip -= 1;
        } else {
            short_rows += u64::from(row.cells.len() < named_width);
            has_multiline |= row.lines > 1;
            body.push(
                SampleRow { cells: row.values(text, &dialect), follows_gap },
                row.filled_lines(text) + rule_lines,
            );
        }
        follows_gap = false;
        rule_lines = 0;
    })?;
    let footer = body.take_footer(&names, rule_lines, settings, doubts);
    short_rows -= footer.iter().filter(|row| row.cells.len() < named_width).count() as u64;
    // A rare short row is more likely a fault than a habit of the program that wrote the file.
    if short_rows > 1 && short_rows * 20 > body.rows {
        settings.short_rows = Some(ShortRows::Pad);
        doubts.push(Doubt::new("short_rows", "many rows end early; `short_rows` takes the values they lack for empty"));
    }
    body.note_columns(&names, leaves);
    if has_multiline && needs_trust(open, &options)? {
        settings.multiline = Some(true);
        doubts
            .push(Doubt::new("multiline", "a quoted value has lines that look like rows, and is taken for one value"));
    }
    Ok(())
}

struct FirstRows {
    dialect: Dialect,
    rows: Vec<SampleRow>,
    has_sep_line: bool,
}

/// The first rows, under the delimiter that makes the most even table.
fn first_rows(open: Open<'_>, options: &Options) -> Result<FirstRows> {
    options.buffer(open()?)?.scan(|text, is_last| {
        let mut tables = Vec::new();
        for mut candidate in Candidate::all(text, is_last, options)? {
            let has_sep_line = candidate.end() > 0;
            let mut rows = Vec::new();
            let mut widths = Vec::new();
            while rows.len() < ROWS_SEARCHED
                && candidate.end() < options.limits.record / 2
                && let Some(cells) = candidate.next_row(text, is_last)?
            {
                widths.push(cells.len());
                rows.push(SampleRow { cells, follows_gap: candidate.follows_gap });
            }
            let whole_rows = widths.iter().filter(|&&width| width == 1).count();
            widths.retain(|&width| width > 1);
            let (width, even_rows) = usual_width(&widths);
            // A single column has a first row without the delimiter, and no gap below it as a title would have.
            let starts_whole = rows.first().is_some_and(|row| row.cells.len() == 1);
            let is_table = widths.len() > whole_rows
                || (even_rows > 1 && (!starts_whole || rows.iter().any(|row| row.follows_gap)));
            let score = if is_table { (true, even_rows, width) } else { (false, whole_rows, 1) };
            tables.push((score, FirstRows { dialect: candidate.dialect, rows, has_sep_line }));
        }
        let best = tables.into_iter().rev().max_by_key(|(score, _)| *score);
        Ok(best.expect("there is always a delimiter to try").1)
    })
}

fn each_row(open: Open<'_>, dialect: Dialect, options: &Options, mut each: impl FnMut(&Row, &str)) -> Result<()> {
    let mut buffer = options.buffer(open()?)?;
    let mut row = Row::default();
    loop {
        buffer.scan(|text, is_last| row.split(text, is_last, &dialect))?;
        match buffer.take(row.length)? {
            "" => return Ok(()),
            text => each(&row, text),
        }
    }
}

/// How many rows have a quote that is not closed, and how many have only sound ones.
fn count_quotes(open: Open<'_>, dialect: Dialect, options: &Options) -> Result<(u64, u64)> {
    let mut broken = 0;
    let mut sound = 0;
    each_row(open, dialect, options, |row, text| match row.bad_quote {
        Some(_) => broken += 1,
        None => sound += u64::from(row.cells.iter().any(|cell| cell.is_quoted(text))),
    })?;
    Ok((broken, sound))
}

/// Tries the other ways of quoting on a sample whose quotes are not all closed.
fn find_quoting(
    open: Open<'_>,
    usual: Dialect,
    options: &Options,
    settings: &mut FormatSettings,
    doubts: &mut Vec<Doubt>,
) -> Result<Dialect> {
    let (broken, sound) = count_quotes(open, usual, options)?;
    if broken == 0 {
        return Ok(usual);
    }
    let escaping = Dialect { escape: Some(b'\\'), ..usual };
    if count_quotes(open, escaping, options)?.0 < broken {
        settings.escape = Some("\\".into());
        doubts.push(Doubt::new("escape", "backslashes seem to escape quotes; with `escape`, two of them are one"));
        return Ok(escaping);
    }
    if broken >= sound {
        settings.quote = Some(Quote::None);
        doubts.push(Doubt::new("quote", "quotes do not seem to enclose values, so they are kept as plain characters"));
        return Ok(Dialect { has_quotes: false, ..usual });
    }
    Ok(usual)
}

/// Whether the scanner gets through the sample only if it believes the quotes around values of several lines.
fn needs_trust(open: Open<'_>, options: &Options) -> Result<bool> {
    let is_read = |multiline| -> Result<bool> {
        // Without a job's columns to look for, the table's width is that of most rows.
        let options = Options { multiline, header_rows: 0, ..options.clone() };
        let mut scanner = CsvScanner::new(open()?, &[], &options)?;
        loop {
            match scanner.advance() {
                Ok(true) => {}
                end => return Ok(end.is_ok()),
            }
        }
    };
    Ok(!is_read(None)? && is_read(Some(true))?)
}
