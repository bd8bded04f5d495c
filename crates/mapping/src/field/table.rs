//! The translations of a `map` or a `lookup`, packed so that a table takes little more memory than its file.

use bydawn_core::{Cell, Kind, Rows};

use crate::syntax::{Checked, invalid, quoted};

#[derive(Debug)]
pub(super) struct Table {
    /// The table's name in messages.
    name: String,
    pairs: Rows,
    /// Places in `pairs`, in the order of their keys.
    order: Vec<usize>,
}

impl Table {
    /// Fails with a key that has two values.
    pub fn new(name: String, pairs: Rows, kind: Kind) -> Result<Self, String> {
        let mut order: Vec<_> = (0..pairs.len()).collect();
        order.sort_by_key(|&at| pair(&pairs, at).0);
        for neighbours in order.windows(2) {
            let [(key, first), (other, second)] = [pair(&pairs, neighbours[0]), pair(&pairs, neighbours[1])];
            if key == other && !kind.same(first, second) {
                let [key, first, second] = [key, first, second].map(quoted);
                return Err(format!("{name} lists {key} twice, as {first} and as {second}"));
            }
        }
        order.dedup_by_key(|at| pair(&pairs, *at).0);
        Ok(Self { name, pairs, order })
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        let at = self.order.binary_search_by_key(&key, |&at| pair(&self.pairs, at).0).ok()?;
        Some(pair(&self.pairs, self.order[at]).1)
    }

    /// The same translations give the same rows, in whatever order they were listed.
    pub fn packed_rows(&self) -> impl Iterator<Item = &str> {
        self.order.iter().map(|&at| self.pairs.get(at).packed())
    }

    pub fn refuse<T>(&self, key: &str) -> Checked<T> {
        invalid("unlisted", format!("{} is not in {}; add it there, or set `on_unlisted`", quoted(key), self.name))
    }
}

fn pair(pairs: &Rows, at: usize) -> (&str, &str) {
    let mut texts = pairs.get(at).filter_map(Cell::value);
    (texts.next().unwrap_or_default(), texts.next().unwrap_or_default())
}
