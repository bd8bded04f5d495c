//! The statements that a batch comes down to, in terms that both databases share.

use std::collections::HashMap;
use std::iter::once;

use bydawn_core::{Cell, Problem, Result, Row};

use crate::binding::{Binding, Place};
use crate::name::join;
use crate::session::Session;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verb {
    Update,
    Insert,
    Delete,
}

/// What the steps that can share one statement have in common.
pub struct Shape<'a> {
    pub binding: &'a Binding,
    pub verb: Verb,
    /// The key, and then the columns that are set.
    pub places: Vec<&'a Place>,
    write: usize,
}

/// One row to insert, update or delete.
pub struct Step<'a> {
    /// Steps with one number land together or not at all.
    pub item: usize,
    pub shape: usize,
    pub key: Row<'a>,
    values: Row<'a>,
    flag: Cell<'a>,
}

impl<'a> Step<'a> {
    /// One value or null for each of the shape's places.
    #[inline]
    pub fn cells(&self) -> impl Iterator<Item = Option<&'a str>> + use<'a> {
        let all = self.key.clone().chain(self.values.clone()).chain(once(self.flag));
        all.filter(|cell| *cell != Cell::Keep).map(Cell::value)
    }
}

/// The steps of one item, in order.
pub type Item<'a> = &'a [Step<'a>];

pub struct Plan<'a> {
    pub shapes: Vec<Shape<'a>>,
    /// Whether this takes a batch back. Writes then go last first, and values are [stored](crate::stored) ones.
    pub undoing: bool,
    bindings: &'a [Binding],
    steps: Vec<Step<'a>>,
    known: HashMap<Signature, usize>,
    latest: Vec<Option<(Signature, usize)>>,
    kept: Vec<usize>,
}

/// A write, a verb, and the positions of the values that are left as they are.
type Signature = (usize, Verb, Vec<usize>);

impl<'a> Plan<'a> {
    pub fn new(bindings: &'a [Binding], undoing: bool) -> Self {
        let latest = vec![None; bindings.len()];
        Self {
            shapes: Vec::new(),
            undoing,
            bindings,
            steps: Vec::new(),
            known: HashMap::new(),
            latest,
            kept: Vec::new(),
        }
    }

    /// Adds a step, unless it has nothing to set. `values` may end early, or take in the flag.
    pub fn push(&mut self, item: usize, write: usize, verb: Verb, key: Row<'a>, values: Row<'a>, flag: Cell<'a>) {
        let width = self.bindings[write].values.len();
        let mut cells = values.clone();
        let cell = |n: usize| cells.next().unwrap_or(if n + 1 == width { flag } else { Cell::Keep });
        self.kept.clear();
        self.kept.extend((0..width).map(cell).enumerate().filter(|(_, cell)| *cell == Cell::Keep).map(|(n, _)| n));
        if verb != Verb::Update || self.kept.len() < width {
            let shape = self.shape(write, verb);
            self.steps.push(Step { item, shape, key, values, flag });
        }
    }

    fn shape(&mut self, write: usize, verb: Verb) -> usize {
        // Not `==`: that calls `memcmp`, which is slow on the dangling pointer of an empty vector.
        if let Some(((_, last_verb, last_kept), shape)) = &self.latest[write]
            && *last_verb == verb
            && last_kept.iter().eq(&self.kept)
        {
            return *shape;
        }
        let (signature, binding) = ((write, verb, self.kept.clone()), &self.bindings[write]);
        let shape = *self.known.entry(signature.clone()).or_insert_with(|| {
            let set = binding.values.iter().enumerate().filter(|(n, _)| self.kept.binary_search(n).is_err());
            let places = binding.key.iter().chain(set.map(|(_, place)| place)).collect();
            self.shapes.push(Shape { binding, verb, places, write });
            self.shapes.len() - 1
        });
        self.latest[write] = Some((signature, shape));
        shape
    }

    /// Takes every step at once, or none.
    pub fn attempt(&self, session: &mut dyn Session) -> Result<bool> {
        Ok(self.steps.is_empty() || session.attempt(self, &self.in_bulk_order(self.steps.iter()))?)
    }

    /// Takes the steps of all items but those that the database refuses, which are returned.
    pub fn carry_out(&self, session: &mut dyn Session) -> Result<Vec<(usize, Problem)>> {
        if self.attempt(session)? {
            return Ok(Vec::new());
        }
        session.isolate(self, &self.steps.chunk_by(|a, b| a.item == b.item).collect::<Vec<_>>())
    }

