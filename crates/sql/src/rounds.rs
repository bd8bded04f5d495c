//! Writes a batch whose rows refer to others, in one transaction.
//!
//! A row may need the id of one that the same batch creates: its item's own, or its parent's in a tree. So each round
//! looks up the ids that are due and writes the rows that have all of theirs. If an item fails after some of its rows
//! were written, the transaction is begun again without it.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use bydawn_core::target::{Batch, Change, Reference, Resolved, Verdict};
use bydawn_core::{Cell, Problem, Result, Row, RowBuf};

use crate::before;
use crate::binding::{Binding, Referenced};
use crate::deliver::{Delivery, Written};
use crate::items::items;
use crate::references::{Resolver, replace_in, value_of};
use crate::refusal::naming_child;
use crate::session::Access;

/// Each round is a subtransaction, and PostgreSQL tracks only 64 of those cheaply. Deeper rows are left unresolved,
/// and the engine sends them again.
const MOST_ROUNDS: usize = 40;

/// Writes the first items of the batch, and also gives them with their ids.
pub fn write(delivery: &mut Delivery<'_>, filling: &mut [bool]) -> Result<(Written, Batch)> {
    let (bindings, batch) = (delivery.bindings, delivery.batch);
    let mut failures: Vec<Option<Verdict>> = items(batch, 0..batch.len()).map(|_| None).collect();
    loop {
        let mut attempt = Attempt::new(bindings, batch, failures);
        if attempt.run(delivery, filling)? {
            return Ok(attempt.outcome());
        }
        failures = attempt.items.into_iter().map(|item| item.failure).collect();
        delivery.session.run("ROLLBACK")?;
        delivery.session.begin(Access::Write)?;
    }
}

/// The references that search one table in one way, and so share what they find.
struct SharedSearch<'a> {
    referenced: &'a Referenced,
    found: HashMap<&'a str, Resolved>,
    /// By its [loose](Reference::loosely) spelling, the change that writes a value to the searched column. It is
    /// filled when a value is first not found.
    providers: Option<HashMap<String, usize>>,
}

struct Item {
    changes: Range<usize>,
    failure: Option<Verdict>,
    is_begun: bool,
    /// The change of another item that must be written first, and what is missing until then.
    awaited: Option<(usize, Problem)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Open,
    /// It was written without a reference to a row of its own item, and is written again after the item's other rows.
    Unfinished,
    Done,
}

/// A change's round, and its position in that round's batch.
type Place = (usize, usize);

/// One try at the batch, from the start of a transaction.
struct Attempt<'a> {
    bindings: &'a [Binding],
    batch: &'a Batch,
    searches: Vec<SharedSearch<'a>>,
    /// For each write, the search of each of its references.
    search_of: Vec<Vec<usize>>,
    items: Vec<Item>,
    progress: Vec<Progress>,
    /// For each change, where it was first and last written.
    places: Vec<Option<(Place, Place)>>,
    rounds: Vec<(Batch, Written)>,
}

/// What a change's references allow.
enum Readiness {
    Ready(Progress),
    /// It removes a row that cannot be there.
    Needless,
    Waits(usize, Problem),
    Fails(Problem),
}

impl<'a> Attempt<'a> {
    /// Takes as many of the batch's first items as `failures` has.
    fn new(bindings: &'a [Binding], batch: &'a Batch, failures: Vec<Option<Verdict>>) -> Self {
        let mut searches: Vec<SharedSearch<'a>> = Vec::new();
        let mut search_of = vec![Vec::new(); bindings.len()];
        for (write, binding) in bindings.iter().enumerate() {
            for referenced in &binding.references {
                let same = searches.iter().position(|search| search.referenced.searches_as(referenced));
                search_of[write].push(same.unwrap_or(searches.len()));
                searches.extend(same.is_none().then(|| SharedSearch {
                    referenced,
                    found: HashMap::new(),
                    providers: None,
                }));
            }
        }
        let item = |(changes, failure)| Item { changes, failure, is_begun: false, awaited: None };
        Self {
            bindings,
            batch,
            searches,
            search_of,
            items: items(batch, 0..batch.len()).zip(failures).map(item).collect(),
            progress: vec![Progress::Open; batch.len()],
            places: vec![None; batch.len()],
            rounds: Vec::new(),
        }
    }

