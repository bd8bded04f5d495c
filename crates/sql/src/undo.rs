//! Takes a batch back, from what its rows held before.

use std::collections::HashMap;
use std::ops::Range;

use bydawn_core::target::{Batch, Change, Undone};
use bydawn_core::{Cell, Error, Result, Row, RowBuf, Rows};

use crate::accepted::write_accepted;
use crate::before::Before;
use crate::binding::Binding;
use crate::created::{Coverage, CreatedRows};
use crate::current::{CurrentRows, Fetcher, value_cells};
use crate::field::Field;
use crate::items::{SharedRows, items, middle};
use crate::matches::Match;
use crate::schema::Storage;
use crate::script::{Script, Verb};
use crate::session::{Access, Fault, Session};
use crate::stored;

/// What it takes to undo one change.
enum Reversal<'a> {
    Nothing,
    /// With a stored cell, or `Keep`, for each of the binding's values.
    Restore(Row<'a>),
    Delete,
    /// With a stored cell, or `Keep`, for each field of the binding's whole row.
    Reinsert(RowBuf),
    /// With the reason.
    LeaveAlone(String),
}

/// Takes one batch back over one session.
pub struct Rollback<'a> {
    pub session: &'a mut dyn Session,
    pub fetcher: &'a mut Fetcher,
    pub bindings: &'a [Binding],
    pub batch: &'a Batch,
    pub before: &'a Rows,
}

impl<'a> Rollback<'a> {
    pub fn run(&mut self, rehearse: bool) -> Result<Vec<Undone>> {
        if self.before.len() != self.batch.len() {
            return Err(Error::lasting("the ledger does not have what these rows held before the run"));
        }
        let mut outcomes = vec![Undone::Restored; self.batch.len()];
        self.transaction(0..self.batch.len(), rehearse, &mut outcomes)?;
        Ok(outcomes)
    }

    /// SQLite checks deferred foreign keys only in the commit. If one breaks, each half is taken back on its own.
    fn transaction(&mut self, changes: Range<usize>, rehearse: bool, outcomes: &mut [Undone]) -> Result<()> {
        outcomes[changes.clone()].fill(Undone::Restored);
        self.session.begin(Access::Write)?;
        let reversals = self.reversals(changes.clone())?;
        self.apply(changes.clone(), &reversals, outcomes)?;
        if Fault::refusal(self.session.run(if rehearse { "ROLLBACK" } else { "COMMIT" }))?.is_none() {
            return Ok(());
        }
        self.session.run("ROLLBACK")?;
        let Some(middle) = middle(self.batch, changes.clone()) else {
            outcomes[changes]
                .fill(Undone::LeftAlone("the database would not have it: a foreign key would break".into()));
            return Ok(());
        };
        self.transaction(middle..changes.end, rehearse, outcomes)?;
        self.transaction(changes.start..middle, rehearse, outcomes)
    }

    /// Locks the rows and compares them, a few megabytes at a time, with what the changes wrote.
    fn reversals(&mut self, mut changes: Range<usize>) -> Result<Vec<Reversal<'a>>> {
        let mut reversals = Vec::with_capacity(changes.len());
        let hashes = self.hashes(changes.clone())?;
        while !changes.is_empty() {
            let current =
                CurrentRows::fetch(self.session, self.fetcher, self.bindings, self.batch, changes.clone(), &[])?;
            for n in current.changes() {
                let change = self.batch.get(n);
                let before = Before::parse(self.before.get(n));
                let binding = &self.bindings[change.write];
                let hash_now = hashes.get(&n).map(String::as_str);
                reversals.push(reversal(self.session, binding, &change, before, current.get(n), hash_now)?);
            }
            changes.start = current.changes().end;
        }
        Ok(reversals)
    }

    /// The hashes that the rows which `changes` made have now, each covering what its stored hash covers.
    fn hashes(&mut self, changes: Range<usize>) -> Result<HashMap<usize, String>> {
        let before = self.before;
        let mut created =
            CreatedRows { session: self.session, fetcher: self.fetcher, bindings: self.bindings, batch: self.batch };
        let mut hashes = HashMap::new();
        for coverage in [Coverage::Unwritten, Coverage::Whole] {
            let has_hash = |&n: &usize| match Before::parse(before.get(n)) {
                Before::Absent(Some(hash)) => Coverage::of(hash) == coverage,
                _ => false,
            };
            hashes.extend(created.hash_now(changes.clone().filter(has_hash), coverage)?);
        }
        Ok(hashes)
    }

    /// Writes the reversals, which are those of `changes`, in the opposite order of the delivery.
    fn apply(&mut self, changes: Range<usize>, reversals: &[Reversal<'a>], outcomes: &mut [Undone]) -> Result<()> {
        let shared = SharedRows::new(self.bindings);
        let mut script = Script::new(self.bindings, true);
        // A change that only added to a row that its item had just made shares the fate of the change that made it.
        let mut followers = Vec::new();
        for item in items(self.batch, changes.clone()).collect::<Vec<_>>().into_iter().rev() {
            // An item with children goes back whole or not at all, and the rows of any other one by one.
            let is_whole = item.clone().any(|n| self.bindings[self.batch.write(n)].each.is_some());
            let group = |n: usize| if is_whole { item.start } else { n };
            if is_whole {
                let why = |n: usize| match &reversals[n - changes.start] {
                    Reversal::LeaveAlone(why) => Some((n, why)),
                    _ => None,
                };
                if let Some((edited, why)) = item.clone().find_map(why) {
                    let table = &self.bindings[self.batch.write(edited)].table.sql;
                    outcomes[item].fill(Undone::LeftAlone(format!("its item's row in {table} stays: {why}")));
                    outcomes[edited] = Undone::LeftAlone(why.clone());
                    continue;
                }
                followers.extend(item.clone().map(|n| (n, item.start)));
            }
            for n in item.clone().rev() {
                let change = self.batch.get(n);
                let found_no_row = matches!(Before::parse(self.before.get(n)), Before::Absent(_));
                let creator = if found_no_row { shared.creator(self.batch, item.start..n, &change) } else { None };
                followers.extend(creator.map(|creator| (n, creator)));
                match &reversals[n - changes.start] {
                    Reversal::LeaveAlone(why) => outcomes[creator.unwrap_or(n)] = Undone::LeftAlone(why.clone()),
                    Reversal::Restore(held) => {
                        script.push(group(n), change.write, Verb::Update, change.key, held.clone(), Cell::Keep);
                    }
                    Reversal::Delete if creator.is_none() && outcomes[n] == Undone::Restored => {
                        script.delete(group(n), change.write, change.key);
                    }
                    Reversal::Delete | Reversal::Reinsert(_) | Reversal::Nothing => {}
                }
            }
            for n in item.clone() {
                if let Reversal::Reinsert(row) = &reversals[n - changes.start] {
                    script.reinsert(group(n), self.batch.get(n).write, row.row());
                }
            }
        }
        for (n, problem) in write_accepted(self.session, &script)? {
            outcomes[n] = Undone::LeftAlone(format!("the database would not have it: {}", problem.message));
        }
        for (n, creator) in followers {
            outcomes[n] = outcomes[creator].clone();
        }
        Ok(())
    }
}

