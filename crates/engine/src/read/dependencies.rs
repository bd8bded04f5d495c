//! Puts the items of a feed after those that they refer to, so that a tree in any order loads in one run.

use bydawn_core::target::Reference;
use bydawn_core::{Cell, Result};
use bydawn_ledger::Id;
use bydawn_ledger::scratch::{BlobMap, Scratch, Sorter, SpillMap};

use crate::record::{Head, Record};
use crate::writes::Writes;

/// The longest chain of references that is followed. It bounds the search's memory.
const LONGEST_CHAIN: usize = 50_000;
/// The number of an item whose dependencies are still being numbered. Meeting it again closes a cycle.
const UNDER_WAY: u64 = 0;

/// Which items need which others. All of it is on disk once it is large.
pub(super) struct Dependencies {
    /// By field and value, the item that writes that value.
    providers: SpillMap<2>,
    /// By item, the fields and values that it refers to.
    needs: BlobMap,
    /// By item, its place in the order of delivery.
    numbers: SpillMap<1>,
    last_number: u64,
}

fn value_id(field: usize, value: &str) -> Id {
    Id::of(Reference::loosely(value)).within(field as u64)
}

impl Dependencies {
    pub fn new(scratch: &Scratch) -> Result<Self> {
        let (providers, numbers) = (SpillMap::new(scratch), SpillMap::new(scratch));
        Ok(Self { providers, needs: BlobMap::new(scratch)?, numbers, last_number: 0 })
    }

    pub fn note(&mut self, writes: &Writes, record: &Record<'_>) -> Result<()> {
        let mut needs = Vec::new();
        for link in &writes.links {
            for value in writes.cells_in(link.provides, &record.values).filter_map(Cell::value) {
                self.providers.insert(value_id(link.provides, value), [record.item.0, record.item.1])?;
            }
            let needed = writes.cells_in(link.needs, &record.values).filter_map(Cell::value);
            needs.extend(needed.flat_map(|it| value_id(link.provides, it).to_bytes()));
        }
        if needs.is_empty() {
            return Ok(());
        }
        // An item with many records that each refer to something is ordered by its first few.
        let earlier = self.needs.get(record.item)?.unwrap_or_default();
        if earlier.len() > 64 << 10 { Ok(()) } else { self.needs.insert(record.item, &[earlier, needs].concat()) }
    }

    /// Sorts encoded records again. Those of one item stay together and in their order, as do unrelated items.
    pub fn reorder(mut self, records: Sorter, scratch: &Scratch) -> Result<Sorter> {
        let mut ordered = Sorter::new(scratch);
        let mut head = Head::default();
        let mut count = 0u64;
        records.drain(|encoded| {
            let number = self.number(Record::decode(encoded, &mut head)?.item)?;
            count += 1;
            ordered.push(&[number.to_be_bytes(), count.to_be_bytes()].concat(), encoded)
        })?;
        Ok(ordered)
    }

    /// Numbers all that the item depends on, depth first, and then the item.
    fn number(&mut self, item: Id) -> Result<u64> {
        if let Some([number]) = self.numbers.get(item)? {
            return Ok(number);
        }
        let mut chain = vec![self.begin(item)?];
        while let Some((item, needs)) = chain.last_mut() {
            let Some(&value) = needs.last_chunk() else {
                self.last_number += 1;
                self.numbers.insert(*item, [self.last_number])?;
                chain.pop();
                continue;
            };
            needs.truncate(needs.len() - value.len());
            if let Some([high, low]) = self.providers.get(Id::from_bytes(value))?
                && chain.len() < LONGEST_CHAIN
                && !self.numbers.contains(Id(high, low))?
            {
                chain.push(self.begin(Id(high, low))?);
            }
        }
        Ok(self.last_number)
    }

    fn begin(&mut self, item: Id) -> Result<(Id, Vec<u8>)> {
        self.numbers.insert(item, [UNDER_WAY])?;
        Ok((item, self.needs.get(item)?.unwrap_or_default()))
    }
}
