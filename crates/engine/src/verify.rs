//! Compares the target with what was delivered to it, and mends the difference.

use bydawn_core::target::{Action, Change, Found, Presence, Write};
use bydawn_core::{Cell, Column, Context, Error, Result, Row, RowBuf, Rows};
use serde::Serialize;

use crate::id::KeyRule;
use crate::job::Job;
use crate::known::{Entry, KeyState, Known};
use crate::ledger::delivery::Mark;
use crate::ledger::{Ledger, Logged};
use crate::pipeline::Pipeline;
use crate::pipeline::chunk::{Chunk, Sizes};
use crate::state::State;

const READ_AT_ONCE: usize = 1000;

/// One row that is not as it was delivered.
#[derive(Clone, Debug, Serialize)]
pub struct Drift {
    pub to: String,
    pub key: String,
    pub missing: bool,
    pub fields: Vec<FieldChange>,
}

/// One column's value in the target, and the value that we have for it. `None` is null.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FieldChange {
    pub field: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

/// The columns in which `new` would alter `old`.
pub(crate) fn differences(columns: &[Column], old: Row<'_>, new: Row<'_>) -> Vec<FieldChange> {
    let cells = columns.iter().zip(old.chain(std::iter::repeat(Cell::Null))).zip(new);
    let differing = cells.filter(|((column, old), new)| match (old.value(), new) {
        (_, Cell::Keep) => false,
        (Some(old), Cell::Value(new)) => !column.kind.same(old, new),
        (old, new) => old != new.value(),
    });
    let owned = |cell: Cell<'_>| cell.value().map(str::to_owned);
    differing
        .map(|((column, old), new)| FieldChange { field: column.name.clone(), old: owned(old), new: owned(new) })
        .collect()
}

/// Values that were delivered under an earlier form of a write, in the columns that it has now.
pub(crate) fn recast(values: Row<'_>, then: &Write, now: &Write) -> RowBuf {
    if then.values == now.values {
        return values.to_buf();
    }
    let cells: Vec<_> = then.values.iter().zip(values).collect();
    now.values.iter().map(|column| cells.iter().find(|it| it.0 == column).map_or(Cell::Keep, |it| it.1)).collect()
}

/// Drops the differences that are only the target's own spelling of a delivered value, as of JSON or a UUID.
fn drop_respellings(
    rows: &mut [Vec<FieldChange>],
    column: &Column,
    respell: impl FnOnce(&[String]) -> Result<Vec<String>>,
) -> Result<()> {
    let doubted = |it: &FieldChange| it.field == column.name && it.old.is_some() && it.new.is_some();
    let sent: Vec<_> = rows.iter().flatten().filter(|it| doubted(it)).filter_map(|it| it.new.clone()).collect();
    if !sent.is_empty() {
        let mut respelt = respell(&sent)?.into_iter();
        rows.iter_mut().for_each(|fields| fields.retain(|it| !doubted(it) || respelt.next() != it.old));
    }
    Ok(())
}

/// A delivered row, with what the target has for it.
struct Compared<'a> {
    write: usize,
    key: Row<'a>,
    values: Row<'a>,
    state: KeyState,
    found: Found,
    /// We deactivated it, and it is active.
    switched_on: bool,
    drift: Drift,
}

