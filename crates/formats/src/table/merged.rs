//! A sheet's merged ranges, applied to its rows from the top down.

use std::cmp::Reverse;

use bydawn_core::Result;
use calamine::Dimensions;

use super::xlsx_cell::{CellKind, SheetRow};
use crate::limits::Limits;

pub(super) struct MergedRanges {
    /// The ranges that have not begun, the topmost last.
    waiting: Vec<Dimensions>,
    /// The ranges that reach the latest row, each with its value unless that is empty.
    open: Vec<(Dimensions, Option<(CellKind, String)>)>,
    limits: Limits,
}

impl MergedRanges {
    pub fn new(mut ranges: Vec<Dimensions>, limits: Limits) -> Self {
        ranges.sort_unstable_by_key(|range| Reverse(range.start));
        Self { waiting: ranges, open: Vec::new(), limits }
    }

    /// Moves down to `row`, and notes the values of the ranges that begin in it.
    pub fn reach(&mut self, row: &SheetRow) {
        let index = (row.number - 1) as u32;
        while let Some(range) = self.waiting.pop_if(|range| range.start.0 <= index) {
            let value = row.get(range.start.1 as usize).filter(|_| range.start.0 == index);
            self.open.push((range, value.map(|(kind, text)| (kind, text.to_owned()))));
        }
        self.open.retain(|(range, _)| range.end.0 >= index);
    }

    /// Changes the covered cells among the first `width` of the row that was reached: to their range's value if `fills`,
    /// and else to unreadable ones. The cells of an empty range are simply empty.
    pub fn cover(&self, row: &mut SheetRow, width: usize, fills: bool) -> Result<()> {
        let index = (row.number - 1) as u32;
        let mut covered = 0;
        for (range, value) in &self.open {
            let Some((kind, text)) = value else { continue };
            let first = range.start.1 as usize + usize::from(range.start.0 == index);
            for column in first..width.min(range.end.1 as usize + 1) {
                if fills {
                    row.set(column, *kind, text);
                } else {
                    row.cover(column, *kind, text);
                }
                covered += 1;
                // Only ranges that overlap can cover more cells than there are.
                if covered > width || row.size() > self.limits.record {
                    return Err(self.limits.too_large(&format!("row {}, with its merged cells,", row.number)));
                }
            }
        }
        Ok(())
    }

    /// The names in the rows of a header, where a merged cell labels every column that it spans.
    pub fn labels(mut self, rows: &[SheetRow]) -> Result<Vec<Vec<String>>> {
        let width = rows.iter().map(SheetRow::width).max().unwrap_or(0);
        let labels = rows.iter().cloned().map(|mut row| {
            self.reach(&row);
            self.cover(&mut row, width, true)?;
            Ok(row.all_written())
        });
        labels.collect()
    }
}
