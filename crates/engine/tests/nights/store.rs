//! A target in memory, which refuses rows and fails on request, and logs what it was sent.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};

use bydawn_core::target::{
    Abilities, Action, Batch, Change, Connection, Found, KeyPage, Lookup, Pace, Presence, Schema, Staged, Target,
    Ticket, Undo, Undone, Verdict, WriteFacts,
};
use bydawn_core::{Cell, Collation, Column, Context, Error, KeyRule, Problem, Result, Rows};

use crate::feed::EMPTY;
use crate::site::Setup;

/// A write, an item's key, and the locale if the write has a row for each.
pub type RowKey = (usize, u8, String);
pub type Table = BTreeMap<RowKey, Stored>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Stored {
    pub value: u8,
    pub note: u8,
    pub active: Option<bool>,
}

impl Stored {
    /// What a new row has in a column that it is given no value for.
    pub const UNSET: u8 = 200;

    pub fn active(value: u8) -> Self {
        Self { value, note: Self::UNSET, active: Some(true) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The call fails for good, after so many changes (in a transaction: all, unless it is 0) have landed.
    Crash(usize),
    /// Likewise, but the process dies in the call: nothing that the run does after it reaches the ledger.
    Kill(usize),
    /// The batch lands, and the call fails in a way that passes.
    LostReply,
    /// The batch lands, and the call ends with no verdicts.
    Silence,
    Signal,
    /// The run has so many microseconds, and may stop anywhere or not at all.
    TimeLimit(u64),
    /// The source fails in place of the page.
    SourceDown,
}

/// A change that the target was asked to make.
#[derive(Clone, Debug)]
pub struct Sent {
    pub row: RowKey,
    pub landed: bool,
    pub answered: bool,
}

#[derive(Default)]
pub struct Contents {
    pub rows: Table,
    pub refusing: BTreeSet<RowKey>,
    /// With the number of calls that pass before it.
    pub fault: Option<(usize, Fault)>,
    pub log: Vec<Sent>,
    pub signal: Arc<AtomicBool>,
    /// By item, the verdicts that its next changes get in place of landing.
    pub stalls: BTreeMap<u8, Vec<Verdict>>,
    /// Whether each batch is a job that can be collected later by its id.
    pub gives_job_ids: bool,
    /// Whether each call breaks off after one more verdict.
    pub is_shaky: bool,
    /// The next calls fail with these, and do nothing.
    pub errors: Vec<Error>,
    /// Whether it spells each value with three digits.
    pub pads: bool,
    /// Whether it refuses the next look-up of delivered values.
    pub refuses_sample: bool,
    pub batches: usize,
    /// The number of keys in each.
    pub look_ups: Vec<usize>,
    /// Is called at the moment of a [`Fault::Kill`].
    pub on_kill: Option<Box<dyn FnOnce() + Send>>,
}

#[derive(Clone)]
pub struct Store {
    pub setup: Setup,
    pub contents: Arc<Mutex<Contents>>,
}

fn row_key(write: usize, mut key: bydawn_core::Row<'_>) -> RowKey {
    let mut cell = || key.next().and_then(Cell::value).unwrap_or_default();
    (write, key_number(cell()), cell().to_owned())
}

pub fn key_number(key: &str) -> u8 {
    key.trim_end_matches(['x', 'X']).parse().unwrap()
}

impl Contents {
    fn due_fault(&mut self) -> Option<Fault> {
        let (calls, fault) = self.fault.take()?;
        self.fault = calls.checked_sub(1).map(|calls| (calls, fault));
        (calls == 0).then_some(fault)
    }
}

impl Store {
    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap()
    }

    fn needs_presence(&self) -> bool {
        self.setup.readable && !self.setup.transactional
    }

    fn spell(&self, value: u8) -> String {
        if self.contents().pads { format!("{value:03}") } else { value.to_string() }
    }

    /// Returns whether it made the row. Only a database knows that by itself, and then sets the flag.
    fn apply(&self, rows: &mut Table, change: &Change<'_>) -> bool {
        let key = row_key(change.write, change.key.clone());
        if change.action == Action::Deactivate {
            rows.entry(key).and_modify(|row| row.active = Some(false));
            return false;
        }
        let old = rows.get(&key).copied();
        let column = |place, old: Option<u8>| {
            let new = match change.values.clone().nth(place) {
                Some(Cell::Value(value)) => Some(value.parse().unwrap()),
                Some(Cell::Null) => Some(EMPTY),
                _ => None,
            };
            new.or(old).unwrap_or(Stored::UNSET)
        };
        let (value, note) = (column(0, old.map(|it| it.value)), column(1, old.map(|it| it.note)));
        let activates = change.action == Action::WriteAndActivate
            || (old.is_none() && self.setup.sweeps && self.setup.transactional);
        rows.insert(
            key,
            Stored { value, note, active: if activates { Some(true) } else { old.and_then(|old| old.active) } },
        );
        old.is_none()
    }
}

impl Target for Store {
    fn identity(&self) -> String {
        "memory".into()
    }

