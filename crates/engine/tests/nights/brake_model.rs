//! The brake as the manual has it, for items of two fields that are all in memory.

use std::collections::{BTreeMap, BTreeSet};

use bydawn_engine::job::Feed;

use crate::feed::{EMPTY, KEEP};
use crate::site::Setup;
use crate::store::Stored;

pub type Values = [u8; 2];
type Items = BTreeMap<u8, Values>;
/// For each field, how many items were changed and how many cleared.
pub type FieldCounts = [[u64; 2]; 2];

#[derive(Clone, Debug)]
pub struct Waiting {
    values: Values,
    held_for: [bool; 2],
}

#[derive(Clone, Default)]
struct Night {
    fields: FieldCounts,
    new_keys: u64,
}

#[derive(Clone)]
pub struct Model {
    setup: Setup,
    pub rows: Items,
    pub off: BTreeSet<u8>,
    pub waiting: BTreeMap<u8, Waiting>,
    blocked: BTreeSet<u8>,
    nights: Vec<Night>,
}

/// What should become of a night's changes.
#[derive(Default)]
pub struct Verdict {
    /// Every item that has something to send, with all of its values.
    due: Items,
    held: BTreeMap<u8, [bool; 2]>,
    /// Each set of abnormal changes: its field or `None` for new keys, its items, and how many of them may land.
    abnormal: Vec<(Option<usize>, BTreeSet<u8>, usize)>,
    is_rekeyed: bool,
}

fn merged(old: Values, new: Values) -> Values {
    [0, 1].map(|field| if new[field] == KEEP { old[field] } else { new[field] })
}

impl Model {
    pub fn new(setup: Setup) -> Self {
        let (rows, off, waiting, blocked, nights) = Default::default();
        Self { setup, rows, off, waiting, blocked, nights }
    }

    pub fn awaits_approval(&self) -> bool {
        !self.waiting.is_empty() || !self.blocked.is_empty()
    }

    pub fn held_fields(&self) -> Vec<usize> {
        let is_held = |field: &usize| {
            self.waiting.iter().any(|(key, it)| it.held_for[*field] && self.edit(*key, it.values, *field).is_some())
        };
        (0..2).filter(is_held).collect()
    }

    fn known(&self) -> impl Iterator<Item = (&u8, &Values)> {
        self.rows.iter().filter(|(key, _)| !self.off.contains(key))
    }

    /// `Some(true)` if the values clear the field, and `Some(false)` if they change it.
    fn edit(&self, key: u8, values: Values, field: usize) -> Option<bool> {
        let old = self.rows.get(&key).filter(|_| !self.off.contains(&key))?[field];
        (old != values[field] && old != Stored::UNSET).then_some(values[field] == EMPTY)
    }

    fn normal(&self, count: impl Fn(&Night) -> u64) -> usize {
        self.nights.iter().map(count).max().unwrap_or(0) as usize
    }

    pub fn judge(&self, feed: &Items) -> Verdict {
        let setup = self.setup;
        let is_learnt = self.nights.len() >= 5;
        let mut verdict = Verdict::default();
        let carried = self.waiting.iter().filter(|_| setup.feed == Feed::Changes);
        verdict.due = carried.clone().map(|(key, waiting)| (*key, waiting.values)).collect();
        for (key, values) in feed {
            let old = verdict.due.get(key).or(self.rows.get(key)).copied().unwrap_or([Stored::UNSET; 2]);
            verdict.due.insert(*key, merged(old, *values));
        }
        for (key, waiting) in carried {
            let stays = |field: usize| {
                let is_replaced = feed.get(key).is_some_and(|values| values[field] != KEEP);
                let is_watched = self.edit(*key, waiting.values, field).is_some_and(|clears| clears || is_learnt);
                waiting.held_for[field] && !is_replaced && is_watched
            };
            let held_for = [0, 1].map(stays);
            if held_for.contains(&true) {
                verdict.held.insert(*key, held_for);
            }
        }
        let mut tonights = verdict.due.clone();
        tonights.retain(|key, _| !verdict.held.contains_key(key));
        let known = self.known().count();
        let goes_by_page = setup.paged && self.waiting.is_empty() && !setup.locales && !setup.keeps;
        let allowance = |normal: usize| if goes_by_page { normal.max(50) } else { 0 };
        let is_over = |count: usize, share: usize, whole: usize| count >= 50 && count * 100 > whole * share;
        for field in 0..2 {
            let with_edit = |wanted: &dyn Fn(bool) -> bool| -> BTreeSet<u8> {
                tonights
                    .iter()
                    .filter(|(key, it)| self.edit(**key, **it, field).is_some_and(wanted))
                    .map(|it| *it.0)
                    .collect()
            };
            let cleared = with_edit(&|clears| clears);
            let with_value = self.known().filter(|(_, it)| ![EMPTY, Stored::UNSET].contains(&it[field])).count();
            let is_cleared = is_over(cleared.len(), setup.brake_share, with_value);
            if is_cleared {
                verdict.abnormal.push((Some(field), cleared, allowance(self.normal(|night| night.fields[field][1]))));
            }
            let changed = with_edit(&|clears| !(clears && is_cleared));
            let normal = self.normal(|night| night.fields[field].iter().sum());
            if is_learnt && is_over(changed.len(), setup.brake_share, known) && changed.len() > 5 * normal {
                verdict.abnormal.push((Some(field), changed, allowance(normal)));
            }
        }
        let new: BTreeSet<_> = feed.keys().filter(|key| !self.rows.contains_key(key)).copied().collect();
        let unlisted = self.known().filter(|(key, _)| !feed.contains_key(key)).count();
        verdict.is_rekeyed = setup.feed == Feed::Full && is_over(new.len(), 50, known) && unlisted * 2 > known;
        if verdict.is_rekeyed {
            verdict.abnormal.push((None, new, allowance(self.normal(|night| night.new_keys))));
        }
        for (field, keys, _) in &verdict.abnormal {
            for key in keys {
                let held_for = verdict.held.entry(*key).or_default();
                field.iter().for_each(|&field| held_for[field] = true);
            }
        }
        verdict
    }

