use bydawn_core::Result;

use super::record::{Place, Record};
use crate::id::Id;
use crate::scratch::{Scratch, SpillMap};

/// The first record with some key, locale and date.
#[derive(Clone, Copy)]
pub(super) struct Twin {
    pub content: u64,
    /// Only good for naming the place.
    pub place: Place,
}

/// The keys that tonight's feed has listed.
pub(crate) struct Seen(SpillMap<2>);

const IS_LINE: u64 = 1 << 39;
const NUMBER: u64 = IS_LINE - 1;

impl Seen {
    pub fn new(scratch: &Scratch) -> Self {
        Self(SpillMap::new(scratch))
    }

    pub fn has(&self, key: Id) -> Result<bool> {
        Ok(self.0.get(key)?.is_some())
    }

    /// Notes a key that no record has claimed.
    pub fn list(&mut self, key: Id) -> Result<()> {
        if self.has(key)? { Ok(()) } else { self.0.insert(key, [0, 0]) }
    }

    /// Gives the key to this record, unless an earlier one has it.
    pub(super) fn claim(&mut self, record: &Record<'_>) -> Result<Option<Twin>> {
        if let Some([content, at]) = self.0.get(record.id)?.filter(|[content, _]| *content != 0) {
            let line = if at & IS_LINE == 0 { 0 } else { at & NUMBER };
            return Ok(Some(Twin { content, place: Place { part: (at >> 40) as u32, ordinal: at & NUMBER, line } }));
        }
        let Place { part, ordinal, line } = record.place;
        let at = u64::from(part) << 40 | if line == 0 { ordinal & NUMBER } else { line & NUMBER | IS_LINE };
        self.0.insert(record.id, [record.content, at]).map(|()| None)
    }

    pub fn settle(&mut self) -> Result<()> {
        self.0.settle()
    }
}
