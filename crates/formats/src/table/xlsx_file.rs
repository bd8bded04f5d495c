//! An xlsx file: a zip archive of XML.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::ControlFlow;

use bydawn_core::{Error, OrFail, Result};
use calamine::{DataRef, Dimensions, Reader, Sheet, Xlsx};
use memchr::memmem;

use super::code_format::CodeCells;
use super::sheets::{READING, SheetCell, Sheets};
use crate::limits::Limits;
use crate::xml::attribute_of_first;

const MERGE_TAG: &[u8] = b"mergeCell";
/// How much is kept of the parts that describe the workbook and its tables.
const LONGEST_DESCRIPTION: usize = 16 << 20;

pub(super) struct XlsxFile {
    xlsx: Xlsx<BufReader<File>>,
    notes: Notes,
}

/// What calamine does not tell, or only at the cost of another pass over a sheet.
#[derive(Default)]
struct Notes {
    may_have_merged_ranges: bool,
    /// Whether Excel is to work out the formulas on opening it. Libraries ask for that, with or without saving results.
    recalculates: bool,
    /// The name of each table that has totals, and their cells.
    totals: Vec<(String, Dimensions)>,
}

impl Notes {
    /// Unpacks one part, of at most `room` bytes, and gives its size.
    fn read_part(&mut self, name: &str, part: impl Read, room: u64) -> Result<u64> {
        let is_description = name.ends_with("workbook.xml") || name.contains("tables/");
        let mut part = part.take(room);
        let mut piece = Vec::new();
        let mut size = 0;
        loop {
            let most = if is_description { LONGEST_DESCRIPTION } else { 64 << 10 };
            let count = part.by_ref().take(most as u64).read_to_end(&mut piece).or_fail(READING)?;
            if count == 0 {
                return Ok(size);
            }
            if is_description && size == 0 {
                self.note_description(&String::from_utf8_lossy(&piece));
            }
            size += count as u64;
            self.may_have_merged_ranges |= memmem::find(&piece, MERGE_TAG).is_some();
            // The tag may lie across two pieces.
            piece.drain(..piece.len().saturating_sub(MERGE_TAG.len()));
        }
    }

    fn note_description(&mut self, xml: &str) {
        self.recalculates |=
            matches!(attribute_of_first(xml, "calcPr", "fullCalcOnLoad").as_deref(), Some("1" | "true"));
        let totals = || {
            let of_table = |name| attribute_of_first(xml, "table", name);
            let rows_above_last = of_table("totalsRowCount")?.parse::<u32>().ok()?.checked_sub(1)?;
            let range = of_table("ref")?;
            let (start, end) = range.split_once(':')?;
            let end = coordinates(end)?;
            let start = (end.0.checked_sub(rows_above_last)?, coordinates(start)?.1);
            Some((of_table("displayName")?, Dimensions { start, end }))
        };
        self.totals.extend(totals());
    }
}

/// Whether a formula's saved result is one that libraries write when they have none.
fn is_placeholder(result: &DataRef<'_>) -> bool {
    match result {
        DataRef::Int(whole) => *whole == 0,
        DataRef::Float(value) => *value == 0.0,
        DataRef::DateTime(moment) => moment.as_f64() == 0.0,
        DataRef::SharedString(text) => matches!(*text, "" | "0"),
        DataRef::String(text) => matches!(text.as_str(), "" | "0"),
        _ => false,
    }
}

/// The row and column, from 0, of a cell such as `B4`.
fn coordinates(cell: &str) -> Option<(u32, u32)> {
    let cell = cell.replace('$', "").to_ascii_uppercase();
    let (letters, digits) = cell.split_at(cell.bytes().take_while(u8::is_ascii_uppercase).take(3).count());
    let column = letters.bytes().fold(0_u32, |column, letter| column * 26 + u32::from(letter - b'A') + 1);
    Some((digits.parse::<u32>().ok()?.checked_sub(1)?, column.checked_sub(1)?))
}