    pub fn verdict_on_approval(&self, except: Option<usize>) -> Verdict {
        let has_edit =
            |field| self.waiting.iter().filter(move |(key, it)| self.edit(**key, it.values, field).is_some());
        let abnormal = except.map(|field| (Some(field), has_edit(field).map(|it| *it.0).collect(), 0));
        Verdict { abnormal: Vec::from_iter(abnormal), ..Verdict::default() }
    }

    /// Checks that no more abnormal changes have reached the target than may.
    pub fn check_landed(&self, verdict: &Verdict, target: &Items) {
        for (field, keys, allowance) in &verdict.abnormal {
            let has_landed = |key: &&u8| match field {
                Some(field) => target[key][*field] != self.rows[key][*field],
                None => target.contains_key(key),
            };
            let landed = keys.iter().filter(has_landed).count();
            assert!(landed <= *allowance, "{landed} abnormal changes to {field:?} have landed, and {allowance} may");
        }
    }

    fn deliver(&mut self, key: u8, values: Values, night: &mut Night) {
        for (field, counts) in night.fields.iter_mut().enumerate() {
            self.edit(key, values, field).into_iter().for_each(|clears| counts[usize::from(clears)] += 1);
        }
        let is_new = self.rows.insert(key, values).is_none();
        night.new_keys += u64::from(is_new && !self.nights.is_empty());
        self.off.remove(&key);
    }

    /// Which of the abnormal changes a paged source has let through is taken from the `target`.
    pub fn follow_night(&mut self, feed: &Items, verdict: &Verdict, target: &Items) -> FieldCounts {
        let mut night = Night::default();
        self.waiting.clear();
        for (&key, &values) in &verdict.due {
            let may_land = verdict.abnormal.iter().any(|(_, keys, allowance)| *allowance > 0 && keys.contains(&key));
            match verdict.held.get(&key).filter(|_| !(may_land && target.get(&key) == Some(&values))) {
                Some(&held_for) => drop(self.waiting.insert(key, Waiting { values, held_for })),
                None => self.deliver(key, values, &mut night),
            }
        }
        let unlisted = self.known().map(|it| *it.0).filter(|key| self.setup.sweeps && !feed.contains_key(key));
        self.blocked = unlisted.collect();
        if !verdict.is_rekeyed {
            self.off.append(&mut self.blocked);
        }
        let counts = night.fields;
        self.nights.push(night);
        counts
    }

    /// Gives what the approval should have counted. The night goes on with what it has `counted`.
    pub fn follow_approval(
        &mut self,
        except: Option<usize>,
        before: &Items,
        counted: FieldCounts,
        new_keys: u64,
    ) -> FieldCounts {
        let mut approved = Night::default();
        for (key, waiting) in std::mem::take(&mut self.waiting) {
            let mut values = waiting.values;
            if let Some(field) = except.filter(|&field| self.edit(key, values, field).is_some()) {
                values[field] = before[&key][field];
                self.waiting.insert(key, waiting);
            }
            self.deliver(key, values, &mut approved);
        }
        self.off.append(&mut self.blocked);
        let night = self.nights.last_mut().unwrap();
        night.new_keys += new_keys;
        night.fields.as_flattened_mut().iter_mut().zip(counted.as_flattened()).for_each(|(sum, more)| *sum += more);
        approved.fields
    }
}
