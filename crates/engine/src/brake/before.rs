//! What an item was when the run began.

use bydawn_ledger::{Id, ItemState, ValuesAt};

use crate::writes::Writes;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ItemStatus {
    /// Nothing of it had landed.
    #[default]
    New,
    Known,
    /// It changes no field when it comes back, and is no new key either.
    Deactivated,
}

/// A change from which an active row had some of its values.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RowSource {
    pub write: usize,
    pub row: Id,
    pub at: ValuesAt,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Before<'a> {
    pub status: ItemStatus,
    /// Sorted by write and row.
    pub sources: &'a [RowSource],
}

impl<'a> Before<'a> {
    /// How many active rows the item had in a write.
    pub(super) fn rows_in(&self, write: usize) -> usize {
        let rows = self.sources.chunk_by(|a, b| (a.write, a.row) == (b.write, b.row));
        rows.filter(|row| row[0].write == write).count()
    }

    pub(super) fn sources_of(&self, write: usize, row: Id) -> &'a [RowSource] {
        let first = self.sources.partition_point(|it| (it.write, it.row) < (write, row));
        let rest = &self.sources[first..];
        &rest[..rest.partition_point(|it| (it.write, it.row) == (write, row))]
    }
}

impl ItemStatus {
    /// Adds the sources of a known item's rows to `sources`.
    #[inline]
    pub fn read(writes: &Writes, item: &ItemState, run: u64, sources: &mut Vec<RowSource>) -> Self {
        let first = sources.len();
        let mut has_inactive_row = false;
        let mut has_active_flag = false;
        for (place, row) in item.rows().iter().enumerate() {
            let mut values = item.values_before(place, run).peekable();
            let route = &writes.routes[row.write];
            if row.state.was_active_before(run) {
                has_active_flag |= route.each.is_none() && route.write.active_flag.is_some();
                sources.extend(values.map(|at| RowSource { write: row.write, row: row.id, at }));
            } else if route.each.is_none() && route.when.is_none() {
                has_inactive_row |= values.peek().is_some();
            }
        }
        if has_inactive_row && !has_active_flag {
            sources.truncate(first);
            return Self::Deactivated;
        }
        if sources.len() > first { Self::Known } else { Self::New }
    }
}
