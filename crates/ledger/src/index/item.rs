//! What the index holds for one item, and its stored form.

use bydawn_core::target::Action;
use bydawn_core::{Result, Row};

use super::sources::{Source, Sources};
use crate::encoding::{Decoder, damaged, put_bytes, put_number};
use crate::id::Id;
use crate::keys::KeyRules;
use crate::log::{Event, RowState, ValuesAt};

/// One row of an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownRow {
    /// The write's place in the key rules.
    pub write: usize,
    /// Its [`KeyRules::row_id`].
    pub id: Id,
    pub state: RowState,
}

/// The rows that have been sent for one item, in every write and locale. Clear and reuse it.
#[derive(Clone, Debug, Default)]
pub struct ItemState {
    /// Sorted by write and id.
    rows: Vec<KnownRow>,
    /// For each row, where `keys` has its key as it was last spelt for the target.
    spans: Vec<(usize, usize)>,
    keys: String,
    /// For each row.
    sources: Vec<Sources>,
}

impl ItemState {
    pub fn rows(&self) -> &[KnownRow] {
        &self.rows
    }

    /// The key of the row at `place` in [`rows`](Self::rows).
    pub fn key(&self, place: usize) -> Row<'_> {
        let (start, end) = self.spans[place];
        Row::from_packed(&self.keys[start..end])
    }

    /// The changes that the row at `place` had its values from when `run`, the latest run, began. Oldest first.
    pub fn values_before(&self, place: usize, run: u64) -> impl Iterator<Item = ValuesAt> {
        self.sources[place].list(self.rows[place].state.last_run() == run)
    }

    pub fn clear(&mut self) {
        self.sources.clear();
        self.rows.clear();
        self.spans.clear();
        self.keys.clear();
    }

    fn add_key(&mut self, start: &str, rest: &str) -> (usize, usize) {
        let at = self.keys.len();
        self.keys.push_str(start);
        self.keys.push_str(rest);
        (at, self.keys.len())
    }

    /// Takes the next event of one of the item's rows.
    pub(super) fn apply(&mut self, rules: &KeyRules, write: usize, key: &Row<'_>, event: &Event, source: Source) {
        let id = rules.row_id(write, key);
        let place = self.rows.binary_search_by_key(&(write, id), |row| (row.write, row.id)).unwrap_or_else(|place| {
            self.rows.insert(place, KnownRow { write, id, state: RowState::default() });
            self.spans.insert(place, (0, 0));
            self.sources.insert(place, Sources::default());
            place
        });
        let sources = &mut self.sources[place];
        if self.rows[place].state.last_run() != event.run {
            sources.begin_run();
        }
        match event.action {
            _ if !event.outcome.has_landed() => {}
            Action::Write | Action::WriteAndActivate => sources.add(source),
            Action::Delete => sources.clear(),
            Action::Deactivate => {}
        }
        self.rows[place].state.apply(event);
        if self.key(place) != *key {
            self.spans[place] = self.add_key(key.packed(), "");
        }
    }

    /// A row's key mostly begins with the `item`'s folded key, which is then left out.
    pub(super) fn encode(&self, item: &str, out: &mut Vec<u8>) {
        for (place, row) in self.rows.iter().enumerate() {
            let key = self.key(place).packed();
            let rest = key.strip_prefix(item);
            put_number(out, (row.write as u64) << 1 | u64::from(rest.is_some()));
            put_bytes(out, rest.unwrap_or(key));
            row.state.encode(out);
            self.sources[place].encode(out);
        }
    }

    pub(super) fn decode(&mut self, rules: &KeyRules, item: &str, encoded: &[u8]) -> Result<()> {
        self.clear();
        let mut from = Decoder(encoded);
        while !from.is_empty() {
            let head = from.number()?;
            let write = (head >> 1) as usize;
            if write >= rules.write_count() {
                return Err(damaged());
            }
            let span = self.add_key(if head & 1 == 1 { item } else { "" }, from.text()?);
            self.spans.push(span);
            let id = rules.row_id(write, &self.key(self.rows.len()));
            self.rows.push(KnownRow { write, id, state: RowState::decode(&mut from)? });
            self.sources.push(Sources::decode(&mut from)?);
        }
        Ok(())
    }
}