/// Gives a part's own header the time that the archive's directory has for it. The arguments are their offsets.
///
/// Some programs look at the clock once for each, and calamine refuses a part whose two times differ.
fn align_times(file: &mut File, own_header: u64, listed_header: u64) -> io::Result<()> {
    let mut time = [0; 4];
    file.seek(SeekFrom::Start(listed_header + 12))?;
    file.read_exact(&mut time)?;
    file.seek(SeekFrom::Start(own_header + 10))?;
    file.write_all(&time)
}

impl XlsxFile {
    /// `file` must be a copy, since it is written to.
    pub fn open(file: File, limits: Limits) -> Result<Self> {
        let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(|_| {
            Error::lasting("the file is not a whole xlsx workbook").with_hint("It may be cut short or damaged")
        })?;
        for (part, kind) in
            [("xl/workbook.bin", "a binary workbook (.xlsb)"), ("content.xml", "an OpenDocument file (.ods)")]
        {
            if archive.index_for_name(part).is_some() {
                return Err(Error::lasting(format!("the file is {kind}")).with_hint("Have it saved as .xlsx or CSV"));
            }
        }
        // Unpacking it once checks every checksum, and does not believe the sizes that it states.
        let mut room = limits.workbook.0;
        let mut notes = Notes::default();
        let mut headers = Vec::new();
        for index in 0..archive.len() {
            let part = archive.by_index(index).or_fail(READING)?;
            headers.push((part.header_start(), part.central_header_start()));
            let name = String::from_utf8_lossy(part.name_raw()).to_ascii_lowercase();
            let size = notes.read_part(&name, part, room.saturating_add(1))?;
            room = room.checked_sub(size).ok_or_else(|| limits.workbook_too_large())?;
        }
        let mut file = archive.into_inner().into_inner();
        for (own, listed) in headers {
            align_times(&mut file, own, listed).or_fail(READING)?;
        }
        Ok(Self { xlsx: Xlsx::new(BufReader::new(file)).or_fail("reading the zip archive as a workbook")?, notes })
    }
}

impl Sheets for XlsxFile {
    fn listed(&self) -> &[Sheet] {
        self.xlsx.sheets_metadata()
    }

    fn merged_ranges(&mut self, sheet: &str) -> Result<Vec<Dimensions>> {
        if !self.notes.may_have_merged_ranges {
            return Ok(Vec::new());
        }
        self.xlsx.merge_cells_by_sheet_name(sheet).or_fail(READING)
    }

    fn totals(&mut self, sheet: &str) -> Result<Vec<Dimensions>> {
        if self.notes.totals.is_empty() {
            return Ok(Vec::new());
        }
        self.xlsx.load_tables().or_fail(READING)?;
        let tables = self.xlsx.table_names_in_sheet(sheet);
        Ok(self.notes.totals.iter().filter(|(table, _)| tables.contains(&table)).map(|(_, cells)| *cells).collect())
    }

    fn code_cells(&mut self, sheet: &str) -> Result<CodeCells> {
        let mut cells = self.xlsx.worksheet_cells_reader(sheet).or_fail(READING)?;
        let formats = cells.styles().iter().map(|style| style.number_format.as_ref().map_or("", |it| &it.format_code));
        let mut codes = CodeCells::new(formats);
        while codes.has_formats()
            && let Some((row, column, style)) = cells.next_style_id().or_fail(READING)?
        {
            codes.note(row, column, style);
        }
        Ok(codes)
    }

    fn cells(&mut self, sheet: &str, each: &mut dyn FnMut(SheetCell<'_>) -> Result<ControlFlow<()>>) -> Result<()> {
        let mut cells = self.xlsx.worksheet_cells_reader(sheet).or_fail(READING)?;
        while let Some(cell) = cells.next_cell_with_formula_metadata().or_fail(READING)? {
            let (row, column) = cell.pos;
            let is_uncalculated = cell.formula.is_some()
                && (cell.value == DataRef::Empty || (self.notes.recalculates && is_placeholder(&cell.value)));
            if each(SheetCell { row, column, value: cell.value, is_uncalculated })?.is_break() {
                break;
            }
        }
        Ok(())
    }
}
