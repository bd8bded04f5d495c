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
    /// For each set of the last night's abnormal changes, how many had landed and how many wait.
    last_holds: Vec<(Counted, usize, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Counted {
    Cleared(usize),
    Changed(usize),
    NewKeys,
}

struct Abnormal {
    counted: Counted,
    keys: BTreeSet<u8>,
    /// How many of them may land.
    allowance: usize,
    landed_earlier: usize,
}

impl Abnormal {
    fn field(&self) -> Option<usize> {
        match self.counted {
            Counted::Cleared(field) | Counted::Changed(field) => Some(field),
            Counted::NewKeys => None,
        }
    }
}

/// What should become of a night's changes.
#[derive(Default)]
pub struct Verdict {
    /// Every item that has something to send, with all of its values.
    due: Items,
    held: BTreeMap<u8, [bool; 2]>,
    abnormal: Vec<Abnormal>,
    is_rekeyed: bool,
}

fn merged(old: Values, new: Values) -> Values {
    [0, 1].map(|field| if new[field] == KEEP { old[field] } else { new[field] })
}

impl Model {
    pub fn new(setup: Setup) -> Self {
        let (rows, off, waiting, blocked, nights, last_holds) = Default::default();
        Self { setup, rows, off, waiting, blocked, nights, last_holds }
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

    /// How many such changes landed before the last night held the rest, if tonight has about that rest.
    fn landed_earlier(&self, what: Counted, tonight: usize) -> usize {
        let earlier = self.last_holds.iter().find(|it| it.0 == what).filter(|_| !self.waiting.is_empty());
        earlier.filter(|(_, _, waiting)| *waiting > 0 && tonight * 10 >= waiting * 9).map_or(0, |it| it.1)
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
            let due = verdict.due[key];
            let stays = |field: usize| {
                waiting.held_for[field] && due[field] == waiting.values[field] && self.edit(*key, due, field).is_some()
            };
            verdict.held.extend([0, 1].map(stays).contains(&true).then(|| (*key, [0, 1].map(stays))));
        }
        let known = self.known().count();
        let goes_by_page = setup.paged && self.waiting.is_empty() && !setup.locales && !setup.keeps;
        let is_over = |count: usize, share: usize, whole: usize| count >= 50 && count * 100 > whole * share;
        let abnormal = |counted, keys: BTreeSet<u8>, normal: usize| Abnormal {
            counted,
            allowance: if goes_by_page { normal.max(50) } else { 0 },
            landed_earlier: self.landed_earlier(counted, keys.len()),
            keys,
        };
        for field in 0..2 {
            let with_edit = |wanted: &dyn Fn(bool) -> bool| -> BTreeSet<u8> {
                let tonights = verdict.due.iter().filter(|(key, _)| !verdict.held.get(key).is_some_and(|it| it[field]));
                tonights.filter(|(key, it)| self.edit(**key, **it, field).is_some_and(wanted)).map(|it| *it.0).collect()
            };
            let normal = self.normal(|night| night.fields[field][1]);
            let cleared = abnormal(Counted::Cleared(field), with_edit(&|clears| clears), normal);
            let with_value = self.known().filter(|(_, it)| ![EMPTY, Stored::UNSET].contains(&it[field])).count();
            let count = cleared.keys.len() + cleared.landed_earlier;
            let is_cleared = is_over(count, setup.brake_share, with_value + cleared.landed_earlier);
            let normal = self.normal(|night| night.fields[field].iter().sum());
            let changed = abnormal(Counted::Changed(field), with_edit(&|clears| !(clears && is_cleared)), normal);
            let count = changed.keys.len() + changed.landed_earlier;
            let is_changed = is_learnt && is_over(count, setup.brake_share, known) && count > 5 * normal;
            verdict.abnormal.extend(is_cleared.then_some(cleared).into_iter().chain(is_changed.then_some(changed)));
        }
        let new = feed.keys().filter(|key| !self.rows.contains_key(key)).copied().collect();
        let new = abnormal(Counted::NewKeys, new, self.normal(|night| night.new_keys));
        let listed = self.known().filter(|(key, _)| feed.contains_key(key)).count().saturating_sub(new.landed_earlier);
        let known = known - new.landed_earlier;
        let is_replaced = is_over(new.keys.len() + new.landed_earlier, 50, known) && (known - listed) * 2 > known;
        verdict.is_rekeyed = setup.feed == Feed::Full && is_replaced;
        verdict.abnormal.extend(verdict.is_rekeyed.then_some(new));
        for abnormal in &verdict.abnormal {
            for key in &abnormal.keys {
                let held_for = verdict.held.entry(*key).or_default();
                abnormal.field().into_iter().for_each(|field| held_for[field] = true);
            }
        }
        verdict
    }

    pub fn verdict_on_approval(&self, except: Option<usize>) -> Verdict {
        let abnormal = |field| {
            let edited = self.waiting.iter().filter(|(key, it)| self.edit(**key, it.values, field).is_some());
            Abnormal {
                counted: Counted::Changed(field),
                keys: edited.map(|it| *it.0).collect(),
                allowance: 0,
                landed_earlier: 0,
            }
        };
        Verdict { abnormal: Vec::from_iter(except.map(abnormal)), ..Verdict::default() }
    }

    fn landed(&self, abnormal: &Abnormal, target: &Items) -> usize {
        let has_landed = |key: &&u8| match abnormal.field() {
            Some(field) => target[key][field] != self.rows[key][field],
            None => target.contains_key(key),
        };
        abnormal.keys.iter().filter(has_landed).count()
    }

    /// Checks that no more abnormal changes have reached the target than may.
    pub fn check_landed(&self, verdict: &Verdict, target: &Items) {
        for abnormal in &verdict.abnormal {
            let landed = self.landed(abnormal, target);
            assert!(landed <= abnormal.allowance, "{landed} abnormal changes have landed: {:?}", abnormal.counted);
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
        let landed: Vec<_> = verdict.abnormal.iter().map(|it| self.landed(it, target)).collect();
        let holds = verdict.abnormal.iter().zip(&landed);
        self.last_holds =
            holds.map(|(it, landed)| (it.counted, it.landed_earlier + landed, it.keys.len() - landed)).collect();
        self.waiting.clear();
        for (&key, &values) in &verdict.due {
            let may_land = verdict.abnormal.iter().any(|it| it.allowance > 0 && it.keys.contains(&key));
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
        // What landed without anyone's approval does not become normal.
        for (abnormal, landed) in verdict.abnormal.iter().zip(landed) {
            let landed = landed as u64;
            match abnormal.counted {
                Counted::Cleared(field) => night.fields[field][1] -= landed,
                Counted::Changed(field) => {
                    let changed = landed.min(night.fields[field][0]);
                    night.fields[field][0] -= changed;
                    night.fields[field][1] -= landed - changed;
                }
                Counted::NewKeys => night.new_keys -= landed,
            }
        }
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
        self.last_holds.retain(|it| {
            except.is_some_and(|field| [Counted::Cleared(field), Counted::Changed(field)].contains(&it.0))
        });
        let night = self.nights.last_mut().unwrap();
        night.new_keys += new_keys;
        night.fields.as_flattened_mut().iter_mut().zip(counted.as_flattened()).for_each(|(sum, more)| *sum += more);
        approved.fields
    }
}