    /// Says whether the transaction holds whole items only.
    fn run(&mut self, delivery: &mut Delivery<'_>, filling: &mut [bool]) -> Result<bool> {
        self.check_other_tables(delivery)?;
        while self.rounds.len() < MOST_ROUNDS {
            let due: Vec<_> = (0..self.items.len()).map(|item| self.due_changes(item)).collect();
            self.look_up(delivery, due.iter().flatten().copied(), |_| true)?;
            let (batch, origins) = self.next_round(&due);
            if batch.is_empty() {
                break;
            }
            // A SQLite trigger can roll the whole transaction back. Releasing this then fails.
            if self.rounds.len() == 1 {
                delivery.session.run("SAVEPOINT rounds")?;
            }
            let mut round = Delivery {
                session: delivery.session,
                fetcher: delivery.fetcher,
                bindings: self.bindings,
                batch: &batch,
            };
            let written = round.write(filling)?;
            if !self.take_round(batch, written, &origins) {
                return Ok(false);
            }
        }
        self.fail_the_rest();
        if self.items.iter().any(|item| item.is_begun && item.failure.is_some()) {
            return Ok(false);
        }
        if self.rounds.len() > 1 {
            delivery.session.run("RELEASE SAVEPOINT rounds")?;
        }
        Ok(true)
    }

    /// Fails at once the items that refer to a missing row of a table that the job does not write.
    fn check_other_tables(&mut self, delivery: &mut Delivery<'_>) -> Result<()> {
        let (bindings, batch) = (self.bindings, self.batch);
        let is_other = |it: &Referenced| bindings.iter().all(|binding| !it.searches(binding));
        let end = self.items.last().map_or(0, |item| item.changes.end);
        self.look_up(delivery, 0..end, is_other)?;
        for item in self.items.iter_mut().filter(|item| item.failure.is_none()) {
            let mut changes = item.changes.clone().map(|n| batch.get(n)).filter(|it| it.action.writes_values());
            let problem = changes.find_map(|change| {
                let references = bindings[change.write].references.iter().zip(&self.search_of[change.write]);
                references.filter(|(it, _)| is_other(it)).find_map(|(referenced, &search)| {
                    let value = value_of(referenced, &change)?;
                    let problem = referenced.reference.problem(value, self.searches[search].found.get(value)?)?;
                    Some(naming_child(&bindings[change.write], &change.key, problem))
                })
            });
            item.failure = problem.map(Verdict::Unresolved);
        }
        Ok(())
    }

    /// The item's changes that may go next: its removals, and its writes up to one that refers to an earlier one's table.
    fn due_changes(&self, item: usize) -> Vec<usize> {
        let item = &self.items[item];
        let is_awaiting = item.awaited.as_ref().is_some_and(|(n, _)| self.progress[*n] == Progress::Open);
        if item.failure.is_some() || is_awaiting {
            return Vec::new();
        }
        let with = |progress| item.changes.clone().filter(move |&n| self.progress[n] == progress);
        let mut due: Vec<_> = with(Progress::Open).filter(|&n| !self.batch.action(n).writes_values()).collect();
        let mut writes: Vec<usize> = Vec::new();
        for n in with(Progress::Open).filter(|&n| self.batch.action(n).writes_values()) {
            let write = self.batch.write(n);
            if writes.last() != Some(&write) {
                let follows = |it: &Referenced| writes.iter().any(|&earlier| it.searches(&self.bindings[earlier]));
                if self.bindings[write].references.iter().any(follows) {
                    break;
                }
                writes.push(write);
            }
            due.push(n);
        }
        if due.is_empty() {
            due.extend(with(Progress::Unfinished));
        }
        due.sort_unstable();
        due
    }

