//! Finds a table's header: the first row that has the job's columns.

use std::collections::HashMap;

use bydawn_core::format::{Input, Shape};
use bydawn_core::settings::suggestion;
use bydawn_core::{Error, Result, shorten};

use super::names::{self, comparable, occurrence, position, tidy};
use crate::pattern::NamePattern;

/// How many rows that are not empty are searched.
pub(super) const ROWS_SEARCHED: usize = 100;

/// A table's header, matched with the job's inputs.
pub(crate) struct Header {
    /// Each column's tidied name. A column without a name has an empty one.
    names: Vec<String>,
    /// The width without the unnamed columns at the end.
    named_width: usize,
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

    /// Has a parser read a further column, after the inputs. Returns its place in a raw record.
    pub fn read_also(&mut self, column: usize) -> usize {
        self.columns.push(Some(column));
        self.columns.len() - 1
    }

    pub fn width(&self) -> usize {
        self.names.len()
    }

    /// The width without the unnamed columns at the end.
    pub fn named_width(&self) -> usize {
        self.named_width
    }

    /// How many inputs have a column.
    pub fn matches(&self) -> usize {
        self.columns.iter().flatten().count()
    }

    /// Calls `each` with the path of each of the first `count` columns that has a name.
    pub fn paths(&self, count: usize, each: &mut dyn FnMut(&str)) {
        names::paths(&self.names).iter().take(count).filter(|path| !path.is_empty()).for_each(|path| each(path));
    }
}

/// The columns of a row, by their comparable names.
struct Columns(HashMap<String, Vec<usize>>);

impl Columns {
    fn of(cells: &[String]) -> Self {
        let mut columns: HashMap<_, Vec<_>> = HashMap::new();
        for (column, cell) in cells.iter().enumerate() {
            columns.entry(comparable(cell)).or_default().push(column);
        }
        Self(columns)
    }

    /// The columns that a comparable path names. One that is really called `Unit[2]` goes before the second `Unit`.
    fn named(&self, path: &str) -> &[usize] {
        if path.is_empty() {
            return &[];
        }
        let chosen = || occurrence(path).and_then(|(name, place)| self.0.get(name)?.get(place..=place));
        self.0.get(path).map(Vec::as_slice).or_else(chosen).unwrap_or_default()
    }
}

/// Tries row after row as the header, and remembers the nearest miss for the error message.
pub(super) struct HeaderSearch<'a> {
    inputs: &'a [Input],
    /// Each input's comparable name. It is empty for an input without a column of its own.
    wanted: Vec<String>,
    /// For each input that takes the columns whose names fit a pattern, that pattern.
    patterns: Vec<Option<NamePattern>>,
    /// How many of the inputs that row had and how many named cells, and its cells.
    nearest: Option<((usize, usize), Vec<String>)>,
}

impl<'a> HeaderSearch<'a> {
    pub fn new(inputs: &'a [Input]) -> Self {
        let is_pattern = |input: &Input| matches!(input.shape, Shape::Columns { .. });
        let name = |input: &Input| match input.within.is_some() || is_pattern(input) {
            true => String::new(),
            false => comparable(&input.path),
        };
        let pattern = |input: &Input| is_pattern(input).then(|| NamePattern::parse(&tidy(&input.path)).ok())?;
        let patterns = inputs.iter().map(pattern).collect();
        Self { inputs, wanted: inputs.iter().map(name).collect(), patterns, nearest: None }
    }

    /// Gives the header if the row has every column that the job needs. Fails if it has one of them twice.
    pub fn try_row(&mut self, cells: &[String]) -> Result<Option<Header>> {
        let columns = Columns::of(cells);
        let matches = self.wanted.iter().filter(|wanted| !columns.named(wanted).is_empty()).count();
        if self.missing(&columns).next().is_some() || (matches == 0 && !self.inputs.is_empty()) {
            let likeness = (matches, cells.iter().filter(|cell| !names::is_blank(cell)).count());
            if self.nearest.as_ref().is_none_or(|(nearest, _)| likeness > *nearest) {
                self.nearest = Some((likeness, cells.iter().map(|cell| tidy(cell)).collect()));
            }
            return Ok(None);
        }
        self.take_as_header(cells).map(Some)
    }

    pub fn take_as_header(&self, cells: &[String]) -> Result<Header> {
        let names: Vec<_> = cells.iter().map(|cell| tidy(cell)).collect();
        let by_name = Columns::of(cells);
        let columns = self.inputs.iter().zip(&self.wanted).map(|(input, wanted)| match by_name.named(wanted) {
            [] => Ok(position(wanted)),
            [column] => Ok(Some(*column)),
            several => {
                let mut exact = several.iter().filter(|&&column| names[column] == tidy(&input.path));
                match (exact.next(), exact.next()) {
                    (Some(&column), None) => Ok(Some(column)),
                    _ => Err(duplicate(&input.path, several)),
                }
            }
        });
        let columns = columns.collect::<Result<_>>()?;
        let named_width = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        Ok(Header { names, named_width, columns })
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
        let unused =
            || cells.iter().filter(|cell| is_header && !cell.is_empty() && !self.wanted.contains(&comparable(cell)));
        let mut missing: Vec<_> = self.missing(&Columns::of(cells)).collect();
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
        let hint = if *matches > 0 && self.missing(&Columns::of(cells)).any(|input| input.path.contains('/')) {
            "If a column was renamed, change its field's `from`. A header of two rows needs `header = 2` under [format]"
        } else if *matches > 0 {
            "If a column was renamed, change its field's `from`"
        } else if !is_header || self.wanted.iter().all(|path| position(path).is_some()) {
            r##"If the file has no header, set `header = false` under [format], and name columns as in `from = "#1"`"##
        } else {
            unlike_any_hint
        };
        Error::lasting(sentences.join(" ")).with_hint(hint)
    }

    fn missing(&self, columns: &Columns) -> impl Iterator<Item = &'a Input> {
        let is_absent = move |input: usize| match (&self.patterns[input], &self.wanted[input]) {
            (Some(pattern), _) => columns.0.keys().all(|name| pattern.parts_of(name).is_none()),
            (None, wanted) => !wanted.is_empty() && columns.named(wanted).is_empty() && position(wanted).is_none(),
        };
        let inputs = self.inputs.iter().enumerate();
        inputs.filter(move |(index, input)| !input.optional && is_absent(*index)).map(|(_, input)| input)
    }
}

fn duplicate(name: &str, columns: &[usize]) -> Error {
    let first = columns[0] + 1;
    let second = columns[1] + 1;
    Error::lasting(format!("the header has `{name}` more than once, as columns {first} and {second}"))
        .with_hint(format!("Choose one in the field's `from`: `{name}[1]` or `{name}[2]`"))
}
