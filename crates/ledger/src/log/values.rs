//! Reads the values of chosen changes, at a cost that follows their number and not the size of the log.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use bydawn_core::{Column, Result, Row};

use super::deliveries::Log;
use super::delivery::Layout;
use crate::database::values;
use crate::encoding::{Decoder, damaged, read_block, skip_block};
use crate::id::Id;
use crate::scratch::{BlobMap, Scratch};

/// A delivery is copied to a scratch file when it is needed again after so many reads, which cost as much as the copy.
const READS_BEFORE_COPY: u32 = 6;

/// A change's place in the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ValuesAt {
    pub delivery: u64,
    pub index: u32,
}

/// A change whose values are wanted.
#[derive(Clone, Copy, Debug)]
pub struct WantedValues {
    pub at: ValuesAt,
    /// The write's place in the key rules.
    pub write: usize,
    /// The caller's own number for the row.
    pub row: usize,
}

pub struct ValueReader {
    log: Log,
    scratch: Scratch,
    layouts: HashMap<String, Arc<Layout>>,
    reads: HashMap<u64, u32>,
    /// The layouts of the deliveries that are in `copies`.
    copied: HashMap<u64, Arc<Layout>>,
    copies: Option<BlobMap>,
}

fn copy_id(at: ValuesAt) -> Id {
    Id(at.delivery, at.index.into()).within(0)
}

impl ValueReader {
    pub fn new(log: &Log, scratch: &Scratch) -> Self {
        Self {
            log: log.clone(),
            scratch: scratch.clone(),
            layouts: HashMap::new(),
            reads: HashMap::new(),
            copied: HashMap::new(),
            copies: None,
        }
    }

    /// Gives each wanted change's row number, columns and values, the latest delivery first. `each` must not use the
    /// ledger.
    pub fn read(
        &mut self,
        wanted: &mut [WantedValues],
        mut each: impl FnMut(usize, &[Column], Row<'_>) -> Result<()>,
    ) -> Result<()> {
        if self.layouts.is_empty() && !wanted.is_empty() {
            self.layouts = self.log.layouts()?;
        }
        wanted.sort_unstable_by_key(|it| (Reverse(it.at.delivery), it.at.index));
        for of_delivery in wanted.chunk_by(|a, b| a.at.delivery == b.at.delivery) {
            let delivery = of_delivery[0].at.delivery;
            let reads = self.reads.entry(delivery).or_default();
            *reads += 1;
            if *reads == READS_BEFORE_COPY + 1 {
                self.copy(delivery)?;
            }
            match self.copies.as_mut().zip(self.copied.get(&delivery)) {
                Some((copies, layout)) => read_copy(&self.log, layout, copies, of_delivery, &mut each)?,
                None => self.read_stored(of_delivery, &mut each)?,
            }
        }
        Ok(())
    }

    /// Lends a delivery's layout, its values, and the number of rows in each of their blocks if that is known.
    fn with_stored(
        &self,
        delivery: u64,
        mut take: impl FnMut(&Arc<Layout>, Decoder<'_>, Decoder<'_>) -> Result<()>,
    ) -> Result<()> {
        let sql =
            "SELECT layout, content, block_rows FROM deliveries JOIN delivery_values ON delivery = id WHERE id = ?1";
        self.log.ledger.database().query(sql, values![delivery], &mut |row| {
            let layout = self.layouts.get(row[0].text()?).ok_or_else(damaged)?;
            take(layout, Decoder(row[1].bytes().ok_or_else(damaged)?), Decoder(row[2].bytes().unwrap_or_default()))
        })
    }

    fn read_stored(
        &self,
        wanted: &[WantedValues],
        each: &mut impl FnMut(usize, &[Column], Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut unpacked = Vec::new();
        self.with_stored(wanted[0].at.delivery, |layout, mut blob, mut block_rows| {
            let columns = columns_by_write(&self.log, layout);
            let mut wanted = wanted.iter().peekable();
            let mut index = 0;
            while let Some(next) = wanted.peek().filter(|_| !blob.is_empty()) {
                let rows = if block_rows.is_empty() { None } else { Some(block_rows.number()? as u32) };
                if let Some(rows) = rows.filter(|rows| index + rows <= next.at.index) {
                    skip_block(&mut blob)?;
                    index += rows;
                    continue;
                }
                let mut block = read_block(&mut blob, &mut unpacked)?;
                while !block.is_empty() {
                    let values = block.bytes()?;
                    while let Some(it) = wanted.next_if(|it| it.at.index == index) {
                        each(it.row, columns[it.write], as_row(values)?)?;
                    }
                    index += 1;
                }
            }
            Ok(())
        })
    }

    fn copy(&mut self, delivery: u64) -> Result<()> {
        let mut copies = self.copies.take().map_or_else(|| BlobMap::new(&self.scratch), Ok)?;
        let mut copied = None;
        let mut unpacked = Vec::new();
        self.with_stored(delivery, |layout, mut blob, _| {
            let mut at = ValuesAt { delivery, index: 0 };
            while !blob.is_empty() {
                let mut block = read_block(&mut blob, &mut unpacked)?;
                while !block.is_empty() {
                    copies.insert(copy_id(at), block.bytes()?)?;
                    at.index += 1;
                }
            }
            copied = Some((delivery, layout.clone()));
            Ok(())
        })?;
        self.copied.extend(copied);
        self.copies = Some(copies);
        Ok(())
    }
}

fn read_copy(
    log: &Log,
    layout: &Layout,
    copies: &mut BlobMap,
    wanted: &[WantedValues],
    each: &mut impl FnMut(usize, &[Column], Row<'_>) -> Result<()>,
) -> Result<()> {
    let columns = columns_by_write(log, layout);
    for it in wanted {
        if let Some(values) = copies.get(copy_id(it.at))? {
            each(it.row, columns[it.write], as_row(&values)?)?;
        }
    }
    Ok(())
}

/// For each of the job's present writes, the columns that it had in a layout.
fn columns_by_write<'a>(log: &Log, layout: &'a Layout) -> Vec<&'a [Column]> {
    let rules = log.key_rules();
    let mut columns = vec![&[][..]; rules.write_count()];
    for (name, write) in layout.names.iter().zip(&layout.writes) {
        if let Some(place) = rules.write_named(name) {
            columns[place] = &write.values;
        }
    }
    columns
}

fn as_row(packed: &[u8]) -> Result<Row<'_>> {
    simdutf8::basic::from_utf8(packed).map(Row::from_packed).map_err(|_| damaged())
}
