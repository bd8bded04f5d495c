//! Finds the header and the footer of a sample table, for which there is no job yet.

use std::collections::{HashSet, VecDeque};
use std::ops::Range;

use bydawn_core::{Error, Result};

use super::names::{self, has_digit, is_blank, is_value, tidy};
use crate::doubt::Doubt;
use crate::leaves::Leaves;
use crate::settings::{FormatSettings, HeaderRows};

/// How far below a title the header is looked for, and how many rows a footer may have.
const MOST_OUTER_ROWS: usize = 12;
const TOTAL_WORDS: &str = "total totals subtotal sum summe gesamt gesamtsumme gesamtergebnis totale totaal totaux";

/// A row that is not empty.
pub(super) struct SampleRow {
    pub cells: Vec<String>,
    /// Whether an empty line or a rule line is above it.
    pub follows_gap: bool,
}

impl SampleRow {
    fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", |cell| cell.trim())
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(|cell| cell.trim()).filter(|cell| !is_blank(cell))
    }

    fn filled(&self) -> usize {
        self.texts().count()
    }

    /// The columns up to the last that has a value.
    pub fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !is_blank(cell)).map_or(0, |last| last + 1)
    }

    /// Whether it has neither a value nor a label such as `Date:`.
    fn has_only_names(&self) -> bool {
        self.texts().all(|cell| !is_value(cell) && !cell.ends_with(':'))
    }

    /// Whether it has several cells, and the header has them all.
    fn shares_names_with(&self, header: &Self) -> bool {
        let names: HashSet<_> = header.texts().collect();
        self.filled() > 1 && self.texts().all(|cell| names.contains(cell))
    }

    fn is_total(&self) -> bool {
        let label = self.texts().next().unwrap_or_default().to_lowercase();
        let label = label.strip_prefix("grand ").unwrap_or(&label).trim_start_matches(['*', ' ']);
        let word = label.split([':', '(']).next().unwrap_or_default().trim();
        TOTAL_WORDS.split(' ').any(|total| total == word) || label.is_empty()
    }
}

/// A code's form: `A9` for both `B7` and `XY123`.
fn form(cell: &str) -> Vec<char> {
    let class = |letter: char| match letter {
        '0'..='9' => '9',
        'A'..='Z' => 'A',
        'a'..='z' => 'a',
        other => other,
    };
    let mut form: Vec<_> = cell.chars().map(class).collect();
    form.dedup();
    form
}

/// Each cell of the first row, with the values below it. Rows that repeat the first, in any order, are left out.
fn columns(rows: &[SampleRow]) -> impl Iterator<Item = (&str, Vec<&str>)> {
    let names: HashSet<_> = rows[0].texts().collect();
    let others: Vec<_> = rows[1..].iter().filter(|row| row.texts().collect::<HashSet<_>>() != names).collect();
    (0..rows[0].cells.len()).map(move |column| {
        let values = others.iter().map(|row| row.cell(column)).filter(|cell| !cell.is_empty());
        (rows[0].cell(column), values.collect())
    })
}

/// Whether the first row has a word above a column of numbers or codes.
fn labels_a_column(rows: &[SampleRow]) -> bool {
    columns(rows).any(|(cell, values)| {
        let with_digits = values.iter().filter(|value| has_digit(value)).count();
        !cell.is_empty() && !has_digit(cell) && with_digits * 10 > values.len() * 8
    })
}

/// Whether the first row has a cell that is like the values below it.
fn is_like_a_record(rows: &[SampleRow]) -> bool {
    columns(rows).any(|(cell, values)| {
        let own_form = form(cell);
        let alike = values.iter().filter(|value| form(value) == own_form).count();
        is_value(cell) || values.contains(&cell) || (has_digit(cell) && alike * 2 > values.len())
    })
}

