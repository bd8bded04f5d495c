//! The xlsx reader.

use std::borrow::Cow;
use std::io::Read;
use std::ops::ControlFlow;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use bydawn_core::format::{Input, RawRecord, Reader};
use bydawn_core::{Error, OrFail, Result};

use super::header::{Header, Search, likely_header};
use super::xlsx_cell::SheetRow;
use super::xlsx_workbook::Workbook;
use crate::loaded::Options;

const BATCH_BYTES: usize = 256 << 10;

pub(crate) struct XlsxReader {
    header: Header,
    /// A sheet's cells borrow from the workbook, so a thread holds both. An empty batch is the proper end.
    batches: Option<Receiver<Result<Vec<SheetRow>>>>,
    batch: std::vec::IntoIter<SheetRow>,
    row: SheetRow,
}

impl XlsxReader {
    pub fn new(body: impl Read, inputs: &[Input], options: &Options) -> Result<Self> {
        let mut workbook = Workbook::open(body, options.limits)?;
        let (mut search, mut found) = (Search::new(inputs), Vec::new());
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
        Ok(Self { header, batches: Some(batches), batch: Vec::new().into_iter(), row: SheetRow::default() })
    }
}

/// Stops early when the reader is dropped.
fn send_rows(mut workbook: Workbook, sheet: &str, header_row: u64, sender: &SyncSender<Result<Vec<SheetRow>>>) {
    let (mut batch, mut size) = (Vec::new(), 0);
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

impl Reader for XlsxReader {
    fn next(&mut self, record: &mut RawRecord) -> Result<bool> {
        self.row = loop {
            if let Some(row) = self.batch.find(|row| !self.header.is_repeated_by(|column| row.written(column))) {
                break row;
            }
            let Some(batches) = &self.batches else { return Ok(false) };
            self.batch = batches.recv().map_err(|_| Error::lasting("the workbook is damaged"))??.into_iter();
            if self.batch.len() == 0 {
                self.batches = None;
            }
        };
        record.reset(self.header.columns.len());
        for (input, column) in self.header.columns.iter().enumerate() {
            if let Some(column) = *column {
                record.set(input, self.row.raw(column));
            }
        }
        record.line = Some(self.row.number);
        Ok(true)
    }

    fn original(&self) -> Cow<'_, str> {
        self.row.all_written().join("\t").into()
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
