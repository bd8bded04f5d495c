//! How an item's changes differ from what was delivered before, field by field.

use bydawn_core::{Column, Result};
use bydawn_ledger::encoding::{Decoder, damaged, put_number};
use bydawn_ledger::{ChangeCounts, FieldCounts};

/// Where an item's rows differ in one field, the greatest kind stands for them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum EditKind {
    /// The record lacks the field, and the job allows that.
    AllowedGap,
    Changed,
    /// A value becomes null or empty.
    Cleared,
}

const KINDS: [EditKind; 3] = [EditKind::AllowedGap, EditKind::Changed, EditKind::Cleared];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Edits {
    /// Whether the item was never delivered. It then has no edited field.
    pub is_new: bool,
    /// The fields in which it has a change that the brake held on an earlier night, and goes on holding.
    pub still_held: Vec<usize>,
    fields: Vec<(usize, EditKind)>,
}

impl Edits {
    pub fn of_new_item() -> Self {
        Self { is_new: true, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        !self.is_new && self.fields.is_empty()
    }

    pub fn fields(&self) -> impl Iterator<Item = (usize, EditKind)> {
        self.fields.iter().copied()
    }

    pub fn add(&mut self, field: usize, kind: EditKind) {
        match self.fields.binary_search_by_key(&field, |it| it.0) {
            Ok(place) => self.fields[place].1 = self.fields[place].1.max(kind),
            Err(place) => self.fields.insert(place, (field, kind)),
        }
    }

    /// For a scratch file.
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.push(u8::from(self.is_new));
        for (field, kind) in self.fields() {
            put_number(out, field as u64);
            out.extend([kind as u8, u8::from(self.still_held.contains(&field))]);
        }
    }

    pub fn decode(from: &mut Decoder<'_>) -> Result<Self> {
        let mut edits = Self { is_new: from.array()? == [1], ..Self::default() };
        while !from.is_empty() {
            let field = from.number()? as usize;
            let [kind, is_still_held] = from.array()?;
            edits.still_held.extend((is_still_held == 1).then_some(field));
            edits.fields.push((field, *KINDS.get(usize::from(kind)).ok_or_else(damaged)?));
        }
        Ok(edits)
    }
}

/// In how many items each field is edited. Fields are known by their index.
#[derive(Clone, Debug, Default)]
pub(crate) struct EditCounts {
    pub new_keys: u64,
    fields: Vec<FieldCounts>,
}

impl EditCounts {
    pub fn of(&self, field: usize) -> FieldCounts {
        self.fields.get(field).copied().unwrap_or_default()
    }

    fn field(&mut self, field: usize) -> &mut FieldCounts {
        self.fields.resize(self.fields.len().max(field + 1), FieldCounts::default());
        &mut self.fields[field]
    }

    pub fn count(&mut self, edits: &Edits) {
        self.new_keys += u64::from(edits.is_new);
        edits.fields().for_each(|(field, kind)| self.count_field(field, kind));
    }

    pub fn count_field(&mut self, field: usize, kind: EditKind) {
        let counts = self.field(field);
        match kind {
            EditKind::AllowedGap => counts.missing += 1,
            EditKind::Changed => counts.changed += 1,
            EditKind::Cleared => counts.cleared += 1,
        }
    }

    pub fn named(&self, fields: &[Column]) -> ChangeCounts {
        let counted = fields.iter().zip(&self.fields).filter(|(_, counts)| **counts != FieldCounts::default());
        let fields = counted.map(|(field, counts)| (field.name.clone(), *counts)).collect();
        ChangeCounts { fields, new_keys: self.new_keys }
    }

    pub fn from_named(counts: &ChangeCounts, fields: &[Column]) -> Self {
        Self { new_keys: counts.new_keys, fields: fields.iter().map(|field| counts.of(&field.name)).collect() }
    }
}
