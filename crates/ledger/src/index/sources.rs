//! Where the log has a row's values, so that a run can read them without a replay.

use bydawn_core::Result;
use smallvec::SmallVec;

use crate::encoding::{Decoder, put_number};
use crate::log::ValuesAt;

/// A change that landed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Source {
    pub at: ValuesAt,
    /// Stands for the columns that it set, or is zero if it set them all.
    pub columns: u64,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    source: Source,
    /// Whether the row's last run sent it.
    is_new: bool,
    /// Whether the row's last run has sent other values for all of its columns.
    is_replaced: bool,
}

const IS_NEW: u64 = 1;
const IS_REPLACED: u64 = 1 << 1;
const IS_PARTIAL: u64 = 1 << 2;
const FLAG_BITS: u32 = 3;

/// The changes that a row has its values from, oldest first. Mostly that is one, but a partial change leaves columns
/// to older ones. Those that the row's last run replaced are kept too, so that each attempt of a run sees the same.
#[derive(Clone, Debug, Default)]
pub(super) struct Sources(SmallVec<[Entry; 2]>);

impl Sources {
    /// To be called when another run than the last touches the row.
    pub fn begin_run(&mut self) {
        self.0.retain(|entry| !entry.is_replaced);
        self.0.iter_mut().for_each(|entry| entry.is_new = false);
    }

    pub fn add(&mut self, source: Source) {
        for entry in &mut self.0 {
            entry.is_replaced |= source.columns == 0 || source.columns == entry.source.columns;
        }
        self.0.retain(|entry| !(entry.is_new && entry.is_replaced));
        self.0.push(Entry { source, is_new: true, is_replaced: false });
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The present ones, or those from before the row's last run.
    pub fn list(&self, before_last_run: bool) -> impl Iterator<Item = ValuesAt> {
        let counts = move |entry: &&Entry| if before_last_run { !entry.is_new } else { !entry.is_replaced };
        self.0.iter().filter(counts).map(|entry| entry.source.at)
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        put_number(out, self.0.len() as u64);
        for Entry { source, is_new, is_replaced } in &self.0 {
            let flag = |bit: u64, is_set: bool| if is_set { bit } else { 0 };
            let flags = flag(IS_NEW, *is_new) | flag(IS_REPLACED, *is_replaced) | flag(IS_PARTIAL, source.columns != 0);
            put_number(out, source.at.delivery << FLAG_BITS | flags);
            put_number(out, source.at.index.into());
            if source.columns != 0 {
                out.extend_from_slice(&source.columns.to_le_bytes());
            }
        }
    }

    #[inline]
    pub fn decode(from: &mut Decoder<'_>) -> Result<Self> {
        let mut entries = SmallVec::new();
        for _ in 0..from.number()? {
            let head = from.number()?;
            let at = ValuesAt { delivery: head >> FLAG_BITS, index: from.number()? as u32 };
            let columns = if head & IS_PARTIAL == 0 { 0 } else { u64::from_le_bytes(from.array()?) };
            let source = Source { at, columns };
            entries.push(Entry { source, is_new: head & IS_NEW != 0, is_replaced: head & IS_REPLACED != 0 });
        }
        Ok(Self(entries))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partial_change_replaces_only_its_like_and_a_whole_one_all() {
        let mut sources = Sources::default();
        let mut night = |delivery, columns| {
            sources.begin_run();
            sources.add(Source { at: ValuesAt { delivery, index: 7 }, columns });
            let mut encoded = Vec::new();
            sources.encode(&mut encoded);
            sources = Sources::decode(&mut Decoder(&encoded)).unwrap();
            [true, false].map(|before| sources.list(before).map(|at| at.delivery).collect::<Vec<_>>())
        };
        assert_eq!(night(1, 0), [vec![], vec![1]]);
        assert_eq!(night(2, 5), [vec![1], vec![1, 2]]);
        assert_eq!(night(3, 6), [vec![1, 2], vec![1, 2, 3]]);
        assert_eq!(night(4, 5), [vec![1, 2, 3], vec![1, 3, 4]]);
        assert_eq!(night(5, 0), [vec![1, 3, 4], vec![5]]);
    }
}
