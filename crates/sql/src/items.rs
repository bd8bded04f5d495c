//! The items of a batch, and the changes within one that go to the same row.

use std::ops::Range;

use bydawn_core::target::{Batch, Change};

use crate::binding::Binding;

/// The positions of each item's changes, within a range that starts with an item.
pub fn items(batch: &Batch, changes: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let at = move |first| (first < changes.end).then(|| item_at(batch, first));
    std::iter::successors(at(changes.start), move |item| at(item.end))
}

/// The positions of the changes of the item that starts at `first`.
pub fn item_at(batch: &Batch, first: usize) -> Range<usize> {
    let item = batch.item(first);
    first..(first + 1..batch.len()).find(|&n| batch.item(n) != item).unwrap_or(batch.len())
}

/// The position of the first change of the item to which change `n` belongs.
pub fn item_start(batch: &Batch, n: usize) -> usize {
    (0..n).rfind(|&earlier| batch.item(earlier) != batch.item(n)).map_or(0, |earlier| earlier + 1)
}

/// Where to cut a range of items in two. `None` if it has only one.
pub fn middle(batch: &Batch, changes: Range<usize>) -> Option<usize> {
    let starts: Vec<usize> = items(batch, changes).map(|item| item.start).collect();
    (starts.len() > 1).then(|| starts[starts.len() / 2])
}

/// Knows which writes go to the same rows as another, as those for two locales' columns of one table do.
pub struct SharedRows<'a> {
    bindings: &'a [Binding],
    is_shared: Vec<bool>,
}

impl<'a> SharedRows<'a> {
    pub fn new(bindings: &'a [Binding]) -> Self {
        let is_shared = |own: &Binding| bindings.iter().filter(|other| own.shares_rows_with(other)).count() > 1;
        Self { bindings, is_shared: bindings.iter().map(is_shared).collect() }
    }

    pub fn has(&self, write: usize) -> bool {
        self.is_shared[write]
    }

    /// The first change among `others` that goes to the row of `change` and is `wanted`.
    pub fn find(
        &self,
        batch: &Batch,
        mut others: Range<usize>,
        change: &Change<'_>,
        wanted: impl Fn(&Change<'_>) -> bool,
    ) -> Option<usize> {
        if !self.has(change.write) {
            return None;
        }
        let binding = &self.bindings[change.write];
        let key = binding.key_rule.fold(&change.key);
        others.find(|&n| {
            let other = batch.get(n);
            wanted(&other)
                && self.bindings[other.write].shares_rows_with(binding)
                && binding.key_rule.fold(&other.key) == key
        })
    }

    /// The first change among `earlier` that makes the row of `change`, if that is absent.
    pub fn creator(&self, batch: &Batch, earlier: Range<usize>, change: &Change<'_>) -> Option<usize> {
        self.find(batch, earlier, change, |other| self.bindings[other.write].creates(other.action))
    }
}
