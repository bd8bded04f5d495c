//! The statements that a batch comes down to, in terms that all databases share.

use std::collections::{BTreeSet, HashMap};
use std::iter::once;

use bydawn_core::{Cell, Problem, Row};

use crate::binding::Binding;
use crate::field::Field;
use crate::name::join;
use crate::refusal::as_conflict;
use crate::schema::Origin;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verb {
    Update,
    Insert,
    Delete,
    /// Inserts a deleted row again, with all of its columns.
    Reinsert,
}

/// What the steps that can share one statement have in common.
pub struct Shape<'a> {
    pub binding: &'a Binding,
    pub verb: Verb,
    /// The key, and then the columns that are set.
    pub fields: Vec<&'a Field>,
    /// From this field on, a step's values are [stored](crate::stored) ones and not canonical ones.
    pub stored_from: usize,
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
    /// One value or null for each of the shape's fields.
    #[inline]
    pub fn cells(&self) -> impl Iterator<Item = Option<&'a str>> + use<'a> {
        let all = self.key.clone().chain(self.values.clone()).chain(once(self.flag));
        all.filter(|cell| *cell != Cell::Keep).map(Cell::value)
    }
}

/// The steps of one item, in order.
pub type Item<'a> = &'a [Step<'a>];

/// The steps of one transaction, in the order in which they must be taken if they are taken one by one.
pub struct Script<'a> {
    pub shapes: Vec<Shape<'a>>,
    /// Whether this takes a batch back.
    undoing: bool,
    bindings: &'a [Binding],
    steps: Vec<Step<'a>>,
    known: HashMap<Signature, usize>,
    /// For each write, the shape of its last step, which its next one most likely has too.
    latest: Vec<Option<(Signature, usize)>>,
    /// The positions of the values that the step being added leaves as they are.
    kept: Vec<usize>,
}

/// A write, a verb, and the positions of the values that are left as they are.
type Signature = (usize, Verb, Vec<usize>);

impl<'a> Script<'a> {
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

    pub fn bindings(&self) -> &'a [Binding] {
        self.bindings
    }

    pub fn steps(&self) -> &[Step<'a>] {
        &self.steps
    }

    /// Adds a step, unless it has nothing to set. `values` may end early, or include the flag.
    pub fn push(&mut self, item: usize, write: usize, verb: Verb, key: Row<'a>, values: Row<'a>, flag: Cell<'a>) {
        let width = settable(&self.bindings[write], verb).len();
        let mut cells = values.clone();
        let cell = |n: usize| cells.next().unwrap_or(if n + 1 == width { flag } else { Cell::Keep });
        self.kept.clear();
        self.kept.extend((0..width).map(cell).enumerate().filter(|(_, cell)| *cell == Cell::Keep).map(|(n, _)| n));
        if verb != Verb::Update || self.kept.len() < width {
            let shape = self.shape(write, verb);
            self.steps.push(Step { item, shape, key, values, flag });
        }
    }

    pub fn delete(&mut self, item: usize, write: usize, key: Row<'a>) {
        self.push(item, write, Verb::Delete, key, Row::default(), Cell::Keep);
    }

    /// `row` has a stored cell, or `Keep`, for each field of the binding's whole row.
    pub fn reinsert(&mut self, item: usize, write: usize, row: Row<'a>) {
        self.push(item, write, Verb::Reinsert, Row::default(), row, Cell::Keep);
    }

    fn shape(&mut self, write: usize, verb: Verb) -> usize {
        // Not `==`: that calls `memcmp`, which is slow on the dangling pointer of an empty vector.
        if let Some(((_, last_verb, last_kept), shape)) = &self.latest[write]
            && *last_verb == verb
            && last_kept.iter().eq(&self.kept)
        {
            return *shape;
        }
        let signature = (write, verb, self.kept.clone());
        let binding = &self.bindings[write];
        let shape = *self.known.entry(signature.clone()).or_insert_with(|| {
            let key = if verb == Verb::Reinsert { &[][..] } else { &binding.key };
            let set = settable(binding, verb).iter().enumerate().filter(|(n, _)| self.kept.binary_search(n).is_err());
            let fields = key.iter().chain(set.map(|(_, field)| field)).collect();
            let stored_from = if self.undoing { key.len() } else { usize::MAX };
            self.shapes.push(Shape { binding, verb, fields, stored_from, write });
            self.shapes.len() - 1
        });
        self.latest[write] = Some((signature, shape));
        shape
    }

    /// The steps in the order that takes the fewest statements: write by write, and shape by shape.
    ///
    /// A later write's rows may refer to an earlier one's. So deletes come first and start with the last write, and the
    /// other steps start with the first. An undo does the reverse.
    pub fn in_bulk_order<'s>(&self, steps: impl Iterator<Item = &'s Step<'s>>) -> Vec<&'s Step<'s>> {
        let mut by_rank: Vec<usize> = (0..self.shapes.len()).collect();
        by_rank.sort_by_key(|&shape| {
            let Shape { write, verb, .. } = self.shapes[shape];
            let goes_backwards = if self.undoing { verb != Verb::Reinsert } else { verb == Verb::Delete };
            (if goes_backwards { -1 - write as isize } else { write as isize }, verb)
        });
        let mut by_shape: Vec<Vec<&Step<'_>>> = vec![Vec::new(); self.shapes.len()];
        for step in steps {
            by_shape[step.shape].push(step);
        }
        for (alike, shape) in by_shape.iter_mut().zip(&self.shapes) {
            if shape.binding.sorts_rows {
                alike.sort_by_key(|step| step.key.packed());
            }
        }
        by_rank.into_iter().flat_map(|shape| std::mem::take(&mut by_shape[shape])).collect()
    }
}

