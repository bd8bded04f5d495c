//! Turns a reference's values into the ids that a service has for them and back, in bulk.

use std::collections::{BTreeSet, HashMap};

use bydawn_core::target::{Fit, Found, Lookup, Mode, Reference, Resolved, Write, WriteFacts};
use bydawn_core::{Cell, Collation, Column, Context, Kind, Result, Rows};
use parking_lot::Mutex;

/// How many bytes of answers one search remembers. Then it forgets them all, and begins again.
const REMEMBERED_BYTES: usize = 512 << 10;

/// Finds one column of a table by another, through a write of the service's own that is only ever read.
pub struct Search {
    write: usize,
    wanted: Column,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    collation: Collation,
    /// A value that it objects to is in no row, and may not even be spelt in a query.
    fit: Option<Fit>,
    /// Only single matches, since the run may yet make a row that is missing.
    known: HashMap<String, String>,
    bytes: usize,
}

/// Whether a write is one of a [`Search`]: it sends nothing.
pub fn only_reads(write: &Write) -> bool {
    write.mode == Mode::Update && write.values.is_empty() && !write.removes()
}

impl Search {
    /// Adds its write to `writes`. `position` is that of the job's write which it serves.
    fn new(table: &str, by: Column, wanted: Column, position: usize, writes: &mut Vec<Write>) -> Self {
        let consulted = vec![wanted.clone()];
        writes.push(Write {
            to: table.into(),
            position,
            mode: Mode::Update,
            key: vec![by],
            consulted,
            ..Write::default()
        });
        Self { write: writes.len() - 1, wanted, state: Mutex::default() }
    }

    fn learn(&self, facts: &mut [WriteFacts]) {
        let facts = &mut facts[self.write];
        let fit = facts.fits.drain(..).next().map(|(_, fit)| fit);
        *self.state.lock() = State { collation: facts.key_rule.column(0), fit, ..State::default() };
    }

    /// How the service compares the values that are searched for.
    pub fn collation(&self) -> Collation {
        self.state.lock().collation
    }

    /// Answers for each value.
    pub fn find(
        &self,
        cx: &Context,
        lookup: &mut dyn Lookup,
        values: BTreeSet<String>,
    ) -> Result<HashMap<String, Resolved>> {
        let mut answers = HashMap::new();
        let mut open = Vec::new();
        let state = self.state.lock();
        for value in values {
            if let Some(known) = state.known.get(&value) {
                answers.insert(value, Resolved::One(known.clone()));
            } else if state.fit.as_ref().is_some_and(|fit| fit.objection(&value).is_some()) {
                answers.insert(value, Resolved::Nothing);
            } else {
                open.push(value);
            }
        }
        drop(state);
        while !open.is_empty() {
            let mut keys = Rows::default();
            open.iter().for_each(|value| keys.push_cells([Cell::Value(value)]));
            let found = lookup.read(cx, self.write, &keys, std::slice::from_ref(&self.wanted))?;
            for (value, found) in open.drain(..found.len()).zip(found) {
                let resolved = match &found {
                    Found::Nothing => Resolved::Nothing,
                    Found::Several => Resolved::Several,
                    Found::Row { values, .. } => match values.row().next().and_then(Cell::value) {
                        Some(answer) => self.remember(&value, answer),
                        None => Resolved::Nothing,
                    },
                };
                answers.insert(value, resolved);
            }
        }
        Ok(answers)
    }

    fn remember(&self, value: &str, answer: &str) -> Resolved {
        const ENTRY_BYTES: usize = 80;
        if self.state.lock().bytes > REMEMBERED_BYTES {
            self.forget();
        }
        let mut state = self.state.lock();
        state.bytes += value.len() + answer.len() + ENTRY_BYTES;
        state.known.insert(value.to_owned(), answer.to_owned());
        Resolved::One(answer.to_owned())
    }

    fn forget(&self) {
        let mut state = self.state.lock();
        state.known = HashMap::new();
        state.bytes = 0;
    }
}

/// One reference of a write.
pub struct Resolver {
    pub reference: Reference,
    /// From the job's value to what is written.
    pub forward: Search,
    pub backward: Search,
}

impl Resolver {
    /// `kind` is that of the job's values. Adds the writes that it reads through to `writes`.
    pub fn new(reference: &Reference, kind: Kind, position: usize, writes: &mut Vec<Write>) -> Self {
        let matched = Column::new(&reference.matched, kind);
        // Text is how any service's own value travels unchanged.
        let taken = Column::new(&reference.taken, Kind::Text);
        Self {
            reference: reference.clone(),
            forward: Search::new(&reference.table, matched.clone(), taken.clone(), position, writes),
            backward: Search::new(&reference.table, taken, matched, position, writes),
        }
    }

    /// Takes what an inspection said about its writes, and forgets all earlier answers.
    pub fn learn(&self, facts: &mut [WriteFacts]) {
        self.forward.learn(facts);
        self.backward.learn(facts);
    }

    pub fn forget(&self) {
        self.forward.forget();
        self.backward.forget();
    }
}
