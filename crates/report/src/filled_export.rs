//! Reads the corrections that a person has written into an error export.
//!
//! Only the cells under "corrected …" count. A spreadsheet changes other cells by itself, as it drops zeros and
//! rewrites dates, and such a change must never pass for a correction.

use std::collections::HashSet;
use std::io::{Cursor, Read};

use bydawn_core::format::{Input, Raw, RawRecord, Reader};
use bydawn_core::settings::{Mistakes, suggestion};
use bydawn_core::{Error, Result, grouped};
use bydawn_engine::CorrectionRequest;
use bydawn_formats::{FormatSettings, FormatType, HeaderRows, ShortRows};
use bydawn_ledger::{FindingKind, FindingQuery, Ledger, SourceColumn, Spelling};

use crate::export::{CORRECTED, heading};

/// As many as a job may have.
const MOST_CORRECTIONS: usize = 10_000;
/// Besides two for each of the source's: the export's own, and any that its reader has added.
const MOST_OTHER_COLUMNS: usize = 100;
const LONGEST_HEADER: u64 = 64 << 10;

#[derive(Debug, Default)]
pub struct FilledExport {
    pub requests: Vec<CorrectionRequest>,
    /// The keys of the rows that are filled in, and have no open error. Those rows are left out.
    pub closed_keys: Vec<String>,
}

/// Reads a CSV or xlsx file, which `file_name` tells apart, for the destination whose errors it lists.
pub fn read_filled_export(
    ledger: &Ledger,
    destination: u64,
    file_name: &str,
    body: Box<dyn Read + Send>,
) -> Result<FilledExport> {
    let source = ledger.destination_by_id(destination)?.source_columns;
    let mut requests = read_requests(&source, file_name, body)
        .map_err(|error| error.context(file_name).with_kind(bydawn_core::ErrorKind::Usage))?;
    let mut closed: HashSet<_> = requests.iter().map(|request| request.key.clone()).collect();
    let cell_of = |it: &CorrectionRequest| (it.key.clone(), it.locale.clone().unwrap_or_default(), it.field.clone());
    // An export leaves some of a long record's values out. So an empty cell says that the source sent no value only if
    // an export would now show one there.
    let mut left_out: HashSet<_> = requests.iter().filter(|it| it.was.as_deref() == Some("")).map(cell_of).collect();
    ledger.findings(&FindingQuery::open(destination, FindingKind::ERRORS), |finding| {
        closed.remove(&finding.key);
        for value in finding.values {
            left_out.remove(&(finding.key.clone(), finding.locale.clone(), value.field));
        }
        Ok(())
    })?;
    requests.retain(|request| !closed.contains(&request.key));
    for request in requests.iter_mut().filter(|request| left_out.contains(&cell_of(request))) {
        request.was.take_if(|was| was.is_empty());
    }
    let mut closed_keys = Vec::from_iter(closed);
    closed_keys.sort_unstable();
    Ok(FilledExport { requests, closed_keys })
}

fn read_requests(
    source: &[SourceColumn],
    file_name: &str,
    body: Box<dyn Read + Send>,
) -> Result<Vec<CorrectionRequest>> {
    let width = 2 * source.len() + MOST_OTHER_COLUMNS;
    let mut reader = open_by_position(file_name, body, width)?;
    let mut row = RawRecord::default();
    let has_header = reader.next(&mut row)?;
    let headings: Vec<_> = (0..width).filter(|_| has_header).map(|place| text(row.get(place)).trim()).collect();
    let layout = Layout::of(&headings, source)?;
    let mut requests = Vec::new();
    while reader.next(&mut row)? {
        let line = row.line.unwrap_or_default();
        layout.read(&row, &mut requests).map_err(|why| Error::usage(format!("row {line}: {why}")))?;
        if requests.len() > MOST_CORRECTIONS {
            return Err(Error::usage(format!("it has more than {} corrections", grouped(MOST_CORRECTIONS as u64))));
        }
    }
    if requests.is_empty() {
        return Err(Error::usage(format!("nothing is filled in under a heading that begins with \"{CORRECTED}\"")));
    }
    Ok(requests)
}

