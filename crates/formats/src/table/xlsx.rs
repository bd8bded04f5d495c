//! xlsx's scanner and parser. A row has no text of its own, so the scanner writes its typed cells as JSON.

use std::borrow::Cow;
use std::io::Read;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use bydawn_core::format::{Input, Parser, RawRecord, SourceText};
use bydawn_core::{Error, OrFail, Result};
use calamine::Dimensions;
use regex::Regex;

use super::footer::{TableScanner, stops_at};
use super::header::{Header, HeaderSearch};
use super::later_header::{LaterHeaders, RowKind};
use super::merged::MergedRanges;
use super::names::{combined, numbered};
use super::xlsx_cell::SheetRow;
use super::xlsx_workbook::Workbook;
use crate::blocks::Scanner;
use crate::context::RecordContext;
use crate::limits::Limits;
use crate::options::Options;

const BATCH_BYTES: usize = 256 << 10;

/// A sheet's header.
struct Start {
    header: Header,
    /// Its rows as they are written.
    rows: Vec<Vec<String>>,
    /// The number of its last row, or 0 in a sheet without a header.
    last_row: u64,
}

/// The names that some rows of a header give their columns.
pub(super) fn names_in(rows: &[SheetRow], ranges: &[Dimensions], limits: Limits) -> Result<Vec<String>> {
    let numbers = rows.first().map_or(0, |row| row.number)..=rows.last().map_or(0, |row| row.number);
    let within: Vec<_> =
        ranges.iter().filter(|range| numbers.contains(&(u64::from(range.start.0) + 1))).copied().collect();
    let spreads = within.iter().all(|range| range.start.1 == range.end.1);
    Ok(combined(&MergedRanges::new(within, limits).labels(rows)?, spreads))
}

impl Start {
    fn find(
        workbook: &mut Workbook,
        sheet: &str,
        search: &mut HeaderSearch<'_>,
        options: &Options,
    ) -> Result<Option<Self>> {
        let first_rows = workbook.first_rows(sheet)?;
        if options.header_rows == 0 {
            let Some(width) = first_rows.iter().map(SheetRow::width).max() else { return Ok(None) };
            let header = search.take_as_header(&numbered(width))?;
            return Ok(Some(Self { header, rows: Vec::new(), last_row: 0 }));
        }
        let ranges = if options.header_rows > 1 { workbook.merged_ranges(sheet)? } else { Vec::new() };
        for rows in first_rows.windows(options.header_rows) {
            if let Some(header) = search.try_row(&names_in(rows, &ranges, options.limits)?)? {
                let last_row = rows[rows.len() - 1].number;
                return Ok(Some(Self { header, rows: rows.iter().map(SheetRow::all_written).collect(), last_row }));
            }
        }
        Ok(None)
    }
}

pub(crate) struct XlsxScanner {
    header_row: u64,
    /// How many columns the job may read.
    width: usize,
    later_headers: LaterHeaders,
    merged: MergedRanges,
    fills_merged: bool,
    stop_at: Option<Regex>,
    context: Arc<str>,
    /// A sheet's cells borrow from the workbook, so a thread holds both. An empty batch is the proper end.
    batches: Option<Receiver<Result<Vec<SheetRow>>>>,
    batch: std::vec::IntoIter<SheetRow>,
    row_number: u64,
    filled_lines: u64,
    /// The current row, as a record's text.
    text: String,
}

impl XlsxScanner {
    pub fn new(body: impl Read, inputs: &[Input], options: &Options) -> Result<Self> {
        let mut workbook = Workbook::open(body, options.limits)?;
        let mut search = HeaderSearch::new(inputs);
        let mut found = Vec::new();
        for sheet in workbook.sheets(options.sheet.as_deref())? {
            let start = Start::find(&mut workbook, &sheet, &mut search, options)?;
            found.extend(start.map(|start| (sheet, start)));
        }
        if let [(first, _), (second, _), ..] = &found[..] {
            return Err(Error::lasting(format!("the sheets `{first}` and `{second}` both have the job's columns"))
                .with_hint("Set `sheet` under [format] to the one to read"));
        }
        let (sheet, start) = found.pop().ok_or_else(|| search.failure("Check `header` and `sheet` under [format]"))?;
        let merged = MergedRanges::new(workbook.merged_ranges(&sheet)?, options.limits);
        let (sender, batches) = sync_channel(2);
        std::thread::Builder::new()
            .name("xlsx".into())
            .spawn(move || send_rows(workbook, &sheet, &sender))
            .or_fail("starting to read the workbook")?;
        let mut scanner = Self {
            header_row: start.last_row,
            width: 0,
            later_headers: LaterHeaders::new(&start.rows, inputs),
            merged,
            fills_merged: options.fills_merged,
            stop_at: options.stop_at.clone(),
            context: Arc::default(),
            batches: Some(batches),
            batch: Vec::new().into_iter(),
            row_number: start.last_row,
            filled_lines: 0,
            text: String::new(),
        };
        scanner.use_header(&start.header);
        Ok(scanner)
    }

