//! Counts in the ledger what the brake's rules take a share of.

use bydawn_core::{Cell, Result, RowBuf, Stop};
use bydawn_ledger::{Index, ItemState, ValueReader, WantedValues};

use super::before::{ItemStatus, RowSource};
use super::compare::{has_value, in_columns};
use super::rules::Measure;
use crate::writes::Writes;

/// The values of at most so many rows are asked for at once.
const MOST_AT_ONCE: u64 = 100_000;

pub(super) struct LedgerMeasure<'a> {
    pub writes: &'a Writes,
    pub index: &'a Index,
    pub reader: &'a mut ValueReader,
    pub run: u64,
    pub stop: &'a Stop,
    /// For each field, how many items with a value the run has met anyway.
    pub met_with_value: &'a [u64],
    pub known_items: Option<u64>,
}

impl LedgerMeasure<'_> {
    /// Gives each known item with its sources, until `each` gives false.
    fn scan(&self, mut each: impl FnMut(&ItemState, &[RowSource]) -> Result<bool>) -> Result<()> {
        scan(self.writes, self.index, self.run, self.stop, &mut each)
    }

    /// The first few known keys, as people see them.
    pub fn known_keys(&self, most: usize) -> Result<Vec<String>> {
        let mut keys = Vec::new();
        self.scan(|item, _| {
            keys.push(self.writes.item_key(&item.key(0)).to_string());
            Ok(keys.len() < most)
        })?;
        Ok(keys)
    }
}

fn scan(
    writes: &Writes,
    index: &Index,
    run: u64,
    stop: &Stop,
    each: &mut impl FnMut(&ItemState, &[RowSource]) -> Result<bool>,
) -> Result<()> {
    let mut sources = Vec::new();
    let mut items = 0;
    index.scan_while(|item| {
        items += 1;
        if items % 4096 == 0 {
            stop.check()?;
        }
        sources.clear();
        let is_known = ItemStatus::read(writes, item, run, &mut sources) == ItemStatus::Known;
        if is_known { each(item, &sources) } else { Ok(true) }
    })
}

impl Measure for LedgerMeasure<'_> {
    fn known_items(&mut self) -> Result<u64> {
        if let Some(known) = self.known_items {
            return Ok(known);
        }
        let mut known = 0;
        self.scan(|_, _| {
            known += 1;
            Ok(true)
        })?;
        Ok(*self.known_items.insert(known))
    }

    fn items_with_value(&mut self, enough: &[(usize, u64)]) -> Result<Vec<u64>> {
        let met: Vec<_> = enough.iter().map(|&(field, _)| self.met_with_value[field]).collect();
        let in_doubt = enough.iter().zip(&met).filter(|((_, enough), met)| *met < enough);
        let mut count = ValueCount::new(self.writes, in_doubt.map(|it| *it.0).collect());
        if !count.is_done() {
            scan(self.writes, self.index, self.run, self.stop, &mut |_, sources| {
                if count.add_item(sources) {
                    count.read(self.reader)?;
                }
                Ok(!count.is_done())
            })?;
            count.read(self.reader)?;
        }
        Ok(enough.iter().zip(met).map(|(&(field, _), met)| count.of(field).unwrap_or(met)).collect())
    }
}

/// Counts the items that have a value in some fields, many items at a time.
struct ValueCount<'a> {
    writes: &'a Writes,
    /// Each field, with the count at which it need not be counted further.
    enough: Vec<(usize, u64)>,
    counts: Vec<u64>,
    at_once: usize,
    wanted: Vec<WantedValues>,
    /// For each row that waits to be read, the number of its item and its write.
    rows: Vec<(usize, usize)>,
}

impl<'a> ValueCount<'a> {
    fn new(writes: &'a Writes, enough: Vec<(usize, u64)>) -> Self {
        let most = enough.iter().map(|it| it.1).max().unwrap_or(0);
        let at_once = most.min(MOST_AT_ONCE) as usize;
        Self { writes, counts: vec![0; enough.len()], enough, at_once, wanted: Vec::new(), rows: Vec::new() }
    }

    fn of(&self, field: usize) -> Option<u64> {
        self.enough.iter().position(|it| it.0 == field).map(|place| self.counts[place])
    }

    fn is_done(&self) -> bool {
        self.enough.iter().zip(&self.counts).all(|((_, enough), count)| count >= enough)
    }

    /// Says whether it is time to read.
    fn add_item(&mut self, sources: &[RowSource]) -> bool {
        // A list has a value if the item has any row for it. One that is also nested is counted by that column.
        let (writes, numbering) = (self.writes, self.writes.numbering());
        for ((field, _), count) in self.enough.iter().zip(&mut self.counts) {
            let is_of_list =
                |it: &RowSource| writes.routes[it.write].each.is_some_and(|it| numbering.list(it.list) == *field);
            *count +=
                u64::from(sources.iter().any(is_of_list) && writes.routes.iter().all(|it| !it.fields.contains(field)));
        }
        let item = self.rows.last().map_or(0, |row| row.0 + 1);
        for of_row in sources.chunk_by(|a, b| (a.write, a.row) == (b.write, b.row)) {
            let write = of_row[0].write;
            if self.enough.iter().any(|(field, _)| self.writes.routes[write].fields.contains(field)) {
                let row = self.rows.len();
                self.wanted.extend(of_row.iter().map(|source| WantedValues { at: source.at, write, row }));
                self.rows.push((item, write));
            }
        }
        self.rows.len() >= self.at_once
    }

    fn read(&mut self, reader: &mut ValueReader) -> Result<()> {
        let fields = self.enough.len();
        // By row and field, whether a newer change has given the value; and by item and field, whether it has counted.
        let mut is_settled = vec![false; self.rows.len() * fields];
        let mut is_counted = vec![false; self.rows.len() * fields];
        let mut buffer = RowBuf::default();
        reader.read(&mut self.wanted, |row, old_columns, old| {
            let (item, write) = self.rows[row];
            let route = &self.writes.routes[write];
            for (field, cell) in route.fields.iter().zip(in_columns(old_columns, old, &route.write.values, &mut buffer))
            {
                if let Some(place) = self.enough.iter().position(|it| it.0 == *field)
                    && cell != Cell::Keep
                    && !std::mem::replace(&mut is_settled[row * fields + place], true)
                    && has_value(&self.writes.fields[*field], cell)
                    && !std::mem::replace(&mut is_counted[item * fields + place], true)
                {
                    self.counts[place] += 1;
                }
            }
            Ok(())
        })?;
        self.wanted.clear();
        self.rows.clear();
        // Few items have had a value so far, or the count would be done.
        self.at_once = (self.at_once * 4).min(MOST_AT_ONCE as usize);
        Ok(())
    }
}
