//! Hashes what the database itself gave a new row, so that `undo` can tell whether anyone has edited the row since.
//!
//! Reading rows back would slow a first night, so it is done only where their contents cannot be known otherwise.
//! Columns with no default are null, and one row tells what constant defaults gave all the rows of its transaction.

use std::collections::HashMap;

use bydawn_core::target::{Action, Batch, MOST_FETCHED_BYTES};
use bydawn_core::{Cell, Result, Row};
use xxhash_rust::xxh3::Xxh3;

use crate::binding::Binding;
use crate::current::Fetcher;
use crate::field::Field;
use crate::items::{SharedRows, item_at, item_start};
use crate::matches::Match;
use crate::schema::ColumnDefault;
use crate::session::{Lock, Search, Session};

/// The hash of a row whose covered columns are all null. Hashes are kept in the ledger, so they must never change.
pub const ALL_NULL: &str = "";
/// Starts a hash that covers the written columns too.
const WHOLE: char = 'w';

/// Which columns of a row a hash covers. The key is never among them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    /// Those that the item did not write, except for the row's number.
    Unwritten,
    /// All, since a trigger may also have changed what was written.
    Whole,
}

impl Coverage {
    pub fn of(hash: &str) -> Self {
        if hash.starts_with(WHOLE) { Self::Whole } else { Self::Unwritten }
    }
}

/// The new rows of one batch.
pub struct CreatedRows<'a> {
    pub session: &'a mut dyn Session,
    pub fetcher: &'a mut Fetcher,
    pub bindings: &'a [Binding],
    pub batch: &'a Batch,
}

/// The changes of one write whose hashes cover the same columns.
struct Group {
    write: usize,
    /// For each field of the binding's whole row.
    covered: Vec<bool>,
    changes: Vec<usize>,
}

impl CreatedRows<'_> {
    /// Whether no new row can have anything but null in a column that was not written.
    pub fn are_all_null(&self) -> bool {
        self.bindings.iter().all(|binding| !binding.table.has_triggers && !binding.has_defaults)
    }

    /// The hashes of the rows that these changes have just made, by change. [`ALL_NULL`] may be left out.
    pub fn hash_new(&mut self, changes: impl Iterator<Item = usize>) -> Result<HashMap<usize, String>> {
        // A trigger on one of the job's tables may write to another.
        let has_triggers = self.bindings.iter().any(|binding| binding.table.has_triggers);
        let coverage = if has_triggers { Coverage::Whole } else { Coverage::Unwritten };
        let mut hashes = HashMap::new();
        for group in self.groups(changes, coverage) {
            let fields = self.fields(&group);
            let has = |default| fields.iter().any(|field| field.column.default == default);
            if has_triggers || has(ColumnDefault::Varying) {
                self.read(group.write, &fields, &group.changes, coverage, Lock::None, &mut hashes)?;
            } else if has(ColumnDefault::Uniform) {
                self.read(group.write, &fields, &group.changes[..1], coverage, Lock::None, &mut hashes)?;
                if let Some(hash) = hashes.get(&group.changes[0]).cloned() {
                    hashes.extend(group.changes.iter().map(|&n| (n, hash.clone())));
                }
            }
        }
        Ok(hashes)
    }

    /// Locks the rows that these changes once made, and hashes them as they are now. One that is gone has no hash.
    pub fn hash_now(
        &mut self,
        changes: impl Iterator<Item = usize>,
        coverage: Coverage,
    ) -> Result<HashMap<usize, String>> {
        let mut hashes = HashMap::new();
        for group in self.groups(changes, coverage) {
            self.read(group.write, &self.fields(&group), &group.changes, coverage, Lock::Update, &mut hashes)?;
        }
        Ok(hashes)
    }

    fn groups(&self, changes: impl Iterator<Item = usize>, coverage: Coverage) -> Vec<Group> {
        let shared = SharedRows::new(self.bindings);
        let mut groups: Vec<Group> = Vec::new();
        let mut covered = Vec::new();
        for n in changes {
            let change = self.batch.get(n);
            let binding = &self.bindings[change.write];
            let is_covered =
                |field: &Field| coverage == Coverage::Whole || field.column.default != ColumnDefault::Counter;
            covered.clear();
            covered.extend(binding.whole_row.iter().map(is_covered));
            binding.key_places.iter().for_each(|&place| covered[place] = false);
            if coverage == Coverage::Unwritten {
                let item =
                    if shared.has(change.write) { item_at(self.batch, item_start(self.batch, n)) } else { n..n + 1 };
                let shares_row = |&other: &usize| {
                    other == n || shared.find(self.batch, other..other + 1, &change, |_| true).is_some()
                };
                item.filter(shares_row).for_each(|other| self.uncover_written(other, &mut covered));
            }
            match groups.iter_mut().rfind(|group| group.write == change.write && group.covered == covered) {
                Some(group) => group.changes.push(n),
                None => groups.push(Group { write: change.write, covered: covered.clone(), changes: vec![n] }),
            }
        }
        groups
    }

    fn uncover_written(&self, n: usize, covered: &mut [bool]) {
        let change = self.batch.get(n);
        let binding = &self.bindings[change.write];
        let sent = binding.sent(&change, binding.flag_cell(Action::Write, true));
        for (&place, cell) in binding.value_places.iter().zip(sent) {
            covered[place] &= cell == Cell::Keep;
        }
    }

    fn fields(&self, group: &Group) -> Vec<Field> {
        let all = self.bindings[group.write].whole_row.iter().zip(&group.covered);
        all.filter(|(_, is_covered)| **is_covered).map(|(field, _)| field.clone()).collect()
    }

    fn read(
        &mut self,
        write: usize,
        fields: &[Field],
        changes: &[usize],
        coverage: Coverage,
        lock: Lock,
        hashes: &mut HashMap<usize, String>,
    ) -> Result<()> {
        let search = Search { binding: &self.bindings[write], fields, lock };
        let keys: Vec<Row<'_>> = changes.iter().map(|&n| self.batch.get(n).key).collect();
        let mut done = 0;
        while done < keys.len() {
            let matches = self.fetcher.fetch(self.session, &search, &keys[done..], 1, MOST_FETCHED_BYTES)?;
            for found in 0..matches.len() {
                if let Match::One(row) = matches.get(found) {
                    hashes.insert(changes[done + found], hash(fields, row, coverage));
                }
            }
            done += matches.len();
        }
        Ok(())
    }
}

/// Nulls do not count, so a column that the table gains later is no edit while it is empty.
fn hash(fields: &[Field], row: Row<'_>, coverage: Coverage) -> String {
    let mut hasher = Xxh3::new();
    let mut is_all_null = true;
    for (field, cell) in fields.iter().zip(row) {
        let Some(value) = cell.value() else { continue };
        is_all_null = false;
        for text in [field.column.name.as_str(), value] {
            hasher.update(text.as_bytes());
            hasher.update(&[0xff]);
        }
    }
    match coverage {
        Coverage::Whole => format!("{WHOLE}{:x}", hasher.digest()),
        Coverage::Unwritten if is_all_null => ALL_NULL.to_owned(),
        Coverage::Unwritten => format!("{:x}", hasher.digest()),
    }
}
