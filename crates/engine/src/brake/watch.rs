//! Which changes a run has the brake look at, and how many of them a paged source may deliver as it goes.

use bydawn_core::Column;
use bydawn_ledger::{BrakeRule, ChangeCounts, Hold};

use super::normal::Normal;
use crate::allowed_gaps::AllowedGaps;
use crate::decide::{EditCounts, EditKind, Edits};
use crate::job::BrakeSettings;

/// No rule holds fewer items.
pub(super) const FEWEST: u64 = 50;

/// What is looked at in one field.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FieldWatch {
    /// Whether the rule `cleared` applies.
    pub clearing: bool,
    /// Whether `changed` applies to tonight's records.
    pub changes: bool,
    /// Whether what `changed` held on an earlier night stays held. That is so even if the field has a new definition.
    pub held_changes: bool,
    /// Whether its changes are left out of an approval.
    pub is_excepted: bool,
}

pub(crate) struct Watch {
    pub settings: BrakeSettings,
    pub fields: Vec<Column>,
    /// For each field.
    pub by_field: Vec<FieldWatch>,
    /// Whether the rule `rekeyed` applies.
    pub keys: bool,
    pub allowed_gaps: AllowedGaps,
    pub normal: Normal,
    /// Why items wait from an earlier run. Empty if none do.
    pub earlier_holds: Vec<Hold>,
    /// Whether the target takes rows in any order. If not, no change may pass one that has been deferred.
    pub any_order: bool,
}

/// The changes that one rule counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Counted {
    Cleared(usize),
    /// That includes the cleared values.
    Changed(usize),
    NewKeys,
}

impl Counted {
    pub fn rule(self) -> BrakeRule {
        match self {
            Self::Cleared(_) => BrakeRule::Cleared,
            Self::Changed(_) => BrakeRule::Changed,
            Self::NewKeys => BrakeRule::Rekeyed,
        }
    }
}

impl Watch {
    pub(super) fn field_name(&self, counted: Counted) -> Option<&String> {
        match counted {
            Counted::Cleared(field) | Counted::Changed(field) => Some(&self.fields[field].name),
            Counted::NewKeys => None,
        }
    }

    /// Whether such an edit, which an earlier night held, stays held.
    pub(super) fn keeps_holding(&self, field: usize, kind: EditKind) -> bool {
        let watch = self.by_field[field];
        match kind {
            EditKind::AllowedGap => false,
            EditKind::Cleared => watch.clearing || watch.held_changes,
            EditKind::Changed => watch.held_changes,
        }
    }

    fn count_in(&self, night: &ChangeCounts, counted: Counted) -> u64 {
        match counted {
            Counted::Cleared(field) => night.of(&self.fields[field].name).cleared,
            Counted::Changed(field) => night.of(&self.fields[field].name).total(),
            Counted::NewKeys => night.new_keys,
        }
    }

    pub(super) fn normal_night(&self, counted: Counted) -> u64 {
        self.normal.most(|night| self.count_in(night, counted))
    }

    /// None may land while an abnormal feed is being held, since each night would else let a few more through.
    fn allowance(&self, counted: Counted, is_watched: bool) -> u64 {
        let tonight = self.normal.earlier_tonight(|night| self.count_in(night, counted));
        match is_watched {
            false => u64::MAX,
            true if self.earlier_holds.is_empty() => self.normal_night(counted).max(FEWEST) - tonight,
            true => 0,
        }
    }

    pub(super) fn allowances(&self) -> Allowances {
        let fields = || self.by_field.iter().enumerate();
        Allowances {
            cleared: fields().map(|(field, watch)| self.allowance(Counted::Cleared(field), watch.clearing)).collect(),
            changed: fields().map(|(field, watch)| self.allowance(Counted::Changed(field), watch.changes)).collect(),
            new_keys: self.allowance(Counted::NewKeys, self.keys),
        }
    }

    /// Whether the keys may yet turn out to have changed, if so many of at most `most_known` items are listed.
    pub(super) fn may_be_rekeyed(&self, known_listed: u64, most_known: u64) -> bool {
        !self.earlier_holds.is_empty()
            || self.settings.rekeyed.is_passed(most_known.saturating_sub(known_listed), most_known)
    }
}

/// How many changes of each kind may land before the read is complete.
pub(super) struct Allowances {
    cleared: Vec<u64>,
    changed: Vec<u64>,
    new_keys: u64,
}

impl Allowances {
    pub fn has_room_for_key(&self, landed: &EditCounts) -> bool {
        landed.new_keys < self.new_keys
    }

    pub fn has_room_for_fields(&self, edits: &Edits, landed: &EditCounts) -> bool {
        edits.fields().all(|(field, kind)| {
            let may_change = landed.of(field).total() < self.changed[field];
            match kind {
                EditKind::AllowedGap => true,
                EditKind::Changed => may_change,
                EditKind::Cleared => may_change && landed.of(field).cleared < self.cleared[field],
            }
        })
    }
}
