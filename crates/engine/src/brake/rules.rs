//! The brake's three rules. Nothing here reads or writes anything.

use bydawn_core::settings::Percent;
use bydawn_core::{Column, Problem, Result};
use bydawn_ledger::{BrakeRule, ChangeCounts, Hold};

use super::normal::Normal;
use crate::allowed_gaps::AllowedGaps;
use crate::decide::{EditCounts, EditKind, Edits};
use crate::job::BrakeSettings;

/// No rule holds fewer items.
const FEWEST: u64 = 50;
/// `changed` holds only what is over so many times a normal night's.
const TIMES_NORMAL: u64 = 5;

/// The code of a held record.
const ABNORMAL: &str = "abnormal";

/// What a run wants of the brake. Its changes are counted in any case.
#[derive(Clone, Debug)]
pub(crate) enum Purpose {
    /// To judge a feed. Only a whole list can tell that keys have changed.
    Judge { is_whole_list: bool },
    /// To send what has passed the brake or a person, without the changes to these fields.
    Release { except: Vec<usize> },
}

pub(crate) struct BrakeRules {
    pub settings: BrakeSettings,
    pub purpose: Purpose,
    pub fields: Vec<Column>,
    pub allowed_gaps: AllowedGaps,
    pub normal: Normal,
    /// For each field, whether its changes are expected, since its definition is new or they were announced.
    pub expected: Vec<bool>,
    /// Whether items wait from an earlier run.
    pub is_holding: bool,
    /// Whether the target takes rows in any order. If not, no change may pass one that has been deferred.
    pub any_order: bool,
}

/// What a whole read has found.
#[derive(Default)]
pub(super) struct Found {
    /// What a paged source has delivered as it went.
    pub landed: EditCounts,
    pub deferred: EditCounts,
    /// The items that earlier nights have held, and that are in neither of those.
    pub still_held: EditCounts,
    /// The known items that the feed lists.
    pub known_listed: u64,
}

/// The counts of which a rule takes a share. They cost a scan of the ledger, so they are asked for only when in doubt.
pub(super) trait Measure {
    /// The items that were delivered and active when the run began.
    fn known_items(&mut self) -> Result<u64>;

    /// For each field, how many of those had a value in it. Counting may stop once each has its number.
    fn items_with_value(&mut self, enough: &[(usize, u64)]) -> Result<Vec<u64>>;
}

fn is_on(share: Percent) -> bool {
    share.0 < 100.0
}

impl BrakeRules {
    pub fn judges(&self) -> bool {
        matches!(self.purpose, Purpose::Judge { .. })
    }

    fn watches_clearing(&self) -> bool {
        self.judges() && is_on(self.settings.cleared)
    }

    fn watches_changes(&self, field: usize) -> bool {
        self.judges() && is_on(self.settings.changed) && self.normal.is_learnt() && !self.expected[field]
    }

    fn watches_keys(&self) -> bool {
        matches!(self.purpose, Purpose::Judge { is_whole_list: true }) && is_on(self.settings.rekeyed)
    }

    /// The rule that is the first to look at such an edit.
    pub(super) fn rule_for(&self, field: usize, kind: EditKind) -> Option<BrakeRule> {
        match kind {
            EditKind::AllowedGap => None,
            EditKind::Cleared if self.watches_clearing() => Some(BrakeRule::Cleared),
            EditKind::Cleared | EditKind::Changed => self.watches_changes(field).then_some(BrakeRule::Changed),
        }
    }

    pub(super) fn is_excepted(&self, field: usize) -> bool {
        matches!(&self.purpose, Purpose::Release { except } if except.contains(&field))
    }

    /// How many changes of a rule's kind a night has delivered.
    fn count_in(&self, night: &ChangeCounts, rule: BrakeRule, field: usize) -> u64 {
        match rule {
            BrakeRule::Cleared => night.of(&self.fields[field].name).cleared,
            BrakeRule::Changed => night.of(&self.fields[field].name).total(),
            BrakeRule::Rekeyed => night.new_keys,
        }
    }

    fn normal(&self, rule: BrakeRule, field: usize) -> u64 {
        self.normal.most(|night| self.count_in(night, rule, field))
    }

