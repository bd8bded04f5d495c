//! A night without its writes: the real pipeline, run against a stand-in for the target and a throw-away state.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use bydawn_core::target::{
    Abilities, Action, Batch, Change, Connection, Found, KeyPage, Lookup, Pace, Schema, Staged, Target, Ticket,
    Verdict, Write,
};
use bydawn_core::{Cell, Column, Context, Result, Row, RowBuf, Rows};
use serde::Serialize;

use crate::id::KeyRule;
use crate::job::Job;
use crate::known::{Known, WriteId};
use crate::ledger::Ledger;
use crate::ledger::delivery::{Delivery, Layout};
use crate::ledger::run::Run;
use crate::options::{Options, Task};
use crate::state::State;
use crate::supervise::{Glimpse, run_between};
use crate::verify::{FieldChange, differences, recast};

/// What would happen to one row.
#[derive(Clone, Debug, Serialize)]
pub struct PlannedChange {
    pub to: String,
    pub key: String,
    pub action: PlannedAction,
    pub fields: Vec<FieldChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PlannedAction {
    Create,
    Update,
    Deactivate,
}

impl PlannedAction {
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Deactivate => "deactivate",
        }
    }
}

pub struct Plan {
    pub run: Run,
    /// Holds the run's findings and parts, until it is dropped.
    pub state: State,
    /// An estimate of the calls that the writes would take. Look-ups and logins come on top.
    pub write_calls: u64,
}

type Observer = Box<dyn FnMut(PlannedChange) -> Result<()> + Send>;

/// Reads the source, the ledger and the target, and writes to none of them. Refusals cannot be foreseen.
pub fn plan(
    job: &Job,
    state: &State,
    task: Task,
    options: &Options,
    each: Observer,
    watch: &mut dyn FnMut(Glimpse),
) -> Result<Plan> {
    let scratch = State::temporary()?;
    let delivered = (!job.target.abilities().readable).then(|| {
        let destination = state.ledger.destination(&job.target.identity())?;
        let known = Known::load(&state.ledger, &destination, KeyRule::default(), u64::MAX, &scratch.scratch())?;
        Ok::<_, bydawn_core::Error>(Mutex::new(Delivered { ledger: state.ledger.clone(), known, open: None }))
    });
    let stand_in = Arc::new(StandIn {
        target: job.target.clone(),
        pool: crate::pool::Pool::new(&job.target),
        pace: Default::default(),
        layout: job.layout(),
        delivered: delivered.transpose()?,
        each: Mutex::new(each),
        changes: AtomicU64::new(0),
        activated: Mutex::new(vec![Default::default(); job.routes.len()]),
    });
    let rehearsed = Job { target: Arc::new(Shared(stand_in.clone())), ..job.clone() };
    let run = run_between((state, &scratch), &rehearsed, task, options, false, watch)?;
    let changes = stand_in.changes.load(Relaxed);
    let (rows, calls) =
        stand_in.pace.get().map_or((1, 0), |it| (it.batch_rows.max(1) as u64, it.calls_per_batch as u64));
    // Where each row is a call, a batch that is not full costs less.
    let write_calls = if calls >= rows { (changes * calls).div_ceil(rows) } else { changes.div_ceil(rows) * calls };
    Ok(Plan { run, state: scratch, write_calls })
}

/// Answers look-ups from the real target, and takes writes by describing them.
struct StandIn {
    target: Arc<dyn Target>,
    pool: crate::pool::Pool,
    pace: std::sync::OnceLock<Pace>,
    layout: Layout,
    /// For a target that cannot be read.
    delivered: Option<Mutex<Delivered>>,
    each: Mutex<Observer>,
    changes: AtomicU64,
    /// For each write, how many more active rows it would have by now, and the key of one of them.
    activated: Mutex<Vec<(u64, RowBuf)>>,
}

struct Delivered {
    ledger: Ledger,
    known: Known,
    /// The delivery that was needed last, since neighbours in the feed are mostly neighbours in the log.
    open: Option<(u64, Arc<Layout>, Delivery)>,
}

impl Delivered {
    fn find(&mut self, layout: &Layout, write: usize, key: &Row<'_>) -> Result<Found> {
        let state = self.known.get(WriteId::of(&layout.names[write]), KeyRule::default().id(key))?;
        let Some((id, index)) = state.and_then(|state| self.known.locate(state.values_entry)) else {
            return Ok(Found::Nothing);
        };
        let (_, then, delivery) = match &mut self.open {
            Some(open) if open.0 == id => open,
            stale => {
                let logged = self.ledger.logged(id)?;
                stale.insert((id, logged.layout.clone(), self.ledger.with_values(&logged)?))
            }
        };
        let change = delivery.batch.get(index);
        Ok(Found::Row {
            handle: String::new(),
            values: recast(change.values, &then.writes[change.write], &layout.writes[write]),
        })
    }
}

impl StandIn {
    fn count_if_activated(&self, change: &Change<'_>, found: &Found) {
        let Write { values, active_flag: Some(flag), .. } = &self.layout.writes[change.write] else { return };
        let is_activated = match found {
            Found::Row { values: row, .. } => {
                let now = row.row().nth(values.len()).and_then(Cell::value);
                change.action == Action::WriteAndActivate
                    && !now.is_some_and(|now| flag.active.kind.same(now, &flag.active.value))
            }
            _ => change.action != Action::Deactivate,
        };
        if is_activated {
            let activated = &mut self.activated.lock().unwrap_or_else(PoisonError::into_inner)[change.write];
            *activated = (activated.0 + 1, change.key.to_buf());
        }
    }