/// Whether the first two rows are one header: the upper groups columns, and the lower cannot name them alone.
fn is_double_header(rows: &[SampleRow]) -> bool {
    let [upper, lower, _, ..] = rows else { return false };
    let groups = (1..lower.extent()).any(|column| {
        let is_spanned = upper.cell(column).is_empty() && !upper.cell(column - 1).is_empty();
        is_spanned && !lower.cell(column).is_empty() && !lower.cell(column - 1).is_empty()
    });
    let lacks_a_name =
        (0..upper.extent()).any(|column| lower.cell(column).is_empty() && !upper.cell(column).is_empty());
    let has_twins = lower.texts().collect::<HashSet<_>>().len() < lower.filled();
    let are_names = upper.has_only_names() && lower.has_only_names() && upper.filled() > 1 && !lower.follows_gap;
    are_names && groups && (lacks_a_name || has_twins) && labels_a_column(&rows[1..])
}

/// The first row that fills most of the table's width, unless it is a title above a better one or a header is above it.
fn first_table_row(rows: &[SampleRow]) -> Option<usize> {
    let mut extents: Vec<_> = rows.iter().map(SampleRow::extent).collect();
    extents.sort_unstable();
    // A few rows that are wider than the rest are ragged, and say nothing about the header.
    let usual_extent = *extents.get(extents.len() / 2)?;
    let mut counts: Vec<_> = rows.iter().filter(|row| row.extent() <= usual_extent).map(SampleRow::filled).collect();
    counts.sort_unstable();
    let full = counts[counts.len() * 9 / 10];
    let first = rows.iter().position(|row| row.filled() * 3 > full * 2)?;
    let title = &rows[first];
    let is_better = |&at: &usize| {
        let row = &rows[at];
        let is_padded_title = title.filled() == 1 && title.cells.len() > 1 && at == first + 1;
        let is_apart = row.follows_gap || title.extent() < usual_extent || is_padded_title;
        let is_fuller = row.filled() > title.filled() || (row.filled() == title.filled() && !title.has_only_names());
        is_apart && is_fuller && row.has_only_names() && !is_like_a_record(&rows[at..])
    };
    let full_row = (first + 1..rows.len().min(first + MOST_OUTER_ROWS)).find(is_better).unwrap_or(first);
    // A header that leaves some columns unnamed is emptier than the records below it.
    let is_sparse_header = |&above: &usize| {
        let are_names = rows[above].filled() > 1 && rows[above].has_only_names() && labels_a_column(&rows[above..]);
        are_names && is_like_a_record(&rows[full_row..]) && !labels_a_column(&rows[full_row..])
    };
    Some(full_row.checked_sub(1).filter(is_sparse_header).unwrap_or(full_row))
}

/// Which of the first rows are the header, if any. Sets `header` unless it is one row.
pub(super) fn find_header(
    rows: &[SampleRow],
    settings: &mut FormatSettings,
    doubts: &mut Vec<Doubt>,
) -> Result<Range<usize>> {
    let first = first_table_row(rows).ok_or_else(|| Error::lasting("the sample is empty"))?;
    if let Some(count) = settings.header.map(HeaderRows::count) {
        return Ok(if count == 0 { 0..0 } else { first..rows.len().min(first + count) });
    }
    if let Some(top) = (first.saturating_sub(1)..=first).find(|&top| is_double_header(&rows[top..])) {
        settings.header = Some(HeaderRows::Count(2));
        doubts.push(Doubt::new(
            "header",
            "the header seems to have two rows; without `header = 2` the second is a record",
        ));
        return Ok(top..top + 2);
    }
    let table = &rows[first..];
    if is_like_a_record(table) && !labels_a_column(table) {
        settings.header = Some(HeaderRows::Present(false));
        let text =
            "the first row looks like a record, so `header = false`; if it is the header, draft with `--header 1`";
        doubts.push(Doubt::new("header", text));
        return Ok(0..0);
    }
    if table[0].texts().any(is_value) {
        let text = "a column is named like a value; a file without a header needs `header = false` (`--header 0`)";
        doubts.push(Doubt::new("header", text));
    } else if rows[..first].iter().any(|row| row.filled() > 1 && row.extent() >= table[0].extent()) {
        doubts.push(Doubt::new("header", "rows above the header are as wide as it is, and are left out as titles"));
    } else if rows[..first].iter().any(|row| row.shares_names_with(&table[0])) {
        let text =
            "an earlier header has fewer columns, and its rows are left out; the fields must keep to those of both";
        doubts.push(Doubt::new("header", text));
    } else if first > 0 && !labels_a_column(table) {
        let text =
            format!("the row that begins `{}` is taken for the header, and those above for titles", table[0].cell(0));
        doubts.push(Doubt::new("header", text));
    }
    Ok(first..first + 1)
}

