//! A batch in the form in which the ledger stores it: compressed blobs, with keys apart from values.

use bydawn_core::target::{Action, Batch, Change, Presence, Verdict, Write};
use bydawn_core::{Result, Row, Rows};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::id::Id;
use crate::wire::{Day, Unpacker, damaged, put_bytes, put_number};

/// The writes that a delivery's changes refer to by index.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Layout {
    /// What identifies each write from one version of the job file to the next.
    pub names: Vec<String>,
    pub writes: Vec<Write>,
}

impl Layout {
    pub fn id(&self) -> Result<String> {
        Ok(Id::of(super::to_document(self)?).to_string())
    }

    /// For each of this layout's writes, its index in `other`.
    pub fn positions_in(&self, other: &Layout) -> Vec<Option<usize>> {
        self.names.iter().map(|name| other.names.iter().position(|other| other == name)).collect()
    }
}

/// What the ledger remembers of a change, besides the change.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mark {
    pub hash: u64,
    pub effective: Day,
}

/// Changes with their marks.
#[derive(Clone, Debug, Default)]
pub(crate) struct Delivery {
    pub batch: Batch,
    pub marks: Vec<Mark>,
}

/// A delivery, ready to store.
pub(crate) struct Packed {
    pub heads: Vec<u8>,
    pub values: Vec<u8>,
}

const ACTIONS: [Action; 3] = [Action::Write, Action::WriteAndActivate, Action::Deactivate];

impl Delivery {
    pub fn push(&mut self, change: &Change<'_>, mark: Mark) {
        self.batch.push(change);
        self.marks.push(mark);
    }

    pub fn subset(&self, indexes: impl IntoIterator<Item = usize>) -> Self {
        let mut subset = Self::default();
        indexes.into_iter().for_each(|index| subset.push(&self.batch.get(index), self.marks[index]));
        subset
    }

    pub fn pack(&self) -> Packed {
        let mut heads = Vec::new();
        for (change, mark) in self.batch.iter().zip(&self.marks) {
            let action = ACTIONS.iter().position(|action| *action == change.action).unwrap_or_default();
            for number in [change.item.into(), change.write as u64, action as u64, mark.effective.0.into()] {
                put_number(&mut heads, number);
            }
            put_bytes(&mut heads, change.key.packed());
            heads.extend_from_slice(&mark.hash.to_le_bytes());
        }
        Packed { heads: pack_blob([&heads[..]]), values: pack_rows(self.batch.iter().map(|change| change.values)) }
    }

    /// Without `values`, every change has none.
    pub fn unpack(heads: &[u8], values: Option<&[u8]>) -> Result<Self> {
        let values = values.map(unpack_rows).transpose()?.unwrap_or_default();
        let (mut delivery, mut values) = (Self::default(), values.iter());
        unpack_blob(heads, |mut heads| {
            while !heads.is_empty() {
                let (item, write) = (heads.number()? as u32, heads.number()? as usize);
                let action = *ACTIONS.get(heads.number()? as usize).ok_or_else(damaged)?;
                let (effective, key) = (Day(heads.number()? as u32), Row::from_packed(heads.text()?));
                let values = values.next().unwrap_or_default();
                let mark = Mark { hash: u64::from_le_bytes(heads.array()?), effective };
                delivery.push(&Change { item, write, action, presence: Presence::Unknown, key, values }, mark);
            }
            Ok(())
        })?;
        Ok(delivery)
    }
}

fn push_block(blob: &mut Vec<u8>, block: &[u8]) {
    let compressed = lz4_flex::block::compress_prepend_size(block);
    blob.extend_from_slice(&xxh3_64(&compressed).to_le_bytes());
    put_bytes(blob, compressed);
}

/// A blob is a series of blocks, each a checksum and then LZ4 data.
fn pack_blob<'a>(blocks: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut blob = Vec::new();
    blocks.into_iter().for_each(|block| push_block(&mut blob, block));
    blob
}

fn unpack_blob(blob: &[u8], mut each: impl FnMut(Unpacker<'_>) -> Result<()>) -> Result<()> {
    let mut blob = Unpacker(blob);
    while !blob.is_empty() {
        let (checksum, compressed) = (u64::from_le_bytes(blob.array()?), blob.bytes()?);
        if checksum != xxh3_64(compressed) {
            return Err(damaged());
        }
        each(Unpacker(&lz4_flex::block::decompress_size_prepended(compressed).map_err(|_| damaged())?))?;
    }
    Ok(())
}

pub(crate) fn pack_rows<'a>(rows: impl Iterator<Item = Row<'a>>) -> Vec<u8> {
    const BLOCK: usize = 60 << 10;
    let (mut blob, mut block) = (Vec::new(), Vec::new());
    for row in rows {
        if block.len() + row.packed().len() > BLOCK {
            push_block(&mut blob, &block);
            block.clear();
        }
        put_bytes(&mut block, row.packed());
    }
    push_block(&mut blob, &block);
    blob
}

pub(crate) fn unpack_rows(blob: &[u8]) -> Result<Rows> {
    let mut rows = Rows::default();
    unpack_blob(blob, |mut block| {
        while !block.is_empty() {
            rows.push(&Row::from_packed(block.text()?));
        }
        Ok(())
    })?;
    Ok(rows)
}

/// What became of a change. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    InDoubt = 0,
    NotLanded = 1,
    Created = 2,
    Updated = 3,
    /// The target did not say which.
    Landed = 4,
}

impl Outcome {
    pub fn from_stored(byte: u8) -> Self {
        [Self::NotLanded, Self::Created, Self::Updated, Self::Landed]
            .into_iter()
            .find(|outcome| *outcome as u8 == byte)
            .unwrap_or(Self::InDoubt)
    }

    pub fn of(verdict: &Verdict) -> Self {
        match verdict {
            Verdict::Landed { created: Some(true) } => Self::Created,
            Verdict::Landed { created: Some(false) } => Self::Updated,
            Verdict::Landed { created: None } => Self::Landed,
            Verdict::Refused(_) | Verdict::NotSent => Self::NotLanded,
            Verdict::Open | Verdict::TryLater(_) => Self::InDoubt,
        }
    }

    pub fn has_landed(self) -> bool {
        !matches!(self, Self::InDoubt | Self::NotLanded)
    }
}
