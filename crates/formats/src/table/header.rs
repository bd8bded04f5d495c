//! Finds a table's header: the first row that has the job's columns.

use bydawn_core::format::Input;
use bydawn_core::settings::suggestion;
use bydawn_core::{Error, Result, shorten};

/// How many rows that are not empty are searched.
pub(super) const ROWS_SEARCHED: usize = 100;

/// A column's name without stray spaces, line breaks and invisible marks.
pub(crate) fn tidy(name: &str) -> String {
    name.replace(['\u{feff}', '\u{200b}'], "").split_whitespace().collect::<Vec<_>>().join(" ")
}

fn comparable(name: &str) -> String {
    tidy(name).to_lowercase()
}

pub(super) fn is_blank(cell: &str) -> bool {
    cell.chars().all(|letter| letter.is_whitespace() || matches!(letter, '\u{feff}' | '\u{1a}'))
}

/// A table's header, matched with the job's inputs.
pub(crate) struct Header {
    /// Each column's tidied name. A column without a name has an empty one.
    names: Vec<String>,
    /// The names in lower case, up to the last column that has one.
    comparable: Vec<String>,
    columns: Vec<Option<usize>>,
}

impl Header {
    /// Matches the [`names`](Self::names) of an earlier header with today's inputs. It may lack any of their columns.
    pub fn from_stored(names: &[String], inputs: &[Input]) -> Result<Self> {
        HeaderSearch::new(inputs).take_as_header(names)
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Each input's column. An optional input may have none, and so may any in a stored header.
    pub fn columns(&self) -> &[Option<usize>] {
        &self.columns
    }

    pub fn width(&self) -> usize {
        self.names.len()
    }

    /// The width without the unnamed columns at the end.
    pub fn named_width(&self) -> usize {
        self.comparable.len()
    }

    /// How many inputs have a column.
    pub fn matches(&self) -> usize {
        self.columns.iter().flatten().count()
    }

    /// Whether a row is the header over again, as in a paged report or files that were joined.
    #[inline]
    pub fn is_repeated_by<'a>(&self, cell: impl Fn(usize) -> &'a str) -> bool {
        // Nearly every row is told apart by its first letters, at no allocation.
        let could_be = |(column, name): (usize, &String)| {
            let same = |(letter, wanted): (u8, u8)| letter.to_ascii_lowercase() == wanted;
            let mut pairs = cell(column).trim_ascii_start().bytes().zip(name.bytes());
            pairs.by_ref().take_while(|(letter, _)| letter.is_ascii_graphic()).all(same)
                && cell(column).is_empty() <= name.is_empty()
        };
        let mut names = self.comparable.iter().enumerate();
        self.comparable.len() > 1
            && names.clone().all(could_be)
            && names.all(|(column, name)| comparable(cell(column)) == *name)
    }
}

/// Tries row after row as the header, and remembers the nearest miss for the error message.
pub(super) struct HeaderSearch<'a> {
    inputs: &'a [Input],
    wanted: Vec<String>,
    /// How many of the inputs that row had and how many named cells, and its cells.
    nearest: Option<((usize, usize), Vec<String>)>,
}

impl<'a> HeaderSearch<'a> {
    pub fn new(inputs: &'a [Input]) -> Self {
        Self { inputs, wanted: inputs.iter().map(|input| comparable(&input.path)).collect(), nearest: None }
    }

    /// Gives the header if the row has every column that the job needs. Fails if it has one of them twice.
    pub fn try_row(&mut self, cells: &[String]) -> Result<Option<Header>> {
        let names: Vec<_> = cells.iter().map(|cell| comparable(cell)).collect();
        let matches = self.wanted.iter().filter(|wanted| names.contains(wanted)).count();
        if self.missing(&names).next().is_some() || (matches == 0 && !self.inputs.is_empty()) {
            let likeness = (matches, names.iter().filter(|name| !name.is_empty()).count());
            if self.nearest.as_ref().is_none_or(|(nearest, _)| likeness > *nearest) {
                self.nearest = Some((likeness, cells.iter().map(|cell| tidy(cell)).collect()));
            }
            return Ok(None);
        }
        self.take_as_header(cells).map(Some)
    }

