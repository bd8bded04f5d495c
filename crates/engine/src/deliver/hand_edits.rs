//! For `keep_edits`: tells a value that someone else has put into a column from one that this job delivered.

use std::collections::HashMap;

use bydawn_core::target::{Change, Found};
use bydawn_core::{Cell, Column, Context, Result, Row};
use bydawn_ledger::scratch::{BlobMap, Scratch};
use bydawn_ledger::{Id, Index, ItemState, Log, Outcome, ValueReader, WantedValues};

use super::connected::Connected;

pub(super) struct HandEdits {
    target: Connected,
    log: Log,
    scratch: Scratch,
    /// Opened when it is first needed, and again after each [`close`](Self::close).
    ledger: Option<(Index, ValueReader)>,
    /// By row and column, the values that were sent with no answer, once a row in doubt has been met.
    in_doubt: Option<BlobMap>,
}

/// A column that holds a value, and not the one that its change has.
struct Suspect<'a> {
    /// That of its change, among those that were given.
    number: usize,
    place: usize,
    key: Row<'a>,
    now: &'a str,
    /// What the job last delivered there, and what it may have delivered since.
    delivered: Vec<String>,
    has_last: bool,
}

fn value_in<'a>(columns: &[Column], values: Row<'a>, column: &Column) -> Cell<'a> {
    columns.iter().zip(values).find(|(it, _)| it.name == column.name).map_or(Cell::Keep, |it| it.1)
}

impl HandEdits {
    pub fn new(target: &Connected, log: &Log, scratch: &Scratch) -> Self {
        Self { target: target.clone(), log: log.clone(), scratch: scratch.clone(), ledger: None, in_doubt: None }
    }

    /// To be called before the stored index is brought up to date.
    pub fn close(&mut self) {
        self.ledger = None;
    }

    /// For each change, the places of its values that would overwrite an edit. Its row begins with what the target has
    /// in the columns of `keep_edits`.
    pub fn find<'a>(
        &mut self,
        cx: &Context,
        write: usize,
        rows: impl Iterator<Item = (Change<'a>, &'a Found)>,
    ) -> Result<Vec<Vec<usize>>> {
        let target = self.target.clone();
        let route = &target.writes.routes[write];
        let is_same = |place: usize, ours: &str, now: &str| {
            let column = &route.write.values[place];
            column.whole_kind().same(ours, now)
                || target.pool.is_stored_form(write, &column.name, Some(ours), Some(now))
        };
        let mut edited = Vec::new();
        let mut suspects = Vec::new();
        for (number, (change, found)) in rows.enumerate() {
            edited.push(Vec::new());
            let Found::Row { values, .. } = found else { continue };
            for (&place, now) in route.keep_edits.iter().zip(values.row()) {
                let new = change.values.clone().nth(place).unwrap_or(Cell::Keep);
                let differs =
                    |now: &&str| new != Cell::Keep && !new.value().is_some_and(|new| is_same(place, new, now));
                let Some(now) = now.value().filter(differs) else { continue };
                let key = change.key.clone();
                suspects.push(Suspect { number, place, key, now, delivered: Vec::new(), has_last: false });
            }
        }
        if suspects.is_empty() {
            return Ok(edited);
        }
        self.read_delivered(write, &mut suspects)?;
        suspects.retain(|it| !it.delivered.iter().any(|ours| is_same(it.place, ours, it.now)));
        for &place in &route.keep_edits {
            let own = || suspects.iter().filter(|it| it.place == place);
            let ours: Vec<_> = own().flat_map(|it| it.delivered.clone()).collect();
            let column = &route.write.values[place];
            let respelt = if ours.is_empty() { Vec::new() } else { target.pool.respell(cx, write, column, &ours)? };
            let respelt: HashMap<_, _> = ours.iter().zip(respelt).collect();
            let is_edit =
                |it: &&Suspect<'_>| it.delivered.iter().all(|ours| respelt.get(ours).is_none_or(|ours| ours != it.now));
            own().filter(is_edit).for_each(|it| edited[it.number].push(place));
        }
        Ok(edited)
    }

    fn read_delivered(&mut self, write: usize, suspects: &mut [Suspect<'_>]) -> Result<()> {
        let writes = self.target.writes.clone();
        let columns = &writes.routes[write].write.values;
        let open = || {
            Ok::<_, bydawn_core::Error>((
                Index::read(&self.log, &self.scratch)?,
                ValueReader::new(&self.log, &self.scratch),
            ))
        };
        let (mut index, mut reader) = self.ledger.take().map_or_else(open, Ok)?;
        let mut item = ItemState::default();
        let mut wanted = Vec::new();
        for (row, suspect) in suspects.iter_mut().enumerate() {
            index.get(&writes.keys.split(&suspect.key).0, &mut item)?;
            let id = writes.keys.row_id(write, &suspect.key);
            let Ok(place) = item.rows().binary_search_by_key(&(write, id), |row| (row.write, row.id)) else { continue };
            wanted.extend(item.values_before(place, u64::MAX).map(|at| WantedValues { at, write, row }));
            if item.rows()[place].state.is_in_doubt() {
                let id = column_id(writes.unique_row_id(write, &suspect.key), &columns[suspect.place]);
                let sent = self.sent_in_doubt()?.get(id)?.unwrap_or_default();
                suspect.delivered.extend(
                    Row::from_packed(&String::from_utf8_lossy(&sent)).filter_map(Cell::value).map(str::to_owned),
                );
            }
        }
        reader.read(&mut wanted, |row, old_columns, old| {
            let suspect = &mut suspects[row];
            let cell = value_in(old_columns, old, &columns[suspect.place]);
            if cell != Cell::Keep && !std::mem::replace(&mut suspect.has_last, true) {
                suspect.delivered.extend(cell.value().map(str::to_owned));
            }
            Ok(())
        })?;
        self.ledger = Some((index, reader));
        Ok(())
    }

    fn sent_in_doubt(&mut self) -> Result<&mut BlobMap> {
        let sent = self.in_doubt.take().map_or_else(|| self.gather_in_doubt(), Ok)?;
        Ok(self.in_doubt.insert(sent))
    }

    fn gather_in_doubt(&self) -> Result<BlobMap> {
        let writes = &self.target.writes;
        let mut sent = BlobMap::new(&self.scratch)?;
        self.log.replay_after(0, |logged| {
            if !logged.outcomes.contains(&Outcome::InDoubt) {
                return Ok(());
            }
            let batch = self.log.with_values(&logged)?.batch;
            for (change, _) in batch.iter().zip(&logged.outcomes).filter(|(_, outcome)| **outcome == Outcome::InDoubt) {
                let Some(write) = writes.keys.write_named(&logged.layout.names[change.write]) else { continue };
                let route = &writes.routes[write];
                for column in route.keep_edits.iter().map(|&place| &route.write.values[place]) {
                    let cell = value_in(&logged.layout.writes[change.write].values, change.values.clone(), column);
                    let id = column_id(writes.unique_row_id(write, &change.key), column);
                    let mut all = sent.get(id)?.unwrap_or_default();
                    all.extend_from_slice(bydawn_core::RowBuf::from_iter([cell]).row().packed().as_bytes());
                    sent.insert(id, &all)?;
                }
            }
            Ok(())
        })?;
        Ok(sent)
    }
}

fn column_id(row: Id, column: &Column) -> Id {
    row.within(Id::of(&column.name).0)
}