    fn abilities(&self) -> Abilities {
        let Setup { transactional, readable, .. } = self.setup;
        Abilities { transactional, readable, undoable: transactional }
    }

    fn connect(&self, _: &Context) -> Result<Box<dyn Connection>> {
        Ok(Box::new(self.clone()))
    }

    fn inspect(&self, _: &Context) -> Result<Schema> {
        let Setup { transactional, batch_rows, concurrency, .. } = self.setup;
        let pace = Pace { batch_rows, batch_bytes: 1 << 20, concurrency, calls_per_batch: 0, any_order: transactional };
        let facts = |write| WriteFacts {
            vacant: self.setup.readable && self.contents().rows.keys().all(|row| row.0 != write),
            needs_presence: self.needs_presence(),
            key_rule: KeyRule::new(self.setup.caseless.then_some(Collation::ASCII_CASELESS)),
            ..WriteFacts::default()
        };
        Ok(Schema { writes: (0..self.setup.writes).map(facts).collect(), pace })
    }
}

impl Connection for Store {
    fn stage<'a>(&'a mut self, cx: &Context, batch: &'a Batch) -> Result<Box<dyn Staged + 'a>> {
        Ok(Box::new(StagedBatch(self, batch, self.submit(cx, batch)?)))
    }

    fn recover(&mut self, cx: &Context, batch: &Batch, reference: &str, verdicts: &mut [Verdict]) -> Result<()> {
        self.collect(cx, batch, &Ticket { reference: Some(reference.into()), ..Ticket::default() }, verdicts)
    }

    fn lookup(&mut self) -> Option<&mut dyn Lookup> {
        Some(self)
    }

    fn undoer(&mut self) -> Option<&mut dyn Undo> {
        Some(self)
    }
}

struct StagedBatch<'a>(&'a Store, &'a Batch, Ticket);

impl Staged for StagedBatch<'_> {
    fn changes(&self) -> usize {
        self.1.len()
    }

    fn ticket(&self) -> &Ticket {
        &self.2
    }

    fn commit(&mut self, cx: &Context, verdicts: &mut [Verdict]) -> Result<()> {
        self.0.collect(cx, self.1, &self.2, verdicts)
    }
}

impl Store {
    fn submit(&self, _: &Context, batch: &Batch) -> Result<Ticket> {
        let (mut ticket, mut keys) = (Ticket::default(), BTreeSet::new());
        for change in batch.iter() {
            let key = row_key(change.write, change.key);
            let before = serde_json::to_string(&self.contents().rows.get(&key)).unwrap();
            ticket.before.push_cells([Cell::Value(&before)]);
            assert!(keys.insert(key), "a key came twice in one batch");
            assert!(!self.needs_presence() || change.presence != Presence::Unknown, "the row was not looked up");
            assert!(self.setup.transactional || change.write == batch.get(0).write, "a batch mixes writes");
        }
        let mut contents = self.contents();
        contents.batches += 1;
        Ok(Ticket { reference: contents.gives_job_ids.then(|| contents.batches.to_string()), ..ticket })
    }