/// Calls `each` for every row that has drifted, and returns how many rows were compared.
fn compare(
    job: &Job,
    (ledger, known): (&Ledger, &Known),
    mut read: impl FnMut(usize, &Rows, &[Column]) -> Result<Vec<Found>>,
    respell: impl Fn(usize, &Column, &[String]) -> Result<Vec<String>>,
    mut each: impl FnMut(Compared<'_>) -> Result<()>,
) -> Result<u64> {
    if !job.target.abilities().readable {
        return Err(Error::usage("this kind of target cannot be read back"));
    }
    let layout = job.layout();
    let mut waiting = vec![(Rows::default(), Rows::default(), Vec::<KeyState>::new()); job.routes.len()];
    let mut compared = 0;
    let mut flush = |write: usize, (keys, values, states): (Rows, Rows, Vec<KeyState>)| -> Result<()> {
        let Write { to, values: columns, active_flag, .. } = &layout.writes[write];
        let flag = active_flag.iter().map(|flag| Column::new(&flag.column, flag.active.kind));
        let found = read(write, &keys, &columns.iter().cloned().chain(flag).collect::<Vec<_>>())?;
        compared += keys.len() as u64;
        let differing = found.iter().zip(values.iter()).map(|(found, values)| match found {
            Found::Row { values: theirs, .. } => differences(columns, theirs.row(), values),
            _ => Vec::new(),
        });
        let mut differing: Vec<_> = differing.collect();
        for column in columns {
            drop_respellings(&mut differing, column, |sent| respell(write, column, sent))?;
        }
        let rows = keys.iter().zip(values.iter()).zip(states).zip(found).zip(differing);
        for ((((key, values), state), found), mut fields) in rows {
            let mut switched_on = false;
            if let Found::Row { values: theirs, .. } = &found {
                let flag_now = theirs.row().nth(columns.len()).and_then(Cell::value);
                if let Some(flag) = active_flag.as_ref().filter(|_| state.off)
                    && flag_now.is_some_and(|now| flag.active.kind.same(now, &flag.active.value))
                {
                    let (old, new) = (Some(flag.active.value.clone()), Some(flag.inactive.value.clone()));
                    fields.push(FieldChange { field: flag.column.clone(), old, new });
                    switched_on = true;
                }
            }
            // An inactive row that someone has cleared away is not missed.
            let missing = found == Found::Nothing && !state.off;
            if missing || !fields.is_empty() {
                let drift = Drift { to: to.clone(), key: key.to_string(), missing, fields };
                each(Compared { write, key, values, state, found, switched_on, drift })?;
            }
        }
        Ok(())
    };
    let gather = |logged: &Logged, mut entries: Vec<Entry>| {
        // What is in doubt is sent again by the next run in any case.
        entries.retain(|it| it.number == it.state.values_entry && !it.state.in_doubt && !it.state.off_in_doubt);
        if entries.is_empty() {
            return Ok(());
        }
        let (delivery, positions) = (ledger.with_values(logged)?, logged.layout.positions_in(&layout));
        for entry in entries {
            let change = delivery.batch.get(entry.index);
            let Some(write) = positions[change.write] else { continue };
            let (keys, values, states) = &mut waiting[write];
            keys.push(&change.key);
            values.push(&recast(change.values, &logged.layout.writes[change.write], &layout.writes[write]).row());
            states.push(entry.state);
            if keys.len() >= READ_AT_ONCE {
                flush(write, std::mem::take(&mut waiting[write]))?;
            }
        }
        Ok(())
    };
    known.walk(|_, _| Ok(true), gather)?;
    waiting
        .into_iter()
        .enumerate()
        .filter(|(_, rows)| !rows.0.is_empty())
        .try_for_each(|(write, rows)| flush(write, rows))?;
    Ok(compared)
}

/// Reports each row that has drifted, and returns how many rows were compared. Writes nothing.
pub fn verify(job: &Job, state: &State, cx: &Context, mut each: impl FnMut(Drift) -> Result<()>) -> Result<u64> {
    let facts = job.target_retry.run(cx, || job.target.inspect(cx))?.writes;
    let pool = crate::pool::Pool::new(&job.target);
    let destination = state.ledger.destination(&job.target.identity())?;
    let known = Known::load(&state.ledger, &destination, KeyRule::of(&facts), u64::MAX, &state.scratch())?;
    let read = |write: usize, keys: &Rows, columns: &[Column]| {
        cx.stop.check()?;
        job.target_retry.run(cx, || pool.read(cx, write, keys, columns))
    };
    let respell = |write: usize, column: &Column, values: &[String]| {
        job.target_retry.run(cx, || pool.look_up(cx, |it| it.respell(cx, write, column, values.to_vec())))
    };
    compare(job, (&state.ledger, &known), read, respell, |compared| each(compared.drift))
}

/// Sends the delivered values of each row that has drifted again. Each such row counts as a record.
pub(crate) fn repair<'a>(pipeline: &'a Pipeline<'a>) -> Result<()> {
    let Pipeline { attempt, job, known, courier, .. } = pipeline;
    job.target_retry.run(&attempt.target_cx, || courier.pool.prepare(&attempt.target_cx))?;
    let sizes = Sizes::new(courier.pace);
    pipeline.deliver(&attempt.stages.deliver, |dispatch| {
        let (mut chunk, mut items) = (Chunk::default(), 0u32..);
        let mend = |it: Compared<'_>| {
            let Compared { write, key, values, state, .. } = it;
            let (presence, action) = match &it.found {
                Found::Row { handle, .. } => (Presence::Present(handle), Action::Write),
                _ if job.routes[write].write.active_flag.is_some() => (Presence::Absent, Action::WriteAndActivate),
                _ => (Presence::Absent, Action::Write),
            };
            let values_differ = it.drift.missing || it.drift.fields.len() > usize::from(it.switched_on);
            let steps = [
                values_differ.then_some((action, values)),
                it.switched_on.then(|| (Action::Deactivate, Row::default())),
            ];
            for (step, (action, values)) in steps.into_iter().flatten().enumerate() {
                // A batch holds a key once, so a row's second change goes in the next chunk.
                if chunk.is_full_before_item(sizes) || step > 0 {
                    dispatch.send(std::mem::take(&mut chunk))?;
                }
                chunk.tally.counts.read += u64::from(action != Action::Deactivate);
                let change =
                    Change { item: items.next().unwrap_or(0), write, action, presence, key: key.clone(), values };
                pipeline.push_row(&mut chunk, &change, Mark { hash: state.hash, effective: state.effective });
            }
            Ok(())
        };
        let read = |write, keys: &Rows, columns: &[Column]| courier.read(write, keys, columns);
        let respell = |write, column: &Column, values: &[String]| courier.respell(write, column, values);
        compare(job, (&attempt.past.ledger, known), read, respell, mend)?;
        dispatch.send(chunk)
    })
}
