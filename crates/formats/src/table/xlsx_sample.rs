//! Finds the settings under which a sample workbook is read.

use std::io::Read;
use std::ops::ControlFlow;

use bydawn_core::{Error, Result};

use super::names::numbered;
use super::sample::{Body, SampleRow, find_header};
use super::xlsx::names_in;
use super::xlsx_cell::SheetRow;
use super::xlsx_workbook::Workbook;
use crate::doubt::Doubt;
use crate::leaves::Leaves;
use crate::options::Options;
use crate::settings::{FormatSettings, Merged};

/// Adds to `settings` what it takes to read the fullest sheet, and notes its columns.
pub(crate) fn study_workbook(
    body: impl Read,
    options: &Options,
    settings: &mut FormatSettings,
    doubts: &mut Vec<Doubt>,
    leaves: &mut Leaves,
) -> Result<()> {
    let mut workbook = Workbook::open(body, options.limits)?;
    let (sheet, first_rows) = fullest_sheet(&mut workbook, options, settings, doubts)?;
    let mut above = 0;
    let rows: Vec<_> = first_rows.iter().map(|row| sample_row(row, &mut above)).collect();
    let header = &first_rows[find_header(&rows, settings, doubts)?];
    let ranges = workbook.merged_ranges(&sheet)?;
    let mut names = match header {
        [] => numbered(rows.iter().map(SampleRow::extent).max().unwrap_or(0)),
        [row] => row.all_written(),
        rows => names_in(rows, &ranges, options.limits)?,
    };
    let header_end = header.last().map_or(0, |row| row.number);
    let mut above = header_end;
    let mut body = Body::default();
    workbook.rows(&sheet, |row| {
        if row.number > header_end {
            body.push(sample_row(&row, &mut above), 1);
        }
        ControlFlow::Continue(())
    })?;
    let footer = body.take_footer(&names, 0, settings, doubts);
    let records = header_end..above - footer.len() as u64;
    if ranges.iter().any(|range| records.contains(&range.start.0.into())) {
        settings.merged = Some(Merged::Fill);
        doubts.push(Doubt::new("merged", "each cell of a merged range gets its value, which repeats an amount too"));
    }
    names.resize(names.len().max(body.extent()), String::new());
    body.note_columns(&names, leaves);
    Ok(())
}

/// `above` is the number of the row before, and becomes this one's.
fn sample_row(row: &SheetRow, above: &mut u64) -> SampleRow {
    let follows_gap = row.number > *above + 1;
    *above = row.number;
    let mut cells = row.all_written();
    // A sheet does not say how wide a row is, so one value alone is not the note that it would be in a text file.
    cells.push(String::new());
    SampleRow { cells, follows_gap }
}

/// Its name and first rows. Sets `sheet` if there are others.
fn fullest_sheet(
    workbook: &mut Workbook,
    options: &Options,
    settings: &mut FormatSettings,
    doubts: &mut Vec<Doubt>,
) -> Result<(String, Vec<SheetRow>)> {
    let mut sheets = Vec::new();
    for sheet in workbook.sheets(options.sheet.as_deref())? {
        let rows = workbook.first_rows(&sheet)?;
        sheets.push((sheet, rows));
    }
    let size = |rows: &[SheetRow]| rows.iter().map(SheetRow::width).sum::<usize>();
    let fullest = (0..sheets.len()).rev().max_by_key(|&at| size(&sheets[at].1));
    let (sheet, rows) = sheets.remove(fullest.ok_or_else(|| Error::lasting("the workbook has no visible sheet"))?);
    if !sheets.is_empty() {
        settings.sheet = Some(sheet.clone());
    }
    if let Some((other, _)) = sheets.iter().find(|(_, rows)| rows.len() > 1) {
        doubts.push(Doubt::new("sheet", format!("the sheet `{other}` has rows too, and is not read")));
    }
    Ok((sheet, rows))
}
