//! An xlsx workbook, kept in a temporary file since a zip archive cannot be read as a stream.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::{ControlFlow, Range};

use bydawn_core::settings::suggestion;
use bydawn_core::{Error, OrFail, Result};
use calamine::{Reader, SheetType, SheetVisible, Xlsx};

use super::header::ROWS_SEARCHED;
use super::xlsx_cell::SheetRow;
use crate::limits::Limits;

const READING: &str = "reading the workbook";

/// For each column, the runs of rows whose number format is all zeros, and how many.
type Padding = HashMap<u32, Vec<(Range<u32>, usize)>>;

pub(super) struct Workbook {
    xlsx: Xlsx<BufReader<File>>,
    limits: Limits,
}

impl Workbook {
    pub fn open(body: impl Read, limits: Limits) -> Result<Self> {
        let mut file = tempfile::tempfile().or_fail("creating a temporary file for the workbook")?;
        let most = limits.workbook.0;
        if io::copy(&mut body.take(most.saturating_add(1)), &mut file)? > most {
            return Err(limits.workbook_too_large());
        }
        let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(|_| {
            Error::lasting("the file is not a whole xlsx workbook")
                .with_hint("It may be cut short, protected by a password, an old .xls or text. Save it as .xlsx or CSV")
        })?;
        // Unpacking it once checks every checksum, and does not believe the sizes that it states.
        let mut room = most;
        for index in 0..archive.len() {
            let entry = archive.by_index(index).or_fail(READING)?;
            let size = io::copy(&mut entry.take(room.saturating_add(1)), &mut io::sink()).or_fail(READING)?;
            room = room.checked_sub(size).ok_or_else(|| limits.workbook_too_large())?;
        }
        Ok(Self { xlsx: Xlsx::new(archive.into_inner()).or_fail(READING)?, limits })
    }

    /// The sheet of that name, or else all visible ones.
    pub fn sheets(&self, wanted: Option<&str>) -> Result<Vec<String>> {
        let sheets = self.xlsx.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        let Some(wanted) = wanted else {
            return Ok(sheets.filter(|it| it.visible == SheetVisible::Visible).map(|it| it.name.clone()).collect());
        };
        let names: Vec<_> = sheets.map(|sheet| sheet.name.as_str()).collect();
        match names.iter().find(|name| name.trim().to_lowercase() == wanted.trim().to_lowercase()) {
            Some(&name) => Ok(vec![name.to_owned()]),
            None => Err(Error::lasting(format!(
                "the workbook has no sheet `{wanted}`{}",
                suggestion(wanted, names.clone())
            ))
            .with_hint(format!("Set `sheet` under [format] to one of: {}", names.join(", ")))),
        }
    }

    /// The rows among which the header is looked for.
    pub fn first_rows(&mut self, sheet: &str) -> Result<Vec<SheetRow>> {
        let mut rows = Vec::new();
        self.scan(sheet, &Padding::new(), |row| {
            rows.push(row);
            if rows.len() < ROWS_SEARCHED { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        Ok(rows)
    }

    /// Calls `each` with every row that is not empty.
    pub fn rows(&mut self, sheet: &str, each: impl FnMut(SheetRow) -> ControlFlow<()>) -> Result<()> {
        let padding = self.padding(sheet)?;
        self.scan(sheet, &padding, each)
    }

    fn scan(
        &mut self,
        sheet: &str,
        padding: &Padding,
        mut each: impl FnMut(SheetRow) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut cells = self.xlsx.worksheet_cells_reader(sheet).or_fail(READING)?;
        let mut row = SheetRow::default();
        loop {
            let cell = cells.next_cell_with_formula_metadata().or_fail(READING)?;
            let number = cell.as_ref().map(|cell| u64::from(cell.pos.0) + 1);
            if number != Some(row.number) {
                let finished = std::mem::take(&mut row);
                if !finished.is_blank() && each(finished).is_break() {
                    return Ok(());
                }
            }
            let (Some(cell), Some(number)) = (cell, number) else { return Ok(()) };
            let (index, column) = cell.pos;
            let runs = padding.get(&column).map_or(&[][..], Vec::as_slice);
            let run = runs.get(runs.partition_point(|(rows, _)| rows.end <= index));
            let digits = run.filter(|(rows, _)| rows.contains(&index)).map_or(0, |&(_, digits)| digits);
            let size_before = row.size();
            row.number = number;
            row.push(column as usize, &cell.value, cell.formula.is_some(), digits);
            if row.size() > size_before && column as usize >= self.limits.columns {
                return Err(self.limits.too_wide().context(format_args!("row {number}")));
            }
            if row.size() > self.limits.record {
                return Err(self.limits.too_large(&format!("row {number}")));
            }
        }
    }

    /// A code such as a postcode is often a number that its format, `00000`, shows with leading zeros.
    fn padding(&mut self, sheet: &str) -> Result<Padding> {
        let mut cells = self.xlsx.worksheet_cells_reader(sheet).or_fail(READING)?;
        let codes = cells.styles().iter().map(|style| style.number_format.as_ref().map_or("", |it| &it.format_code));
        let is_padding = |code: &str| (2..=64).contains(&code.len()) && code.bytes().all(|byte| byte == b'0');
        let digits: Vec<_> = codes.map(|code| is_padding(code).then_some(code.len())).collect();
        let mut padding = Padding::new();
        if digits.iter().all(Option::is_none) {
            return Ok(padding);
        }
        while let Some((row, column, style)) = cells.next_style_id().or_fail(READING)? {
            let Some(&Some(digits)) = digits.get(style) else { continue };
            let runs = padding.entry(column).or_default();
            match runs.last_mut() {
                Some((rows, same)) if rows.end == row && *same == digits => rows.end = row.saturating_add(1),
                _ => runs.push((row..row.saturating_add(1), digits)),
            }
        }
        Ok(padding)
    }
}