    fn use_header(&mut self, header: &Header) {
        self.width = header.columns().iter().flatten().fold(header.width(), |width, column| width.max(column + 1));
        self.context = RecordContext::Xlsx { header: header.names().to_vec() }.to_stored();
    }

    fn next_row(&mut self) -> Result<Option<SheetRow>> {
        loop {
            if let Some(row) = self.batch.next() {
                return Ok(Some(row));
            }
            let Some(batches) = &self.batches else { return Ok(None) };
            self.batch = batches.recv().map_err(|_| Error::lasting("the workbook is damaged"))??.into_iter();
            if self.batch.len() == 0 {
                self.batches = None;
            }
        }
    }

    /// Whether `stop_at` matches this row, or an empty one above it.
    fn ends_at(&self, row: &SheetRow) -> bool {
        let Some(pattern) = &self.stop_at else { return false };
        let follows_gap = row.number > self.row_number + 1;
        (follows_gap && stops_at(pattern, "")) || stops_at(pattern, &row.excerpt())
    }
}

/// Stops early when the scanner is dropped.
fn send_rows(mut workbook: Workbook, sheet: &str, sender: &SyncSender<Result<Vec<SheetRow>>>) {
    let mut batch = Vec::new();
    let mut size = 0;
    let outcome = workbook.rows(sheet, |row| {
        size += row.size();
        batch.push(row);
        if size < BATCH_BYTES {
            return ControlFlow::Continue(());
        }
        size = 0;
        sender.send(Ok(std::mem::take(&mut batch))).map_or(ControlFlow::Break(()), ControlFlow::Continue)
    });
    if !batch.is_empty() {
        _ = sender.send(Ok(batch));
    }
    _ = sender.send(outcome.map(|()| Vec::new()));
}

impl Scanner for XlsxScanner {
    fn advance(&mut self) -> Result<bool> {
        while let Some(mut row) = self.next_row()? {
            self.merged.reach(&row);
            if row.number <= self.header_row {
                continue;
            }
            if self.ends_at(&row) {
                break;
            }
            self.row_number = row.number;
            self.filled_lines += 1;
            let kind = self.later_headers.judge(row.width(), |column| row.written(column));
            match kind.map_err(|error| error.context(format_args!("row {}", row.number)))? {
                RowKind::RepeatedHeader => {}
                RowKind::NewHeader(header) => self.use_header(&header),
                RowKind::Record => {
                    self.merged.cover(&mut row, self.width, self.fills_merged)?;
                    self.text = row.to_stored();
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn record(&self) -> SourceText<'_> {
        SourceText::new(&self.text, Some(self.row_number))
    }

    fn context(&self) -> &Arc<str> {
        &self.context
    }
}

impl TableScanner for XlsxScanner {
    fn filled_lines(&self) -> u64 {
        self.filled_lines
    }
}

pub(crate) struct XlsxParser {
    header: Header,
    /// A waiting record may have been stored before the job was given `merged = "fill"`.
    fills_merged: bool,
}

impl XlsxParser {
    pub fn new(header: Header, options: &Options) -> Self {
        Self { header, fills_merged: options.fills_merged }
    }
}

impl Parser for XlsxParser {
    fn parse(&mut self, record: SourceText<'_>, out: &mut RawRecord) -> Result<()> {
        let mut row = SheetRow::from_stored(record.text)?;
        out.reset(self.header.columns().len());
        for (input, column) in self.header.columns().iter().enumerate() {
            if let Some(column) = *column {
                if self.fills_merged {
                    row.uncover(column);
                }
                out.set(input, row.raw(column));
            }
        }
        out.line = record.line;
        Ok(())
    }

    fn original<'a>(&mut self, record: SourceText<'a>) -> Cow<'a, str> {
        SheetRow::from_stored(record.text).map_or(record.text.into(), |row| row.excerpt().into())
    }

    /// Every named column has a value, since a cell that is left out is empty text.
    fn paths(&mut self, _: SourceText<'_>, each: &mut dyn FnMut(&str)) {
        self.header.paths(self.header.width(), each);
    }
}
