//! The brake's three rules. Nothing here reads or writes anything.

use bydawn_core::Result;
use bydawn_ledger::Hold;

use super::watch::{Counted, FEWEST, Watch};
use crate::decide::EditCounts;

/// `changed` holds only what is over so many times a normal night's.
const TIMES_NORMAL: u64 = 5;

/// What a whole read has found.
#[derive(Default)]
pub(super) struct Found {
    /// What a paged source has delivered as it went.
    pub landed: EditCounts,
    pub deferred: EditCounts,
    /// The edits that earlier nights have held, which are in neither of those.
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

/// The items with one kind of change.
#[derive(Clone, Copy)]
struct Items {
    counted: Counted,
    /// Those of tonight's feed, including the `landed` ones.
    tonight: u64,
    landed: u64,
    /// Those of `landed` that an earlier run delivered, before it held the rest of the same broken list.
    landed_earlier: u64,
    still_held: u64,
}

pub(super) struct Judge<'a> {
    pub watch: &'a Watch,
    pub found: &'a Found,
    pub measure: &'a mut dyn Measure,
}

impl Judge<'_> {
    /// Gives a hold for each rule and field that is abnormal, without its samples.
    pub fn holds(&mut self) -> Result<Vec<Hold>> {
        let mut holds = self.judge_clearing()?;
        for (field, column) in self.watch.fields.iter().enumerate() {
            let is_cleared = |hold: &Hold| !hold.is_from_earlier_night && hold.field.as_ref() == Some(&column.name);
            holds.extend(self.judge_changes(field, holds.iter().any(is_cleared))?);
        }
        holds.extend(self.judge_keys()?);
        Ok(holds)
    }

    /// What a paged source let through before a hold no longer shows as a change. It still counts while the list is
    /// about as broken as it was, or the rest would pass for a small night.
    fn items(&self, counted: Counted, count: impl Fn(&EditCounts) -> u64, still_held: u64) -> Items {
        let landed = count(&self.found.landed);
        let tonight = landed + count(&self.found.deferred);
        let is_same =
            |hold: &&Hold| hold.rule == counted.rule() && hold.field.as_ref() == self.watch.field_name(counted);
        let earlier = self.watch.earlier_holds.iter().find(is_same).filter(|hold| tonight * 10 >= hold.waiting() * 9);
        let landed_earlier = earlier.map_or(0, |hold| hold.landed);
        Items {
            counted,
            tonight: tonight + landed_earlier,
            landed: landed + landed_earlier,
            landed_earlier,
            still_held,
        }
    }

    fn judge_clearing(&mut self) -> Result<Vec<Hold>> {
        let share = self.watch.settings.cleared;
        let mut suspects = Vec::new();
        let mut enough = Vec::new();
        for field in (0..self.watch.fields.len()).filter(|&field| self.watch.by_field[field].clearing) {
            let cleared = |counts: &EditCounts| counts.of(field).cleared;
            let items = self.items(Counted::Cleared(field), cleared, cleared(&self.found.still_held));
            if items.tonight >= FEWEST || items.still_held > 0 {
                // A hold names the exact count, so the counting may stop only where nothing will be held.
                let is_normal_from = (items.tonight as f64 * 100.0 / share.0).ceil() as u64;
                enough.push((field, if items.still_held > 0 { u64::MAX } else { is_normal_from }));
                suspects.push(items);
            }
        }
        let with_value = self.measure.items_with_value(&enough)?;
        let holds = suspects.into_iter().zip(with_value).filter_map(|(items, with_value)| {
            let of = with_value + items.landed_earlier;
            self.hold(items, items.tonight >= FEWEST && share.is_passed(items.tonight, of), of)
        });
        Ok(holds.collect())
    }

    /// A cleared value is a changed one too, unless `cleared` holds it already.
    fn judge_changes(&mut self, field: usize, is_cleared: bool) -> Result<Option<Hold>> {
        let watch = self.watch.by_field[field];
        let share = self.watch.settings.changed;
        let count = |counts: &EditCounts, with_cleared: bool| {
            if with_cleared { counts.of(field).total() } else { counts.of(field).changed }
        };
        let still_held = count(&self.found.still_held, !watch.clearing);
        let items = self.items(Counted::Changed(field), |counts| count(counts, !is_cleared), still_held);
        let is_suspect = watch.changes
            && items.tonight >= FEWEST
            && items.tonight > TIMES_NORMAL * self.watch.normal_night(items.counted)
            && share.is_passed(items.tonight, self.found.known_listed);
        if !is_suspect && still_held == 0 {
            return Ok(None);
        }
        let known = self.measure.known_items()?;
        Ok(self.hold(items, is_suspect && share.is_passed(items.tonight, known), known))
    }

    fn judge_keys(&mut self) -> Result<Option<Hold>> {
        let share = self.watch.settings.rekeyed;
        let items = self.items(Counted::NewKeys, |counts| counts.new_keys, 0);
        let listed = self.found.known_listed.saturating_sub(items.landed_earlier);
        if !self.watch.keys || items.tonight < FEWEST || !share.is_passed(items.tonight, listed) {
            return Ok(None);
        }
        let known = self.measure.known_items()?.saturating_sub(items.landed_earlier);
        let unlisted = known.saturating_sub(listed);
        let is_abnormal = share.is_passed(items.tonight, known) && share.is_passed(unlisted, known);
        Ok(self.hold(items, is_abnormal, known).map(|hold| Hold { unlisted, ..hold }))
    }

    fn hold(&self, items: Items, is_abnormal: bool, of: u64) -> Option<Hold> {
        (is_abnormal || items.still_held > 0).then(|| Hold {
            rule: items.counted.rule(),
            field: self.watch.field_name(items.counted).cloned(),
            items: items.still_held + if is_abnormal { items.tonight } else { 0 },
            of,
            normal: self.watch.normal_night(items.counted),
            landed: if is_abnormal { items.landed } else { 0 },
            unlisted: 0,
            is_from_earlier_night: !is_abnormal,
            samples: Vec::new(),
        })
    }
}