    fn collect(&self, _: &Context, batch: &Batch, ticket: &Ticket, verdicts: &mut [Verdict]) -> Result<()> {
        let (contents, whole) = (&mut *self.contents(), self.setup.transactional);
        assert_eq!(ticket.reference.is_some(), contents.gives_job_ids);
        contents.errors.pop().map_or(Ok(()), Err)?;
        let fault = contents.due_fault();
        let answered = matches!(fault, None | Some(Fault::Signal));
        for (index, change) in batch.iter().enumerate() {
            if contents.is_shaky && verdicts[index] != Verdict::Open {
                continue;
            }
            let item = row_key(change.write, change.key.clone()).1;
            if let Some(verdict) = contents.stalls.get_mut(&item).and_then(Vec::pop) {
                verdicts[index] = verdict;
                continue;
            }
            let mut bound = batch.iter().enumerate().filter(|it| it.0 == index || (whole && it.1.item == change.item));
            let refused = bound.any(|(_, it)| contents.refusing.contains(&row_key(it.write, it.key)));
            let cut_off = matches!(fault, Some(Fault::Crash(after) | Fault::Kill(after)) if after == 0 || (!whole && index >= after));
            let landed = !refused && !cut_off;
            let created = landed && self.apply(&mut contents.rows, &change);
            verdicts[index] = match (answered, landed) {
                (false, _) => Verdict::Open,
                (_, false) => Verdict::Refused(Problem::new("refused", "not this one")),
                (_, true) => Verdict::Landed { created: whole.then_some(created) },
            };
            if fault != Some(Fault::LostReply) {
                contents.log.push(Sent { row: row_key(change.write, change.key), landed, answered });
            }
            if contents.is_shaky {
                return Err(Error::passing("the call broke off"));
            }
        }
        contents.signal.fetch_or(fault == Some(Fault::Signal), SeqCst);
        if let Some(on_kill) = contents.on_kill.take_if(|_| matches!(fault, Some(Fault::Kill(_)))) {
            on_kill();
        }
        match fault {
            Some(Fault::Crash(_) | Fault::Kill(_)) => Err(Error::lasting("the target is down")),
            Some(Fault::LostReply) => Err(Error::passing("the reply was lost")),
            _ => Ok(()),
        }
    }
}

impl Lookup for Store {
    fn read(&mut self, _: &Context, write: usize, keys: &Rows, columns: &[Column]) -> Result<Vec<Found>> {
        assert!(self.setup.readable);
        if columns.iter().any(|column| column.name != "active") && std::mem::take(&mut self.contents().refuses_sample) {
            return Err(Error::lasting("no samples"));
        }
        self.contents().look_ups.push(keys.len());
        let found = |row: Stored| {
            let text = |column: &Column| match &*column.name {
                "active" => row.active.map(|active| active.to_string()),
                "note" => (row.note != EMPTY).then(|| self.spell(row.note)),
                _ => (row.value != EMPTY).then(|| self.spell(row.value)),
            };
            let texts: Vec<_> = columns.iter().map(text).collect();
            let values = texts.iter().map(|text| text.as_deref().map_or(Cell::Null, Cell::Value)).collect();
            Found::Row { handle: String::new(), values }
        };
        let stored = |key| self.contents().rows.get(&row_key(write, key)).copied();
        Ok(keys.iter().map(|key| stored(key).map_or(Found::Nothing, found)).collect())
    }

    fn respell(&mut self, _: &Context, _: usize, _: &Column, values: Vec<String>) -> Result<Vec<String>> {
        Ok(values.iter().map(|value| self.spell(value.parse().unwrap())).collect())
    }

    fn active_keys(&mut self, _: &Context, write: usize, after: Option<&str>) -> Result<KeyPage> {
        const ROWS_A_PAGE: usize = 5;
        let (rows, start) = (&self.contents().rows, after.map_or(0, |after| after.parse().unwrap()));
        let next = Some(start + ROWS_A_PAGE).filter(|&next| next < rows.len()).map(|next| next.to_string());
        let mut page = KeyPage { next, ..KeyPage::default() };
        for ((of, key, locale), row) in rows.iter().skip(start).take(ROWS_A_PAGE) {
            if *of == write && row.active == Some(true) {
                let key = format!("{key}{}", if self.setup.caseless { "X" } else { "" });
                page.keys.push_cells([&key, locale].into_iter().filter(|it| !it.is_empty()).map(|it| Cell::Value(it)));
            }
        }
        Ok(page)
    }
}

impl Undo for Store {
    fn undo(&mut self, _: &Context, batch: &Batch, before: &Rows, _: bool) -> Result<Vec<Undone>> {
        let mut contents = self.contents();
        for (change, mut before) in batch.iter().zip(before.iter()) {
            let key = row_key(change.write, change.key);
            match serde_json::from_str(before.next().and_then(Cell::value).unwrap()).unwrap() {
                Some(row) => contents.rows.insert(key, row),
                None => contents.rows.remove(&key),
            };
        }
        match contents.due_fault() {
            Some(_) => Err(Error::lasting("the target is down")),
            None => Ok(vec![Undone::Restored; batch.len()]),
        }
    }
}
