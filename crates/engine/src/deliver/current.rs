//! What rows hold now: as the target says, or as the ledger does if the target cannot be read.

use bydawn_core::target::Found;
use bydawn_core::{Cell, Column, Context, Result, Row, RowBuf, Rows};
use bydawn_ledger::encoding::damaged;
use bydawn_ledger::scratch::{BlobMap, Scratch};
use bydawn_ledger::{Log, RowOrder};

use super::connected::Connected;

pub(crate) struct CurrentRows {
    target: Connected,
    log: Log,
    scratch: Scratch,
    /// Every delivered row's values, once a target that cannot be read has been asked about.
    delivered: Option<BlobMap>,
}

impl CurrentRows {
    pub fn new(target: &Connected, log: &Log, scratch: &Scratch) -> Self {
        Self { target: target.clone(), log: log.clone(), scratch: scratch.clone(), delivered: None }
    }

    /// Gives each key's index and its row, in order. The ledger has [`Cell::Keep`] where it knows no value.
    pub fn read(
        &mut self,
        cx: &Context,
        write: usize,
        keys: &Rows,
        columns: &[Column],
        mut each: impl FnMut(usize, Found) -> Result<()>,
    ) -> Result<()> {
        if self.target.abilities.readable || keys.is_empty() {
            let each_of = |first, found: Vec<Found>| (first..).zip(found).try_for_each(|(index, row)| each(index, row));
            return self.target.pool.read(cx, write, keys, columns, each_of);
        }
        let writes = self.target.writes.clone();
        let written = &writes.routes[write].write.values;
        let places: Vec<_> = columns.iter().map(|column| written.iter().position(|it| it == column)).collect();
        let delivered = self.delivered()?;
        for (index, key) in keys.iter().enumerate() {
            let Some(packed) = delivered.get(writes.unique_row_id(write, &key))? else {
                each(index, Found::Nothing)?;
                continue;
            };
            let cells: Vec<_> = Row::from_packed(str::from_utf8(&packed).map_err(|_| damaged())?).collect();
            let values: RowBuf = places.iter().map(|place| place.map_or(Cell::Keep, |place| cells[place])).collect();
            each(index, Found::Row { handle: String::new(), values })?;
        }
        Ok(())
    }

    fn delivered(&mut self) -> Result<&mut BlobMap> {
        let delivered = match self.delivered.take() {
            Some(delivered) => delivered,
            None => {
                let (writes, mut delivered) = (&self.target.writes, BlobMap::new(&self.scratch)?);
                self.log.rows(RowOrder::ByKey, &self.scratch, |row| {
                    let values = row.values.in_columns(&writes.routes[row.write].write.values);
                    delivered.insert(writes.unique_row_id(row.write, &row.key), values.row().packed().as_bytes())
                })?;
                delivered
            }
        };
        Ok(self.delivered.insert(delivered))
    }
}
