//! xlsx's scanner and parser. A row has no text of its own, so the scanner writes its typed cells as JSON.

use std::borrow::Cow;
use std::io::Read;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use bydawn_core::format::{Input, Parser, RawRecord, SourceText};
use bydawn_core::{Error, OrFail, Result};

use super::header::{Header, HeaderSearch, likely_header};
use super::xlsx_cell::SheetRow;
use super::xlsx_workbook::Workbook;
use crate::blocks::Scanner;
use crate::context::RecordContext;
use crate::options::Options;
use crate::survey::RecordDigest;

const BATCH_BYTES: usize = 256 << 10;

pub(crate) struct XlsxScanner {
    header: Header,
    context: Arc<str>,
    /// A sheet's cells borrow from the workbook, so a thread holds both. An empty batch is the proper end.
    batches: Option<Receiver<Result<Vec<SheetRow>>>>,
    batch: std::vec::IntoIter<SheetRow>,
    row_number: u64,
    /// The current row, as a record's text.
    text: String,
}

impl XlsxScanner {
    pub fn new(body: impl Read, inputs: &[Input], options: &Options) -> Result<Self> {
        let mut workbook = Workbook::open(body, options.limits)?;
        let mut search = HeaderSearch::new(inputs);
        let mut found = Vec::new();
        for sheet in workbook.sheets(options.sheet.as_deref())? {
            for row in workbook.first_rows(&sheet)? {
                if let Some(header) = search.try_row(&row.all_written())? {
                    found.push((sheet, row.number, header));
                    break;
                }
            }
        }
        if let [(first, ..), (second, ..), ..] = &found[..] {
            return Err(Error::lasting(format!("the sheets `{first}` and `{second}` both have the job's columns"))
                .with_hint("Set `sheet` under [format] to the one to read"));
        }
        let (sheet, header_row, header) = found
            .pop()
            .ok_or_else(|| search.failure("Check that the sheet has a header, and `sheet` under [format]"))?;
        let (sender, batches) = sync_channel(2);
        std::thread::Builder::new()
            .name("xlsx".into())
            .spawn(move || send_rows(workbook, &sheet, header_row, &sender))
            .or_fail("starting to read the workbook")?;
        let context = RecordContext::Xlsx { header: header.names().to_vec() }.to_stored();
        Ok(Self {
            header,
            context,
            batches: Some(batches),
            batch: Vec::new().into_iter(),
            row_number: 0,
            text: String::new(),
        })
    }

    /// Counts and hashes all rows.
    pub fn digest(mut self) -> Result<RecordDigest> {
        let mut digest = RecordDigest::default();
        while let Some(row) = self.next_row()? {
            digest.add(&row.excerpt());
        }
        Ok(digest)
    }

    fn next_row(&mut self) -> Result<Option<SheetRow>> {
        loop {
            if let Some(row) = self.batch.find(|row| !self.header.is_repeated_by(|column| row.written(column))) {
                return Ok(Some(row));
            }
            let Some(batches) = &self.batches else { return Ok(None) };
            self.batch = batches.recv().map_err(|_| Error::lasting("the workbook is damaged"))??.into_iter();
            if self.batch.len() == 0 {
                self.batches = None;
            }
        }
    }
}

/// Stops early when the scanner is dropped.
fn send_rows(mut workbook: Workbook, sheet: &str, header_row: u64, sender: &SyncSender<Result<Vec<SheetRow>>>) {
    let mut batch = Vec::new();
    let mut size = 0;
    let outcome = workbook.rows(sheet, |row| {
        if row.number > header_row {
            size += row.size();
            batch.push(row);
        }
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
        let Some(row) = self.next_row()? else { return Ok(false) };
        self.row_number = row.number;
        self.text = row.to_stored();
        Ok(true)
    }

    fn record(&self) -> SourceText<'_> {
        SourceText::new(&self.text, Some(self.row_number))
    }

    fn context(&self) -> &Arc<str> {
        &self.context
    }
}

pub(crate) struct XlsxParser {
    header: Header,
}

impl XlsxParser {
    pub fn new(header: Header) -> Self {
        Self { header }
    }
}

impl Parser for XlsxParser {
    fn parse(&mut self, record: SourceText<'_>, out: &mut RawRecord) -> Result<()> {
        let row = SheetRow::from_stored(record.text)?;
        out.reset(self.header.columns().len());
        for (input, column) in self.header.columns().iter().enumerate() {
            if let Some(column) = *column {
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
        self.header.names().iter().filter(|name| !name.is_empty()).for_each(|name| each(name));
    }
}

/// A sample's header, from the fullest sheet, whose name is given if there are others.
pub(crate) fn xlsx_header(body: impl Read, options: &Options) -> Result<(Option<String>, Vec<String>)> {
    let mut workbook = Workbook::open(body, options.limits)?;
    let sheets = workbook.sheets(options.sheet.as_deref())?;
    let mut fullest = (None, Vec::new());
    for sheet in &sheets {
        let rows: Vec<_> = workbook.first_rows(sheet)?.iter().map(SheetRow::all_written).collect();
        if rows.iter().flatten().count() > fullest.1.iter().flatten().count() {
            fullest = ((sheets.len() > 1).then(|| sheet.clone()), rows);
        }
    }
    Ok((fullest.0, likely_header(fullest.1)?))
}