    /// How many such changes may land before the read is complete. None may while an abnormal feed is being held,
    /// since each night would else let a few more through.
    fn allowance(&self, rule: BrakeRule, field: usize) -> u64 {
        let tonight = self.normal.earlier_tonight(|night| self.count_in(night, rule, field));
        if self.is_holding { 0 } else { self.normal(rule, field).max(FEWEST) - tonight }
    }

    pub(super) fn allowances(&self) -> Allowances {
        let of = |rule, field, is_watched: bool| if is_watched { self.allowance(rule, field) } else { u64::MAX };
        let fields = 0..self.fields.len();
        Allowances {
            cleared: fields.clone().map(|field| of(BrakeRule::Cleared, field, self.watches_clearing())).collect(),
            changed: fields.map(|field| of(BrakeRule::Changed, field, self.watches_changes(field))).collect(),
            new_keys: of(BrakeRule::Rekeyed, 0, self.watches_keys()),
        }
    }

    /// Whether the keys may yet turn out to have changed, if so many of at most `most_known` items are listed.
    pub(super) fn may_be_rekeyed(&self, known_listed: u64, most_known: u64) -> bool {
        self.settings.rekeyed.is_passed(most_known.saturating_sub(known_listed), most_known)
    }

    /// Gives a hold for each rule and field that is abnormal, without its samples.
    pub(super) fn judge(&self, found: &Found, measure: &mut dyn Measure) -> Result<Vec<Hold>> {
        let mut holds = self.judge_clearing(found, measure)?;
        for field in (0..self.fields.len()).filter(|&field| self.watches_changes(field)) {
            let is_cleared = |hold: &Hold| !hold.is_from_earlier_night && self.is_about(hold, field);
            holds.extend(self.judge_changes(field, holds.iter().any(is_cleared), found, measure)?);
        }
        holds.extend(self.judge_keys(found, measure)?);
        Ok(holds)
    }

    fn is_about(&self, hold: &Hold, field: usize) -> bool {
        hold.field.as_ref() == Some(&self.fields[field].name)
    }

    fn judge_clearing(&self, found: &Found, measure: &mut dyn Measure) -> Result<Vec<Hold>> {
        let share = self.settings.cleared;
        let tonight = |field| found.landed.of(field).cleared + found.deferred.of(field).cleared;
        let still_held = |field| found.still_held.of(field).cleared;
        let is_suspect =
            |field: &usize| self.watches_clearing() && (tonight(*field) >= FEWEST || still_held(*field) > 0);
        // A hold names the exact count, so the counting may stop only where nothing will be held.
        let enough = |field| match still_held(field) {
            0 => (tonight(field) as f64 * 100.0 / share.0).ceil() as u64,
            _ => u64::MAX,
        };
        let suspects: Vec<_> = (0..self.fields.len()).filter(is_suspect).map(|field| (field, enough(field))).collect();
        let with_value = measure.items_with_value(&suspects)?;
        let holds = suspects.iter().zip(with_value).filter_map(|(&(field, _), of)| {
            let is_abnormal = tonight(field) >= FEWEST && share.is_passed(tonight(field), of);
            let counts = [tonight(field), found.landed.of(field).cleared, still_held(field)];
            self.hold(BrakeRule::Cleared, field, is_abnormal, counts, of)
        });
        Ok(holds.collect())
    }

    /// A cleared value is a changed one too, unless `cleared` holds it already.
    fn judge_changes(
        &self,
        field: usize,
        is_cleared: bool,
        found: &Found,
        measure: &mut dyn Measure,
    ) -> Result<Option<Hold>> {
        let count = |counts: &EditCounts, with_cleared: bool| {
            if with_cleared { counts.of(field).total() } else { counts.of(field).changed }
        };
        let landed = count(&found.landed, !is_cleared);
        let tonight = landed + count(&found.deferred, !is_cleared);
        let still_held = count(&found.still_held, !self.watches_clearing());
        let is_suspect = tonight >= FEWEST
            && tonight > TIMES_NORMAL * self.normal(BrakeRule::Changed, field)
            && self.settings.changed.is_passed(tonight, found.known_listed);
        if !is_suspect && still_held == 0 {
            return Ok(None);
        }
        let known = measure.known_items()?;
        let is_abnormal = is_suspect && self.settings.changed.is_passed(tonight, known);
        Ok(self.hold(BrakeRule::Changed, field, is_abnormal, [tonight, landed, still_held], known))
    }