    /// Searches for the values of these changes that have not been found yet.
    fn look_up(
        &mut self,
        delivery: &mut Delivery<'_>,
        changes: impl Iterator<Item = usize>,
        is_wanted: impl Fn(&Referenced) -> bool,
    ) -> Result<()> {
        let is_wanted: Vec<bool> = self.searches.iter().map(|search| is_wanted(search.referenced)).collect();
        let mut wanted: Vec<Vec<&'a str>> = vec![Vec::new(); self.searches.len()];
        for change in changes.map(|n| self.batch.get(n)) {
            let references = self.bindings[change.write].references.iter().zip(&self.search_of[change.write]);
            for (referenced, &search) in references.filter(|(_, search)| is_wanted[**search]) {
                let is_new = |value: &&str| {
                    wanted[search].last() != Some(value)
                        && !matches!(self.searches[search].found.get(value), Some(Resolved::One(_)))
                };
                let value = value_of(referenced, &change).filter(is_new);
                wanted[search].extend(value);
            }
        }
        for (search, mut values) in self.searches.iter_mut().zip(wanted) {
            values.sort_unstable();
            values.dedup();
            let found = Resolver { session: delivery.session }.takes(search.referenced, &values)?;
            search.found.extend(values.into_iter().zip(found));
        }
        Ok(())
    }

    /// The change that is yet to write this value to the searched column.
    fn provider(&mut self, search: usize, value: &str) -> Option<usize> {
        let (bindings, batch) = (self.bindings, self.batch);
        let SharedSearch { referenced, providers, .. } = &mut self.searches[search];
        let providers = providers.get_or_insert_with(|| {
            let places: Vec<_> = bindings.iter().map(|binding| referenced.matched_place_in(binding)).collect();
            let provided = |(n, change): (usize, Change<'_>)| {
                let place = places[change.write].filter(|_| change.action.writes_values())?;
                Some((Reference::loosely(change.key.chain(change.values).nth(place)?.value()?), n))
            };
            batch.iter().enumerate().filter_map(provided).collect()
        });
        providers.get(&Reference::loosely(value)).copied().filter(|&n| self.progress[n] == Progress::Open)
    }

    fn readiness(&mut self, item: usize, n: usize) -> Readiness {
        let change = self.batch.get(n);
        let binding = &self.bindings[change.write];
        let mut progress = Progress::Done;
        for (number, referenced) in binding.references.iter().enumerate() {
            let search = self.search_of[change.write][number];
            let Some(value) = value_of(referenced, &change) else { continue };
            let found = self.searches[search].found.get(value).unwrap_or(&Resolved::Nothing);
            let Some(problem) = referenced.reference.problem(value, found) else { continue };
            let problem = naming_child(binding, &change.key, problem);
            if *found == Resolved::Several {
                return Readiness::Fails(problem);
            }
            if !change.action.writes_values() {
                return Readiness::Needless;
            }
            match self.provider(search, value) {
                Some(other) if !self.items[item].changes.contains(&other) => return Readiness::Waits(other, problem),
                Some(_) if referenced.place >= binding.key.len() => progress = Progress::Unfinished,
                _ => return Readiness::Fails(problem),
            }
        }
        Readiness::Ready(progress)
    }

    /// The due changes that are ready, with their ids; and for each its item, its position and what it then has come to.
    fn next_round(&mut self, due: &[Vec<usize>]) -> (Batch, Vec<(usize, usize, Progress)>) {
        let mut origins = Vec::new();
        for (item, due) in due.iter().enumerate().filter(|(_, due)| !due.is_empty()) {
            let first = origins.len();
            self.items[item].awaited = None;
            for &n in due {
                match self.readiness(item, n) {
                    Readiness::Ready(progress) => origins.push((item, n, progress)),
                    Readiness::Needless => self.progress[n] = Progress::Done,
                    Readiness::Waits(other, problem) => {
                        self.items[item].awaited = Some((other, problem));
                        break;
                    }
                    Readiness::Fails(problem) => {
                        self.items[item].failure = Some(Verdict::Unresolved(problem));
                        origins.truncate(first);
                        break;
                    }
                }
            }
        }
        for n in origins.chunk_by(|a, b| a.0 == b.0).flat_map(|it| self.overruled_removals(it)).collect::<Vec<_>>() {
            self.progress[n] = Progress::Done;
        }
        origins.retain(|&(_, n, _)| self.progress[n] != Progress::Done);
        let mut batch = Batch::default();
        let mut key = RowBuf::default();
        let mut values = RowBuf::default();
        for change in origins.iter().map(|&(_, n, _)| self.batch.get(n)) {
            self.put_ids(change.write, 0, change.key.clone(), &mut key);
            self.put_ids(change.write, self.bindings[change.write].key.len(), change.values.clone(), &mut values);
            batch.push(&Change { key: key.row(), values: values.row(), ..change });
        }
        (batch, origins)
    }