    /// Write by write, and shape by shape. In a table of our own also by key, which spares its index.
    pub fn in_bulk_order<'s>(&self, steps: impl Iterator<Item = &'s Step<'s>>) -> Vec<&'s Step<'s>> {
        let mut steps: Vec<_> = steps.collect();
        steps.sort_by_key(|step| {
            let Shape { write, verb, binding, .. } = &self.shapes[step.shape];
            let rank = if self.undoing { self.bindings.len() - write } else { *write };
            (rank, *verb, step.shape, binding.own.then(|| step.key.packed()))
        });
        steps
    }
}

impl Shape<'_> {
    pub fn columns(&self) -> String {
        join(self.places.iter().map(|place| &place.sql), ", ")
    }

    /// The statement, with `value(n)` standing for the value of place `n`, and the tables `source` if there are any.
    pub fn statement(&self, conflict: &str, source: Option<&str>, value: impl Fn(usize) -> String) -> String {
        let (table, keys) = (&self.binding.table.sql, self.binding.key.len());
        let from = |word| source.map(|source| format!(" {word} {source}")).unwrap_or_default();
        let found = matching(self.binding, &value);
        match self.verb {
            Verb::Insert => {
                let values = join((0..self.places.len()).map(value), ", ");
                let rows = source.map_or_else(|| format!("VALUES ({values})"), |s| format!("SELECT {values} FROM {s}"));
                format!("INSERT{conflict} INTO {table} ({}) {rows}", self.columns())
            }
            Verb::Update => {
                let set = (keys..self.places.len()).map(|n| format!("{} = {}", self.places[n].sql, value(n)));
                format!("UPDATE{conflict} {table} AS t SET {}{} WHERE {found}", join(set, ", "), from("FROM"))
            }
            // A delete must not cascade to rows that are not ours.
            Verb::Delete => {
                let unreferenced = self.binding.table.referrers.iter().map(|referrer| {
                    let pairs = join(referrer.pairs.iter().map(|(its, ours)| format!("t.{ours} = r.{its}")), " AND ");
                    format!(" AND NOT EXISTS (SELECT 1 FROM {} AS r WHERE {pairs})", referrer.table)
                });
                format!("DELETE FROM {table} AS t{} WHERE {found}{}", from("USING"), join(unreferenced, ""))
            }
        }
    }

    /// Why a step that raised no error changed no row.
    pub fn skipped(&self) -> Problem {
        let referrers = &self.binding.table.referrers;
        if self.verb == Verb::Delete && !referrers.is_empty() {
            let tables = join(referrers.iter().map(|referrer| &referrer.table), " or ");
            return Problem::new("refused", format!("rows of {tables} refer to it"));
        }
        Problem::new("refused", format!("a trigger or policy on {} skipped the row", self.binding.table.sql))
    }

    /// The database's refusal, in the job's name for the column if it is known.
    pub fn refusal(&self, message: &str, is_at_fault: impl Fn(usize, &Place) -> bool) -> Problem {
        let mut problem = Problem::new("refused", message);
        let culprit = self.places.iter().enumerate().find(|(n, place)| is_at_fault(*n, place));
        problem.field = culprit.map(|(_, place)| place.name.clone());
        problem
    }
}

/// The condition that the row `t` has the key whose column `n` is `value(n)`.
pub fn matching(binding: &Binding, value: impl Fn(usize) -> String) -> String {
    let equal = |(n, place): (usize, &Place)| format!("t.{} = {}{}", place.sql, value(n), place.collate);
    join(binding.key.iter().enumerate().map(equal), " AND ")
}

/// The query for a page of keys, past the one whose column `n` is `after(n)`.
pub fn page_query(binding: &Binding, select: &str, after: Option<&dyn Fn(usize) -> String>, limit: usize) -> String {
    let (table, order) = (&binding.table.sql, binding.order());
    let known = binding.key.iter().map(|place| format!("t.{} IS NOT NULL", place.sql));
    let past = after.map(|after| format!("({order}) > ({})", join(binding.key_order.iter().map(|&n| after(n)), ", ")));
    format!(
        "SELECT {select} FROM {table} AS t WHERE {} ORDER BY {order} LIMIT {limit}",
        join(known.chain(past), " AND ")
    )
}