    fn hold(&self, rule: BrakeRule, field: usize, is_abnormal: bool, counts: [u64; 3], of: u64) -> Option<Hold> {
        let [tonight, landed, still_held] = counts;
        (is_abnormal || still_held > 0).then(|| Hold {
            rule,
            field: Some(self.fields[field].name.clone()),
            items: still_held + if is_abnormal { tonight } else { 0 },
            of,
            normal: self.normal(rule, field),
            landed: if is_abnormal { landed } else { 0 },
            unlisted: 0,
            is_from_earlier_night: !is_abnormal,
            samples: Vec::new(),
        })
    }

    fn judge_keys(&self, found: &Found, measure: &mut dyn Measure) -> Result<Option<Hold>> {
        let share = self.settings.rekeyed;
        let new = found.landed.new_keys + found.deferred.new_keys;
        if !self.watches_keys() || new < FEWEST || !share.is_passed(new, found.known_listed) {
            return Ok(None);
        }
        let known = measure.known_items()?;
        let unlisted = known.saturating_sub(found.known_listed);
        Ok((share.is_passed(new, known) && share.is_passed(unlisted, known)).then(|| Hold {
            rule: BrakeRule::Rekeyed,
            field: None,
            items: new,
            of: known,
            normal: self.normal(BrakeRule::Rekeyed, 0),
            landed: found.landed.new_keys,
            unlisted,
            is_from_earlier_night: false,
            samples: Vec::new(),
        }))
    }

    /// Makes the `holds` that [`judge`](Self::judge) gave quick to apply.
    pub fn holds(&self, holds: &[Hold]) -> Holds {
        let tonights = || holds.iter().filter(|hold| !hold.is_from_earlier_night);
        let held_edits = |field: usize| {
            let has = |rule| tonights().any(|hold| hold.rule == rule && self.is_about(hold, field));
            let waited = |rule| holds.iter().any(|hold| hold.rule == rule && self.is_about(hold, field));
            HeldEdits {
                name: self.fields[field].name.clone(),
                tonight: [has(BrakeRule::Cleared), has(BrakeRule::Changed)],
                earlier: [waited(BrakeRule::Cleared), waited(BrakeRule::Changed)],
            }
        };
        Holds {
            fields: (0..self.fields.len()).map(held_edits).collect(),
            new_keys: tonights().any(|hold| hold.rule == BrakeRule::Rekeyed),
        }
    }
}

/// How many changes of each kind a paged source may deliver as it goes.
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

/// Whether `cleared` and `changed` hold a field, in tonight's items and in those that waited already.
struct HeldEdits {
    name: String,
    tonight: [bool; 2],
    earlier: [bool; 2],
}

/// Says which of the deferred items are held.
#[derive(Default)]
pub(crate) struct Holds {
    fields: Vec<HeldEdits>,
    new_keys: bool,
}

impl Holds {
    /// Why an item with these edits is held. Empty if it is not.
    pub fn problems(&self, edits: &Edits) -> Vec<Problem> {
        if edits.is_new && self.new_keys {
            return vec![Problem::new(ABNORMAL, "its key is new, and most of the known keys are gone")];
        }
        let problem = |(field, kind): (usize, EditKind)| {
            let held = self.fields.get(field)?;
            let [cleared, changed] = if edits.is_still_held { held.earlier } else { held.tonight };
            let message = match kind {
                EditKind::Cleared if cleared || changed => "would be emptied, and far more are than on a normal night",
                EditKind::Changed if changed => "would change, and far more do than on a normal night",
                _ => return None,
            };
            Some(Problem::new(ABNORMAL, message).in_field(&held.name))
        };
        edits.fields().filter_map(problem).collect()
    }
}