    /// Copies the cells that start at the place `first` among a write's key and values, with the ids that were found.
    fn put_ids(&self, write: usize, first: usize, cells: Row<'_>, out: &mut RowBuf) {
        replace_in(&self.bindings[write], first, cells, out, |number, value| {
            match self.searches[self.search_of[write][number]].found.get(value) {
                Some(Resolved::One(take)) => Cell::Value(take),
                _ => Cell::Keep,
            }
        });
    }

    /// Of one item's ready changes, the removals of rows that it also writes, since two values stand for one id.
    fn overruled_removals(&self, ready: &[(usize, usize, Progress)]) -> Vec<usize> {
        let with =
            |writes: bool| ready.iter().map(|it| it.1).filter(move |&n| self.batch.action(n).writes_values() == writes);
        if with(false).next().is_none() {
            return Vec::new();
        }
        let row = |n: usize| {
            let (change, mut key) = (self.batch.get(n), RowBuf::default());
            self.put_ids(change.write, 0, change.key, &mut key);
            (change.write, key.row().packed().to_owned())
        };
        let written: HashSet<_> = with(true).map(row).collect();
        with(false).filter(|&n| written.contains(&row(n))).collect()
    }

    /// Notes what a round has written, and says whether the attempt can go on.
    fn take_round(&mut self, batch: Batch, written: Written, origins: &[(usize, usize, Progress)]) -> bool {
        let round = self.rounds.len();
        let mut is_sound = true;
        for (position, (&(item, n, progress), verdict)) in origins.iter().zip(&written.verdicts).enumerate() {
            if matches!(verdict, Verdict::Landed { .. }) {
                let first = self.places[n].map_or((round, position), |(first, _)| first);
                self.places[n] = Some((first, (round, position)));
                self.progress[n] = progress;
                self.items[item].is_begun = true;
            } else {
                self.items[item].failure = Some(verdict.clone());
                // The refusal may also have rolled the earlier rounds back.
                is_sound &= round == 0;
            }
        }
        // The old values left no room for the other items, which the engine sends as another batch.
        if let Some(&(item, ..)) = origins.get(written.verdicts.len()) {
            is_sound &= self.items.drain(item..).all(|item| !item.is_begun);
        }
        self.rounds.push((batch, written));
        is_sound
    }

    /// Fails the items that still wait: for each other, for one that has failed, or past the last round.
    fn fail_the_rest(&mut self) {
        for item in self.items.iter_mut().filter(|item| item.failure.is_none()) {
            if self.progress[item.changes.clone()].iter().any(|progress| *progress != Progress::Done) {
                let too_deep = || Problem::new(Reference::UNRESOLVED, "it lies below too many rows that are new too");
                let problem = item.awaited.take().map_or_else(too_deep, |(_, problem)| problem);
                item.failure = Some(Verdict::Unresolved(problem));
            }
        }
    }

    fn outcome(self) -> (Written, Batch) {
        let mut written = Written::default();
        let mut resolved = Batch::default();
        for item in &self.items {
            for n in item.changes.clone() {
                let Some(((round, position), last)) = self.places[n] else {
                    written.verdicts.push(item.failure.clone().unwrap_or(Verdict::Landed { created: Some(false) }));
                    before::push_untouched(&mut written.before);
                    resolved.push(&self.batch.get(n));
                    continue;
                };
                let first = &self.rounds[round].1;
                written.verdicts.push(first.verdicts[position].clone());
                written.before.push(&first.before.get(position));
                resolved.push(&self.rounds[last.0].0.get(last.1));
            }
        }
        (written, resolved)
    }
}
