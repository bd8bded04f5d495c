//! What the brake stores: how many items a run changed, and why it held others. These types are stored as JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use bydawn_core::grouped;
use serde::{Deserialize, Serialize};

/// In how many items a field got another value, and in how many it lost its value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldCounts {
    pub changed: u64,
    pub cleared: u64,
    /// Those whose record lacked the field, as the job allows. The brake passes over them.
    pub missing: u64,
}

impl FieldCounts {
    /// All that the brake looks at.
    pub fn total(self) -> u64 {
        self.changed + self.cleared
    }
}

impl std::ops::AddAssign for FieldCounts {
    fn add_assign(&mut self, other: Self) {
        self.changed += other.changed;
        self.cleared += other.cleared;
        self.missing += other.missing;
    }
}

/// What has been delivered, beside what had been before.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangeCounts {
    /// By name. A field that changed nowhere is left out.
    pub fields: BTreeMap<String, FieldCounts>,
    /// The items that were added to earlier ones.
    pub new_keys: u64,
}

impl ChangeCounts {
    pub fn of(&self, field: &str) -> FieldCounts {
        self.fields.get(field).copied().unwrap_or_default()
    }

    pub fn add(&mut self, other: &Self) {
        other.fields.iter().for_each(|(field, counts)| *self.fields.entry(field.clone()).or_default() += *counts);
        self.new_keys += other.new_keys;
    }

    /// Leaves out what a paged source delivered of changes that then proved abnormal.
    pub(crate) fn without_landed(mut self, holds: &[Hold]) -> Self {
        let take = |count: &mut u64, most: u64| {
            let taken = most.min(*count);
            *count -= taken;
            most - taken
        };
        for hold in holds {
            match hold.field.as_ref().and_then(|field| self.fields.get_mut(field)) {
                Some(counts) if hold.rule == BrakeRule::Cleared => take(&mut counts.cleared, hold.landed),
                Some(counts) => take(&mut counts.cleared, take(&mut counts.changed, hold.landed)),
                None if hold.rule == BrakeRule::Rekeyed => take(&mut self.new_keys, hold.landed),
                None => 0,
            };
        }
        self
    }
}

/// The fields to which a run did not apply each rule.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PassedFields {
    pub cleared: BTreeSet<String>,
    pub changed: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BrakeRule {
    Cleared,
    Changed,
    Rekeyed,
}

/// One reason for which the brake holds items. Its fields are a promise to users.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub rule: BrakeRule,
    /// `None` for new keys.
    pub field: Option<String>,
    /// The items with such a change.
    pub items: u64,
    /// What that is a share of: the known items, or for `cleared` those that have a value.
    pub of: u64,
    /// The most such changes on a recent night.
    pub normal: u64,
    /// Those of `items` that a paged source had delivered by the time that its read was complete.
    pub landed: u64,
    /// For new keys, how many of the known ones are no longer listed.
    pub unlisted: u64,
    /// Whether all of its items came on earlier nights, so that tonight's changes to the field go through.
    pub is_from_earlier_night: bool,
    pub samples: Vec<HeldSample>,
}

/// A held change. For a new key, `old` is a known key and `new` the new one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeldSample {
    pub key: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl Hold {
    pub fn waiting(&self) -> u64 {
        self.items - self.landed
    }
}

/// A sentence without values, and without its full stop.
impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [items, of, normal, unlisted] = [self.items, self.of, self.normal, self.unlisted].map(grouped);
        let field = self.field.as_deref().unwrap_or_default();
        let would = if self.is_from_earlier_night { "would still" } else { "would" };
        match self.rule {
            BrakeRule::Cleared => {
                write!(f, "`{field}` {would} be emptied on {items} of {of} items; a normal night empties {normal}")?
            }
            BrakeRule::Changed => {
                write!(f, "`{field}` {would} change on {items} of {of} items; a normal night changes {normal}")?
            }
            BrakeRule::Rekeyed => write!(
                f,
                "{items} keys are new while {unlisted} of the {of} known ones are gone, as if the keys were spelt in \
                 another way; a normal night adds {normal}"
            )?,
        }
        match self.landed {
            0 => Ok(()),
            landed => write!(f, " ({} were written as their pages came in)", grouped(landed)),
        }
    }
}
