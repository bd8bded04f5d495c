//! A workbook's rows. The file is copied to a temporary one, since it cannot be read as a stream.

use std::io::{self, Read, Seek};
use std::ops::ControlFlow;

use bydawn_core::settings::suggestion;
use bydawn_core::{Error, OrFail, Result};
use calamine::{Dimensions, SheetType, SheetVisible};

use super::code_format::CodeCells;
use super::header::ROWS_SEARCHED;
use super::sheets::Sheets;
use super::xls_file::XlsFile;
use super::xlsx_cell::SheetRow;
use super::xlsx_file::XlsxFile;
use crate::content::Content;
use crate::limits::Limits;

pub(super) struct Workbook {
    file: Box<dyn Sheets>,
    limits: Limits,
}

impl Workbook {
    pub fn open(body: impl Read, limits: Limits) -> Result<Self> {
        let (content, body) = Content::peek(body)?;
        let mut copy = tempfile::tempfile().or_fail("creating a temporary file for the workbook")?;
        let most = limits.workbook.0;
        if io::copy(&mut body.take(most.saturating_add(1)), &mut copy)? > most {
            return Err(limits.workbook_too_large());
        }
        copy.rewind()?;
        let file: Box<dyn Sheets> = match content {
            Content::Empty => return Err(Error::lasting("the file is empty")),
            Content::Compound => Box::new(XlsFile::open(copy, limits)?),
            _ => Box::new(XlsxFile::open(copy, limits)?),
        };
        Ok(Self { file, limits })
    }

    pub fn merged_ranges(&mut self, sheet: &str) -> Result<Vec<Dimensions>> {
        self.file.merged_ranges(sheet)
    }

    /// The sheet of that name, or else all visible ones.
    pub fn sheets(&self, wanted: Option<&str>) -> Result<Vec<String>> {
        let sheets = self.file.listed().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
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
        self.scan(sheet, &CodeCells::default(), |row| {
            rows.push(row);
            if rows.len() < ROWS_SEARCHED { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        Ok(rows)
    }

    /// Calls `each` with every row that is not empty. The totals of a table count as empty.
    pub fn rows(&mut self, sheet: &str, each: impl FnMut(SheetRow) -> ControlFlow<()>) -> Result<()> {
        let codes = self.file.code_cells(sheet)?;
        self.scan(sheet, &codes, each)
    }

    fn scan(
        &mut self,
        sheet: &str,
        codes: &CodeCells,
        mut each: impl FnMut(SheetRow) -> ControlFlow<()>,
    ) -> Result<()> {
        let totals = self.file.totals(sheet)?;
        let limits = self.limits;
        let mut row = SheetRow::default();
        self.file.cells(sheet, &mut |cell| {
            let number = u64::from(cell.row) + 1;
            if number != row.number {
                let finished = std::mem::take(&mut row);
                if !finished.is_blank() && each(finished).is_break() {
                    return Ok(ControlFlow::Break(()));
                }
                row.number = number;
            }
            if totals.iter().any(|cells| cells.contains(cell.row, cell.column)) {
                return Ok(ControlFlow::Continue(()));
            }
            let size_before = row.size();
            row.push(&cell, codes.at(cell.row, cell.column));
            if row.size() > size_before && cell.column as usize >= limits.columns {
                return Err(limits.too_wide().context(format_args!("row {number}")));
            }
            if row.size() > limits.record {
                return Err(limits.too_large(&format!("row {number}")));
            }
            Ok(ControlFlow::Continue(()))
        })?;
        if !row.is_blank() {
            _ = each(row);
        }
        Ok(())
    }
}