    fn describe(&self, change: &Change<'_>, found: &Found) -> PlannedChange {
        let write = &self.layout.writes[change.write];
        let (mut action, old) = match found {
            Found::Row { values, .. } => (PlannedAction::Update, values.row()),
            _ => (PlannedAction::Create, Row::default()),
        };
        let mut fields = differences(&write.values, old, change.values.clone());
        if change.action == Action::Deactivate {
            action = PlannedAction::Deactivate;
        }
        let switch = write.active_flag.as_ref().and_then(|flag| match (action, change.action) {
            (PlannedAction::Deactivate, _) => Some((flag, &flag.active, &flag.inactive)),
            (PlannedAction::Update, Action::WriteAndActivate) => Some((flag, &flag.inactive, &flag.active)),
            _ => None,
        });
        fields.extend(switch.map(|(flag, old, new)| FieldChange {
            field: flag.column.clone(),
            old: Some(old.value.clone()),
            new: Some(new.value.clone()),
        }));
        PlannedChange { to: write.to.clone(), key: change.key.to_string(), action, fields }
    }
}

struct Shared(Arc<StandIn>);

impl Target for Shared {
    fn identity(&self) -> String {
        self.0.target.identity()
    }

    fn abilities(&self) -> Abilities {
        Abilities { transactional: true, ..self.0.target.abilities() }
    }

    /// Batches are only read, which is best done in bulk.
    fn inspect(&self, cx: &Context) -> Result<Schema> {
        let schema = self.0.target.inspect(cx)?;
        let pace = *self.0.pace.get_or_init(|| schema.pace);
        Ok(Schema { pace: Pace { batch_rows: 1000, batch_bytes: 2 << 20, concurrency: 1, ..pace }, ..schema })
    }

    fn connect(&self, _: &Context) -> Result<Box<dyn Connection>> {
        Ok(Box::new(Shared(self.0.clone())))
    }
}

impl Connection for Shared {
    fn stage<'a>(&'a mut self, _: &Context, batch: &'a Batch) -> Result<Box<dyn Staged + 'a>> {
        Ok(Box::new(Described(&self.0, batch, Ticket::default())))
    }

    fn lookup(&mut self) -> Option<&mut dyn Lookup> {
        Some(self)
    }
}

struct Described<'a>(&'a StandIn, &'a Batch, Ticket);

impl Staged for Described<'_> {
    fn changes(&self) -> usize {
        self.1.len()
    }

    fn ticket(&self) -> &Ticket {
        &self.2
    }

    fn commit(&mut self, cx: &Context, verdicts: &mut [Verdict]) -> Result<()> {
        self.0.collect(cx, self.1, verdicts)
    }
}

impl StandIn {
    fn collect(&self, cx: &Context, batch: &Batch, verdicts: &mut [Verdict]) -> Result<()> {
        let mut found = vec![Found::Nothing; batch.len()];
        for (write, shape) in self.layout.writes.iter().enumerate() {
            let changes =
                batch.iter().enumerate().filter(|(_, it)| it.write == write && it.action != Action::Deactivate);
            let mut keys = Rows::default();
            changes.clone().for_each(|(_, change)| keys.push(&change.key));
            let answers = match &self.delivered {
                Some(delivered) => {
                    let mut delivered = delivered.lock().unwrap_or_else(PoisonError::into_inner);
                    keys.iter().map(|key| delivered.find(&self.layout, write, &key)).collect::<Result<_>>()?
                }
                None if keys.is_empty() => continue,
                None => {
                    let flag = shape.active_flag.iter().map(|flag| Column::new(&flag.column, flag.active.kind));
                    self.pool.read(cx, write, &keys, &shape.values.iter().cloned().chain(flag).collect::<Vec<_>>())?
                }
            };
            changes.zip(answers).for_each(|((index, _), answer)| found[index] = answer);
        }
        let mut each = self.each.lock().unwrap_or_else(PoisonError::into_inner);
        for ((change, found), verdict) in batch.iter().zip(&found).zip(verdicts) {
            self.count_if_activated(&change, found);
            let planned = self.describe(&change, found);
            *verdict = Verdict::Landed { created: Some(planned.action == PlannedAction::Create) };
            each(planned)?;
        }
        self.changes.fetch_add(batch.len() as u64, Relaxed);
        Ok(())
    }
}

impl Lookup for Shared {
    fn read(&mut self, cx: &Context, write: usize, keys: &Rows, columns: &[Column]) -> Result<Vec<Found>> {
        self.0.pool.read(cx, write, keys, columns)
    }

    /// The rows that would have become active count towards the guard. They are listed, so any of their keys will do.
    fn active_keys(&mut self, cx: &Context, write: usize, after: Option<&str>) -> Result<KeyPage> {
        let (left, key) = &mut self.0.activated.lock().unwrap_or_else(PoisonError::into_inner)[write];
        if *left == 0 {
            return self.0.pool.look_up(cx, |it| it.active_keys(cx, write, after.filter(|after| !after.is_empty())));
        }
        let (mut keys, count) = (Rows::default(), 1000.min(*left));
        (0..count).for_each(|_| keys.push(&key.row()));
        *left -= count;
        Ok(KeyPage { keys, next: Some(String::new()) })
    }
}