/// What the rows below the header have shown.
#[derive(Default)]
pub(super) struct Body {
    pub rows: u64,
    /// The rows that have left `last_rows`: for each column, whether one of them has a value there.
    filled_columns: Vec<bool>,
    /// The latest rows, each with how many lines that are not empty it takes, rule lines above it included.
    last_rows: VecDeque<(SampleRow, u64)>,
}

impl Body {
    pub fn push(&mut self, row: SampleRow, lines: u64) {
        self.rows += 1;
        self.last_rows.push_back((row, lines));
        if self.last_rows.len() > MOST_OUTER_ROWS {
            self.settle_oldest();
        }
    }

    fn settle_oldest(&mut self) {
        let Some((row, _)) = self.last_rows.pop_front() else { return };
        self.filled_columns.resize(self.filled_columns.len().max(row.extent()), false);
        self.filled_columns.iter_mut().zip(&row.cells).for_each(|(is_filled, cell)| *is_filled |= !is_blank(cell));
    }

    /// Takes off the last rows if they are totals or notes, and gives them. `rule_lines` follow the very last row.
    pub fn take_footer(
        &mut self,
        names: &[String],
        rule_lines: u64,
        settings: &mut FormatSettings,
        doubts: &mut Vec<Doubt>,
    ) -> Vec<SampleRow> {
        let named = names.iter().filter(|name| !name.is_empty()).count();
        let rows = &self.last_rows;
        let is_sparse = |row: &SampleRow| row.filled() * 2 <= named || row.is_total();
        let sparse = rows.iter().rev().take_while(|(row, _)| is_sparse(row)).count();
        // The first row of the table is a record, however it looks.
        let earliest = (rows.len() - sparse).max(usize::from(self.rows == rows.len() as u64));
        let begins_footer = |&at: &usize| {
            let row = &rows[at].0;
            let is_only_gap = row.follows_gap && !rows.range(..at).skip(1).any(|(row, _)| row.follows_gap);
            let is_lone_note = row.cells.len() == 1 && row.cell(0).contains(' ') && named > 1;
            row.is_total() || is_only_gap || is_lone_note
        };
        let start = (earliest..rows.len()).find(begins_footer).unwrap_or(rows.len());
        let footer = self.last_rows.split_off(start);
        while !self.last_rows.is_empty() {
            self.settle_oldest();
        }
        if !footer.is_empty() {
            let lines = footer.iter().map(|(_, lines)| lines).sum::<u64>() + rule_lines;
            settings.skip_footer = Some(lines as usize);
            let text =
                "the last lines look like totals or notes, and are left out; if their number varies, use `stop_at`";
            doubts.push(Doubt::new("skip_footer", text));
        }
        self.rows -= footer.len() as u64;
        footer.into_iter().map(|(row, _)| row).collect()
    }

    /// Notes each column that has a name or, failing that, a value.
    pub fn note_columns(&self, names: &[String], leaves: &mut Leaves) {
        let names: Vec<_> = names.iter().map(|name| tidy(name)).collect();
        for (column, path) in names::paths(&names).iter().enumerate() {
            if !path.is_empty() {
                leaves.note(path, true);
            } else if self.filled_columns.get(column) == Some(&true) {
                leaves.note(&format!("#{}", column + 1), true);
            }
        }
    }

    /// The columns up to the last that has a value.
    pub fn extent(&self) -> usize {
        self.filled_columns.len()
    }
}
