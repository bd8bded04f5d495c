//! What the target is known to hold, worked out by replaying the ledger's log of deliveries.

use std::collections::HashMap;

use bydawn_core::Result;
use bydawn_core::target::Action;

use crate::id::{Id, KeyRule};
use crate::ledger::delivery::{Mark, Outcome};
use crate::ledger::{Destination, Ledger, Logged};
use crate::scratch::{Scratch, SpillMap};
use crate::wire::Day;

/// Stands for a write's name, and keeps its keys apart from those of other writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct WriteId(u64);

impl WriteId {
    pub fn of(name: &str) -> Self {
        Self(Id::of(name).0)
    }

    pub fn row(self, key: Id) -> Id {
        key.within(self.0)
    }
}

/// One row of one write. Entries are the log's changes, counted from 1.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct KeyState {
    pub hash: u64,
    pub effective: Day,
    /// The last entry that may have touched the row.
    pub last_entry: u32,
    /// The last entry whose values landed, or 0.
    pub values_entry: u32,
    /// Whether that entry made the row.
    pub created: bool,
    /// Other values may have landed since.
    pub in_doubt: bool,
    /// We deactivated it, or may have.
    pub off: bool,
    pub off_in_doubt: bool,
    /// The log still holds a deactivation of it.
    pub was_off: bool,
}

impl KeyState {
    fn pack(self) -> [u64; 3] {
        let flags = [self.created, self.in_doubt, self.off, self.off_in_doubt, self.was_off];
        let flags = flags.iter().rev().fold(0, |bits, &flag| bits << 1 | u64::from(flag));
        let entries = u64::from(self.last_entry) << 32 | u64::from(self.values_entry);
        [self.hash, entries, u64::from(self.effective.0) << 32 | flags]
    }

    fn unpack([hash, entries, rest]: [u64; 3]) -> Self {
        let [created, in_doubt, off, off_in_doubt, was_off] = [0, 1, 2, 3, 4].map(|bit| rest >> bit & 1 == 1);
        let (last_entry, values_entry, effective) = ((entries >> 32) as u32, entries as u32, Day((rest >> 32) as u32));
        Self { hash, effective, last_entry, values_entry, created, in_doubt, off, off_in_doubt, was_off }
    }

    fn apply(&mut self, entry: u32, action: Action, mark: Mark, outcome: Outcome) {
        let landed = outcome.has_landed();
        self.last_entry = entry;
        match action {
            Action::Deactivate | Action::Delete => (self.off, self.off_in_doubt, self.was_off) = (true, !landed, true),
            Action::WriteAndActivate if landed => (self.off, self.off_in_doubt) = (false, false),
            // A new row that is in doubt was never ours to switch on again.
            Action::WriteAndActivate => self.off_in_doubt = self.off,
            Action::Write => {}
        }
        if action != Action::Deactivate {
            self.in_doubt = !landed;
            if landed {
                let was_unknown = self.values_entry == 0 && !self.was_off;
                self.created = outcome == Outcome::Created || (outcome == Outcome::Landed && was_unknown);
                (self.hash, self.effective, self.values_entry) = (mark.hash, mark.effective, entry);
            }
        }
    }

    /// Whether an entry with this action is needed to tell if we have switched the row off.
    pub fn rests_on(&self, action: Action) -> bool {
        match action {
            Action::Deactivate | Action::Delete => self.off,
            // Without it, an older deactivation that is yet to be pruned would count again.
            Action::WriteAndActivate => self.was_off,
            Action::Write => false,
        }
    }

    pub fn may_be_active(&self) -> bool {
        self.last_entry != 0 && (!self.off || self.off_in_doubt)
    }
}

/// Sums over one write's rows.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Totals {
    pub landed: u64,
    /// As it stood before tonight's run.
    pub active_before: u64,
    pub deactivated_tonight: u64,
}

pub(crate) struct Known {
    ledger: Ledger,
    destination: Destination,
    key_rule: KeyRule,
    states: SpillMap<3>,
    /// Each delivery's id and its first entry.
    starts: Vec<(u64, u32)>,
    totals: HashMap<WriteId, Totals>,
    tonight_from: u32,
}

/// A change in the log, with the state that its row is in now.
pub(crate) struct Entry {
    pub index: usize,
    pub number: u32,
    pub state: KeyState,
}

