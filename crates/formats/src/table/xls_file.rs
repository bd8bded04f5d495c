//! An Excel 97-2003 workbook, which calamine reads into memory whole.
//!
//! calamine does not give its number formats, so they are read here, from the records that [MS-XLS] describes.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::ops::ControlFlow;

use bydawn_core::{Error, OrFail, Result};
use calamine::{Data, DataRef, Dimensions, Reader, Sheet, Xls, XlsError, XlsOptions};

use super::code_format::CodeCells;
use super::sheets::{READING, SheetCell, Sheets};
use crate::limits::Limits;

const FORMULA: u16 = 0x0006;
const END: u16 = 0x000a;
const SHEET: u16 = 0x0085;
const NUMBER_ROW: u16 = 0x00bd;
const STYLE: u16 = 0x00e0;
const NUMBER: u16 = 0x0203;
const SHORT_NUMBER: u16 = 0x027e;
const NUMBER_FORMAT: u16 = 0x041e;

/// What a cell counts for against `max_workbook_size`. calamine holds a sheet twice while it is read.
const BYTES_PER_CELL: u64 = 64;

pub(super) struct XlsFile {
    xls: Xls<BufReader<File>>,
    /// The workbook's records: those about all sheets, and then each sheet's.
    stream: Vec<u8>,
}

impl XlsFile {
    pub fn open(mut file: File, limits: Limits) -> Result<Self> {
        let protected =
            || Error::lasting("the workbook is protected by a password").with_hint("Have it saved without one");
        let mut container = cfb::CompoundFile::open(&mut file).or_fail("reading the old .xls workbook")?;
        if container.is_stream("EncryptedPackage") {
            return Err(protected());
        }
        if !container.is_stream("Workbook") {
            return Err(Error::lasting("the file is an .xls from before Excel 97, or another Office document")
                .with_hint("Have it saved as .xlsx or CSV"));
        }
        let mut stream = Vec::new();
        container
            .open_stream("Workbook")
            .and_then(|it| it.take(limits.workbook.0).read_to_end(&mut stream))
            .or_fail(READING)?;
        let mut options = XlsOptions::default();
        options.max_cells = (limits.workbook.0 / BYTES_PER_CELL) as usize;
        match Xls::new_with_options(BufReader::new(file), options) {
            Err(XlsError::Password) => Err(protected()),
            Err(XlsError::CellLimitExceeded { .. }) => Err(limits.workbook_too_large()),
            xls => Ok(Self { xls: xls.or_fail("reading the old .xls workbook")?, stream }),
        }
    }

    /// The type and content of each record, from `start` to the end of that part of the stream.
    fn records(&self, start: usize) -> impl Iterator<Item = (u16, &[u8])> {
        let mut rest = self.stream.get(start..).unwrap_or_default();
        std::iter::from_fn(move || {
            let kind = word(rest, 0).filter(|&kind| kind != END)?;
            let (content, after) = rest.get(4..)?.split_at_checked(word(rest, 2)?.into())?;
            rest = after;
            Some((kind, content))
        })
    }
}

fn word(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// The number and text of a number format. Its characters take two bytes each if a flag says so, and else one.
fn number_format(content: &[u8]) -> Option<(u16, String)> {
    let (flags, letters) = content.get(4..)?.split_first()?;
    let units: Vec<u16> = match flags & 1 {
        0 => letters.iter().map(|&letter| letter.into()).collect(),
        _ => letters.chunks(2).filter_map(|pair| word(pair, 0)).collect(),
    };
    Some((word(content, 0)?, String::from_utf16_lossy(units.get(..word(content, 2)?.into())?)))
}

/// Notes the styles of the cells in one record. A row of numbers has a style and a value in every six bytes.
fn note_styles(kind: u16, content: &[u8], codes: &mut CodeCells) -> Option<()> {
    let count = match kind {
        FORMULA | NUMBER | SHORT_NUMBER => 1,
        NUMBER_ROW => content.len().saturating_sub(6) / 6,
        _ => return None,
    };
    let row = word(content, 0)?.into();
    let first_column = u32::from(word(content, 2)?);
    for (cell, column) in (0..count).zip(first_column..) {
        codes.note(row, column, word(content, 4 + 6 * cell)?.into());
    }
    Some(())
}

impl Sheets for XlsFile {
    fn listed(&self) -> &[Sheet] {
        self.xls.sheets_metadata()
    }

    fn merged_ranges(&mut self, sheet: &str) -> Result<Vec<Dimensions>> {
        self.xls.merge_cells_by_sheet_name(sheet).or_fail(READING)
    }

    /// A list's totals in this kind of file are not told from its rows.
    fn totals(&mut self, _sheet: &str) -> Result<Vec<Dimensions>> {
        Ok(Vec::new())
    }

    fn code_cells(&mut self, sheet: &str) -> Result<CodeCells> {
        let of_kind = |wanted| self.records(0).filter(move |(kind, _)| *kind == wanted).map(|(_, content)| content);
        let formats: HashMap<_, _> = of_kind(NUMBER_FORMAT).filter_map(number_format).collect();
        let format_of = |style| word(style, 2).and_then(|number| formats.get(&number)).map_or("", String::as_str);
        let mut codes = CodeCells::new(of_kind(STYLE).map(format_of));
        let entry = of_kind(SHEET).zip(self.listed()).find(|(_, listed)| listed.name == sheet);
        if let Some(start) = entry.and_then(|(content, _)| content.first_chunk()) {
            for (kind, content) in self.records(u32::from_le_bytes(*start) as usize) {
                note_styles(kind, content, &mut codes);
            }
        }
        Ok(codes)
    }

    fn cells(&mut self, sheet: &str, each: &mut dyn FnMut(SheetCell<'_>) -> Result<ControlFlow<()>>) -> Result<()> {
        let range = self.xls.worksheet_range(sheet).or_fail(READING)?;
        let (top, left) = range.start().unwrap_or_default();
        for (row, column, data) in range.used_cells() {
            let value = match data {
                Data::Int(whole) => DataRef::Int(*whole),
                Data::Float(number) => DataRef::Float(*number),
                Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => DataRef::SharedString(text),
                Data::Bool(truth) => DataRef::Bool(*truth),
                Data::DateTime(moment) => DataRef::DateTime(*moment),
                Data::Error(error) => DataRef::Error(error.clone()),
                Data::Empty => DataRef::Empty,
            };
            let cell = SheetCell { row: top + row as u32, column: left + column as u32, value, is_uncalculated: false };
            if each(cell)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}