/// The headings may hold what a path gives a meaning to, so the header is read as a row like the others.
fn open_by_position(file_name: &str, mut body: Box<dyn Read + Send>, width: usize) -> Result<Reader> {
    let mut settings = FormatSettings { header: Some(HeaderRows::Present(false)), ..FormatSettings::default() };
    match FormatType::of_file(file_name) {
        Some(FormatType::Xlsx) => {}
        Some(FormatType::Csv) => {
            let mut start = Vec::new();
            body.by_ref().take(LONGEST_HEADER).read_to_end(&mut start)?;
            settings.delimiter = Some(delimiter_of(&start).to_string());
            settings.short_rows = Some(ShortRows::Pad);
            body = Box::new(Cursor::new(start).chain(body));
        }
        _ => return Err(Error::usage("expected an error export that ends in .csv or .xlsx")),
    }
    let input = |number| Input { path: format!("#{number}"), optional: true, ..Input::default() };
    let inputs: Vec<_> = (1..=width).map(input).collect();
    let format = settings.load(&inputs, &mut Mistakes::default());
    Reader::open(&format.ok_or_else(|| Error::lasting("it cannot be read as a table"))?, file_name, body)
}

/// A spreadsheet saves with its country's delimiter, which is the commonest in the header.
fn delimiter_of(start: &[u8]) -> char {
    let header = start.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let count = |delimiter: &u8| header.iter().filter(|&byte| byte == delimiter).count();
    [b'\t', b';', b','].into_iter().max_by_key(count).map_or(',', char::from)
}

/// Where the cells that count are.
struct Layout {
    key: usize,
    locale: Option<usize>,
    /// The first column after the last heading.
    end: Option<usize>,
    /// Each field with the places of its correction and of the value that the export showed.
    corrections: Vec<(String, usize, Option<usize>)>,
}

impl Layout {
    fn of(headings: &[&str], source: &[SourceColumn]) -> Result<Self> {
        let place = |name: &str| headings.iter().position(|heading| *heading == name);
        let key = place("key").ok_or_else(|| Error::usage("its first row has no heading \"key\""))?;
        let mut corrections = Vec::new();
        for (at, name) in headings.iter().enumerate().filter_map(|(at, it)| Some((at, it.strip_prefix(CORRECTED)?))) {
            let Some(column) = source.iter().find(|column| heading(&column.name) == name || column.name == name) else {
                let near = suggestion(name, source.iter().map(|column| column.name.as_str()));
                return Err(Error::usage(format!("it corrects \"{name}\", which the job does not read{near}")));
            };
            corrections.push((column.field.clone(), at, place(&heading(&column.name))));
        }
        let end = headings.iter().rposition(|heading| !heading.is_empty()).map(|last| last + 1);
        Ok(Self { key, locale: place("locale"), end: end.filter(|&end| end < headings.len()), corrections })
    }

    fn read(&self, row: &RawRecord, requests: &mut Vec<CorrectionRequest>) -> Result<(), String> {
        if let Some(fault) = &row.fault {
            return Err(fault.message.clone());
        }
        let cell = |place: usize| text(row.get(place)).to_owned();
        if self.end.is_some_and(|end| !cell(end).trim().is_empty()) {
            return Err("it has more values than there are headings; is a comma in a value not quoted?".to_owned());
        }
        for (field, place, shown) in &self.corrections {
            let spelling = match row.get(*place) {
                Raw::Unreadable(why) => return Err(why.to_owned()),
                Raw::Number(_) => Spelling::Number,
                Raw::Date(_) => Spelling::Date,
                _ => Spelling::Source,
            };
            if !cell(*place).trim().is_empty() {
                requests.push(CorrectionRequest {
                    key: cell(self.key),
                    locale: self.locale.map(cell),
                    field: field.clone(),
                    value: cell(*place),
                    spelling,
                    was: shown.map(cell),
                    everywhere: false,
                });
            }
        }
        Ok(())
    }
}

/// A cell's text, without the apostrophe that an export puts before what looks like a formula.
fn text(cell: Raw<'_>) -> &str {
    match cell {
        Raw::Text(text) => {
            text.strip_prefix('\'').filter(|rest| rest.trim_start().starts_with(['=', '+', '-', '@'])).unwrap_or(text)
        }
        Raw::Number(text) | Raw::Date(text) => text,
        Raw::Code(code) => code.shown(),
        Raw::Boolean(true) => "true",
        Raw::Boolean(false) => "false",
        Raw::Missing | Raw::Null | Raw::List(_) | Raw::Unreadable(_) => "",
    }
}