fn reversal<'a>(
    session: &mut dyn Session,
    binding: &Binding,
    change: &Change<'_>,
    before: Before<'a>,
    now: Match<Row<'_>>,
    hash_now: Option<&str>,
) -> Result<Reversal<'a>> {
    let hash_then = if let Before::Absent(hash) = before { hash } else { None };
    let (now, reversal) = match (before, now) {
        (Before::Untouched, _) | (Before::Absent(_), Match::Absent) => return Ok(Reversal::Nothing),
        (_, Match::Several) => return Ok(Reversal::LeaveAlone("several rows have this key now".into())),
        (Before::Deleted { names, cells }, now) => return Ok(reinsertion(binding, names, cells, now)),
        (Before::Held(_), Match::Absent) => return Ok(Reversal::LeaveAlone("it has been deleted since".into())),
        (Before::Absent(_), Match::One(now)) => (now, Reversal::Delete),
        (Before::Held(held), Match::One(now)) => (now, Reversal::Restore(held)),
    };
    if hash_then.is_some_and(|then| Coverage::of(then) == Coverage::Whole) && hash_then == hash_now {
        return Ok(reversal);
    }
    let now = value_cells(binding, change.action, now);
    if matches!(&reversal, Reversal::Restore(held) if is_as_before(held.clone(), now.clone())) {
        return Ok(Reversal::Nothing);
    }
    let flag = binding.flag_cell(change.action, matches!(reversal, Reversal::Delete));
    let stamps = binding.own_values()..binding.values_without_flag();
    for (n, ((field, sent), now)) in binding.values.iter().zip(binding.sent(change, flag)).zip(now).enumerate() {
        if !stamps.contains(&n) && !still_holds(session, field, sent, now)? {
            return Ok(Reversal::LeaveAlone(format!("`{}` has been edited since", field.name)));
        }
    }
    if hash_then.is_some() && hash_then != hash_now {
        return Ok(Reversal::LeaveAlone("it has been edited since, in a column that the run did not write".into()));
    }
    Ok(reversal)
}

/// Undoes a delete. A column that the table has gained since gets its default.
fn reinsertion(binding: &Binding, names: Row<'_>, cells: Row<'_>, now: Match<Row<'_>>) -> Reversal<'static> {
    let mut row = vec![Cell::Keep; binding.whole_row.len()];
    for (name, cell) in names.filter_map(Cell::value).zip(cells) {
        match binding.whole_row.iter().position(|field| field.column.name == name) {
            Some(position) => row[position] = cell,
            None => return Reversal::LeaveAlone(format!("the table no longer has its column `{name}`")),
        }
    }
    let row: RowBuf = row.into_iter().collect();
    match now {
        Match::Absent => Reversal::Reinsert(row),
        Match::One(now) if is_as_before(row.row(), now.clone()) => Reversal::Nothing,
        _ => Reversal::LeaveAlone("another row has this key now".into()),
    }
}

fn is_as_before<'a>(held: Row<'_>, now: impl Iterator<Item = Cell<'a>>) -> bool {
    held.zip(now).all(|(held, now)| held == Cell::Keep || held == now)
}

fn still_holds(session: &mut dyn Session, field: &Field, sent: Cell<'_>, now: Cell<'_>) -> Result<bool> {
    let (Cell::Value(sent), Cell::Value(now)) = (sent, now) else { return Ok(sent == Cell::Keep || sent == now) };
    if field.kind.same(&stored::canonical(field.kind, now), sent) {
        return Ok(true);
    }
    // The database gives JSON, a UUID or text in a numeric column back in its own spelling.
    let is_verbatim = matches!(field.column.storage, Storage::AnyText | Storage::Untyped | Storage::Text { .. });
    Ok(!is_verbatim && session.respell(field, vec![field.spell(sent).into()])? == [stored::split(now).1])
}