/// The fields, besides the key, that a step with this verb has a cell for.
fn settable(binding: &Binding, verb: Verb) -> &[Field] {
    if verb == Verb::Reinsert { &binding.whole_row } else { &binding.values }
}

impl Shape<'_> {
    pub fn columns(&self) -> String {
        join(self.fields.iter().map(|field| &field.sql), ", ")
    }

    /// The statement, with `value(n)` standing for the value of field `n`, and the tables `source` if there are any.
    pub fn statement(&self, conflict: &str, source: Option<&str>, value: impl Fn(usize) -> String) -> String {
        let table = &self.binding.table.sql;
        let keys = self.binding.key.len();
        let from = |word| source.map(|source| format!(" {word} {source}")).unwrap_or_default();
        let found = || matching(self.binding, &value);
        match self.verb {
            Verb::Insert | Verb::Reinsert => {
                let has_identity = self.fields.iter().any(|field| field.column.origin == Origin::Identity);
                let overriding = if has_identity { " OVERRIDING SYSTEM VALUE" } else { "" };
                let values = join((0..self.fields.len()).map(&value), ", ");
                let rows = source.map_or_else(|| format!("VALUES ({values})"), |s| format!("SELECT {values} FROM {s}"));
                format!("INSERT{conflict} INTO {table} ({}){overriding} {rows}", self.columns())
            }
            Verb::Update => {
                let set = (keys..self.fields.len()).map(|n| format!("{} = {}", self.fields[n].sql, value(n)));
                format!("UPDATE{conflict} {table} AS t SET {}{} WHERE {}", join(set, ", "), from("FROM"), found())
            }
            // A delete must not cascade to rows that are not ours.
            Verb::Delete => {
                let unreferenced = self.binding.table.referrers.iter().map(|referrer| {
                    let pairs = referrer.condition(&self.binding.table);
                    format!(" AND NOT EXISTS (SELECT 1 FROM {} AS r WHERE {pairs})", referrer.table)
                });
                format!("DELETE FROM {table} AS t{} WHERE {}{}", from("USING"), found(), join(unreferenced, ""))
            }
        }
    }

    /// Why a step that raised no error changed no row.
    pub fn skipped(&self) -> Problem {
        let referrers = &self.binding.table.referrers;
        if self.verb == Verb::Delete && !referrers.is_empty() {
            let tables: BTreeSet<_> = referrers.iter().map(|referrer| &referrer.table).collect();
            let tables = join(tables, " or ");
            // A later change may delete those rows, as in a tree.
            return as_conflict(Problem::new("refused", format!("rows of {tables} refer to it")));
        }
        Problem::new("refused", format!("a trigger or policy on {} skipped the row", self.binding.table.sql))
    }

    /// The database's refusal, in the job's name for the column if it is known.
    pub fn refusal(&self, message: &str, is_at_fault: impl Fn(usize, &Field) -> bool) -> Problem {
        let mut problem = Problem::new("refused", message);
        let culprit = self.fields.iter().enumerate().find(|(n, field)| is_at_fault(*n, field));
        problem.field = culprit.map(|(_, field)| field.name.clone());
        problem
    }
}

/// The condition that the row `t` has the key whose column `n` is `value(n)`.
pub fn matching(binding: &Binding, value: impl Fn(usize) -> String) -> String {
    let equal = |(n, field): (usize, &Field)| {
        let Field { sql, collate, kind, column, .. } = field;
        let value = value(n);
        if column.time_spellings.is_empty() {
            return format!("t.{sql} = {value}{collate}");
        }
        let others = column.time_spellings.iter().map(|spelling| spelling.sql(*kind, &value));
        format!("t.{sql}{collate} IN ({value}, {})", join(others, ", "))
    };
    join(binding.key.iter().enumerate().map(equal), " AND ")
}

/// The query for a page of keys, past the one whose column `n` is `after(n)`.
pub fn page_query(binding: &Binding, select: &str, after: Option<&dyn Fn(usize) -> String>, limit: usize) -> String {
    let table = &binding.table.sql;
    let order = binding.order();
    let known = binding.key.iter().map(|field| format!("t.{} IS NOT NULL", field.sql));
    let past = after.map(|after| format!("({order}) > ({})", join(binding.key_order.iter().map(|&n| after(n)), ", ")));
    format!(
        "SELECT {select} FROM {table} AS t WHERE {} ORDER BY {order} LIMIT {limit}",
        join(known.chain(past), " AND ")
    )
}