    fn take_as_header(&self, cells: &[String]) -> Result<Header> {
        let mut names: Vec<_> = cells.iter().map(|cell| comparable(cell)).collect();
        let columns = self.inputs.iter().zip(&self.wanted).map(|(input, wanted)| {
            let mut found: Vec<_> = (0..names.len()).filter(|&column| names[column] == *wanted).collect();
            if found.len() == 1 || found.is_empty() {
                return Ok(found.pop());
            }
            let mut exact = found.iter().filter(|&&column| tidy(&cells[column]) == tidy(&input.path));
            match (exact.next(), exact.next()) {
                (Some(&column), None) => Ok(Some(column)),
                _ => Err(duplicate(&input.path, &found)),
            }
        });
        let columns = columns.collect::<Result<_>>()?;
        names.truncate(names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1));
        Ok(Header { names: cells.iter().map(|cell| tidy(cell)).collect(), comparable: names, columns })
    }

    /// Why no row was the header. `unlike_any_hint` is for when no row came near.
    pub fn failure(self, unlike_any_hint: &str) -> Error {
        const MOST_NAMED: usize = 10;
        let Some(((matches, _), cells)) = &self.nearest else {
            return Error::lasting("the file is empty: it has no header");
        };
        // With no header, the nearest row is a record, and its values stay out of errors.
        let is_data = |cell: &String| cell.contains('@') || cell.starts_with(|first: char| first.is_ascii_digit());
        let is_header = *matches > 0 || !cells.iter().any(is_data);
        let names: Vec<_> = cells.iter().map(|cell| comparable(cell)).collect();
        let unused =
            || cells.iter().filter(|cell| is_header && !cell.is_empty() && !self.wanted.contains(&comparable(cell)));
        let mut missing: Vec<_> = self.missing(&names).collect();
        if missing.is_empty() {
            missing.extend(self.inputs);
        }
        let mut sentences: Vec<_> = (missing.iter().take(MOST_NAMED))
            .map(|input| {
                let suggestion = suggestion(&input.path, unused().map(String::as_str));
                format!(
                    "the column `{}` is missing{}",
                    input.path,
                    if suggestion.is_empty() { ";" } else { &suggestion }
                )
            })
            .collect();
        if missing.len() > MOST_NAMED {
            sentences.push(format!("{} more are missing;", missing.len() - MOST_NAMED));
        }
        sentences.push(match is_header {
            true => format!("the header found is: {}", shorten(&cells.join(", "), 1000)),
            false => format!("none of the first {ROWS_SEARCHED} rows looks like a header"),
        });
        let hint = if *matches == 0 { unlike_any_hint } else { "If a column was renamed, change its field's `from`" };
        Error::lasting(sentences.join(" ")).with_hint(hint)
    }

    fn missing(&self, names: &[String]) -> impl Iterator<Item = &'a Input> {
        let inputs = self.inputs.iter().zip(&self.wanted);
        inputs.filter(|(input, wanted)| !input.optional && !names.contains(wanted)).map(|(input, _)| input)
    }
}

fn duplicate(name: &str, columns: &[usize]) -> Error {
    let first = columns[0] + 1;
    let second = columns[1] + 1;
    Error::lasting(format!("the header has `{name}` more than once, as columns {first} and {second}"))
        .with_hint("Have one of them renamed in the file")
}

/// With no job to go by: the first row that fills most of the table's width. Rows above it are titles.
pub(super) fn likely_header(rows: Vec<Vec<String>>) -> Result<Vec<String>> {
    let filled = |row: &Vec<String>| row.iter().filter(|cell| !is_blank(cell)).count();
    let mut counts: Vec<_> = rows.iter().map(filled).collect();
    counts.sort_unstable();
    let full = counts.get(counts.len() * 9 / 10).copied().unwrap_or_default();
    rows.into_iter().find(|row| filled(row) * 3 > full * 2).ok_or_else(|| Error::lasting("the sample has no header"))
}
