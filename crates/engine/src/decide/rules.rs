//! What `decide` knows besides the item itself.

use std::sync::Arc;

use bydawn_core::RowBuf;
use bydawn_core::target::Mode;
use bydawn_ledger::{Day, Id, KnownRow, RowState};

use crate::job::Feed;
use crate::record::Record;
use crate::writes::Writes;

/// The job, and what kind of run this is.
#[derive(Clone)]
pub(crate) struct Rules {
    pub writes: Arc<Writes>,
    pub run: u64,
    pub night: Day,
    /// Whether rows are sent though they are unchanged.
    pub force: bool,
    /// Whether rows that this run has sent already give a change once more.
    pub repeats_own_writes: bool,
    /// Whether rows that the feed lacks may still stand, having been delivered before.
    pub builds_on_earlier_nights: bool,
    pub target_is_readable: bool,
    /// Whether a record can keep fields as they are.
    pub may_keep: bool,
    /// For each write, whether the target must be asked about a row before it takes a change to it.
    pub needs_presence: Vec<bool>,
}

impl Rules {
    pub fn is_feed_of_changes(&self) -> bool {
        self.writes.item.feed == Feed::Changes
    }

    /// Whether the target is asked about any row of a write.
    pub fn may_ask(&self, write: usize) -> bool {
        self.needs_presence[write] || self.answer_decides_fate(write)
    }

    /// Whether what the target has for a row can keep a record from being sent.
    pub fn answer_decides_fate(&self, write: usize) -> bool {
        let route = &self.writes.routes[write];
        route.write.mode == Mode::Update || !route.skip_if.is_empty()
    }

    /// The id of the row that a write has for the record's item in a locale.
    #[inline]
    pub fn row_id(&self, write: usize, record: &Record<'_>, locale: &str, buffer: &mut RowBuf) -> Id {
        let writes = &self.writes;
        if !writes.has_row_per_locale(write) && writes.keys.shares_item_id(write) {
            return record.item;
        }
        writes.keys.row_id(write, &writes.row_key(write, &record.key, locale, buffer))
    }
}

/// What the ledger knows of one item: its rows, sorted by write and id.
#[derive(Clone, Copy, Default)]
pub(crate) struct Known<'a>(pub &'a [KnownRow]);

impl Known<'_> {
    #[inline]
    pub fn row(self, write: usize, id: Id) -> RowState {
        let place = self.0.binary_search_by_key(&(write, id), |row| (row.write, row.id));
        place.map_or_else(|_| RowState::default(), |place| self.0[place].state)
    }

    /// The rows that the record's item has in a locale.
    pub fn rows_in(self, rules: &Rules, record: &Record<'_>, locale: &str) -> impl Iterator<Item = RowState> {
        let mut buffer = RowBuf::default();
        let writes = if self.0.is_empty() { 0 } else { rules.writes.routes.len() };
        let writes = (0..writes).filter(move |&write| rules.writes.takes(write, locale));
        writes.map(move |write| self.row(write, rules.row_id(write, record, locale, &mut buffer)))
    }
}