impl Known {
    /// Replays the runs up to `last_run`, which counts as tonight's.
    pub fn load(
        ledger: &Ledger,
        destination: &Destination,
        key_rule: KeyRule,
        last_run: u64,
        scratch: &Scratch,
    ) -> Result<Self> {
        let mut known = Self {
            ledger: ledger.clone(),
            destination: destination.clone(),
            key_rule,
            states: SpillMap::new(scratch),
            starts: Vec::new(),
            totals: HashMap::new(),
            tonight_from: u32::MAX,
        };
        let mut next_entry = 1;
        ledger.replay(destination.id, 0..=last_run, |logged| {
            known.starts.push((logged.id, next_entry));
            if logged.run == last_run {
                known.tonight_from = known.tonight_from.min(next_entry);
            }
            known.learn(&logged, next_entry)?;
            next_entry += logged.outcomes.len() as u32;
            Ok(())
        })?;
        known.states.settle()?;
        Ok(known)
    }

    /// The id of each of a delivery's writes, unless its table has vanished since.
    fn writes_of(&self, logged: &Logged) -> Vec<Option<WriteId>> {
        let counts = |name: &String| self.destination.forgotten.get(name).is_none_or(|&last| logged.id > last);
        logged.layout.names.iter().map(|name| counts(name).then(|| WriteId::of(name))).collect()
    }

    fn learn(&mut self, logged: &Logged, first_entry: u32) -> Result<()> {
        let writes = self.writes_of(logged);
        let mut totals: Vec<_> =
            writes.iter().map(|write| write.map(|write| self.totals(write)).unwrap_or_default()).collect();
        let tonight = first_entry >= self.tonight_from;
        for (index, change) in logged.delivery.batch.iter().enumerate() {
            let outcome = logged.outcomes[index];
            let Some(write) = writes[change.write].filter(|_| outcome != Outcome::NotLanded) else { continue };
            let id = write.row(self.key_rule.id(&change.key));
            let mut state = self.states.get(id)?.map(KeyState::unpack).unwrap_or_default();
            let was_active = state.may_be_active();
            state.apply(first_entry + index as u32, change.action, logged.delivery.marks[index], outcome);
            self.states.insert(id, state.pack())?;
            let totals = &mut totals[change.write];
            totals.landed += u64::from(outcome.has_landed());
            if tonight {
                totals.deactivated_tonight += u64::from(change.action == Action::Deactivate && outcome.has_landed());
            } else {
                totals.active_before = totals.active_before + u64::from(state.may_be_active()) - u64::from(was_active);
            }
        }
        self.totals.extend(writes.into_iter().zip(totals).filter_map(|(write, totals)| Some((write?, totals))));
        Ok(())
    }

    pub fn get(&self, write: WriteId, key: Id) -> Result<Option<KeyState>> {
        if self.starts.is_empty() {
            return Ok(None);
        }
        Ok(self.states.get(write.row(key))?.map(KeyState::unpack))
    }

    pub fn totals(&self, write: WriteId) -> Totals {
        self.totals.get(&write).copied().unwrap_or_default()
    }

    /// Whether the row's values landed in an earlier attempt of tonight's run.
    pub fn landed_tonight(&self, state: &KeyState) -> bool {
        state.values_entry >= self.tonight_from
    }

    /// The delivery that holds an entry, and its index there.
    pub fn locate(&self, entry: u32) -> Option<(u64, usize)> {
        let (id, first) = self.starts[..self.starts.partition_point(|start| start.1 <= entry)].last()?;
        Some((*id, (entry - first) as usize))
    }

    /// Goes through the log that was replayed. `wanted` picks changes by write and key, before any state is read.
    pub fn walk(
        &self,
        mut wanted: impl FnMut(WriteId, Id) -> Result<bool>,
        mut each: impl FnMut(&Logged, Vec<Entry>) -> Result<()>,
    ) -> Result<()> {
        self.ledger.replay(self.destination.id, 0..=u64::MAX, |logged| {
            let Ok(place) = self.starts.binary_search_by_key(&logged.id, |start| start.0) else { return Ok(()) };
            let (writes, mut entries) = (self.writes_of(&logged), Vec::new());
            for (index, change) in logged.delivery.batch.iter().enumerate() {
                let key = self.key_rule.id(&change.key);
                if let Some(write) = writes[change.write]
                    && wanted(write, key)?
                    && let Some(state) = self.get(write, key)?
                {
                    entries.push(Entry { index, number: self.starts[place].1 + index as u32, state });
                }
            }
            each(&logged, entries)
        })
    }
}
