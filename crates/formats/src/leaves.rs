//! Gathers the paths at which records have plain values.

use std::collections::{HashMap, HashSet};

use bydawn_core::Result;

use crate::limits::Limits;

/// A plain value that some record has.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Leaf {
    /// A field's `from`. Where elements or items repeat, it chooses the first: `Text[1]/Name`, `lines[0].sku`.
    pub path: String,
    /// Whether some record has several of it, so that the user should choose.
    pub repeats: bool,
    /// Whether some record has tags within its text, so that the field needs `markup`.
    pub has_markup: bool,
}

/// A leaf, and what is known of it so far.
struct Seen {
    leaf: Leaf,
    /// The number of the last record that had it.
    last_record: u64,
    has_value: bool,
}

/// Gathers leaves over all records.
pub(crate) struct Leaves {
    seen: Vec<Seen>,
    /// Each path's index in `seen`.
    places: HashMap<String, usize>,
    branches: HashSet<String>,
    records: u64,
    limits: Limits,
}

impl Leaves {
    pub fn new(limits: Limits) -> Self {
        Self { seen: Vec::new(), places: HashMap::new(), branches: HashSet::new(), records: 0, limits }
    }

    /// Notes a path with values below it. Where it is null or empty in other records, it is still no leaf.
    pub fn note_branch(&mut self, path: &str) {
        if !self.branches.contains(path) {
            self.branches.insert(path.to_owned());
        }
    }

    pub fn end_record(&mut self) -> Result<()> {
        self.records += 1;
        if self.seen.len().max(self.branches.len()) > self.limits.columns {
            Err(self.limits.too_wide())
        } else {
            Ok(())
        }
    }

    /// Changes the paths, once all records have been seen.
    pub fn respell(&mut self, spell: impl Fn(&str) -> String) {
        self.seen.iter_mut().for_each(|seen| seen.leaf.path = spell(&seen.leaf.path));
        self.branches = self.branches.iter().map(|path| spell(path)).collect();
    }

    /// Notes a path with no values below it. `has_value` is false if it is null or empty there.
    pub fn note(&mut self, path: &str, has_value: bool) {
        let Some(&place) = self.places.get(path) else {
            self.places.insert(path.to_owned(), self.seen.len());
            let leaf = Leaf { path: path.to_owned(), repeats: false, has_markup: false };
            return self.seen.push(Seen { leaf, last_record: self.records, has_value });
        };
        let seen = &mut self.seen[place];
        seen.leaf.repeats |= seen.last_record == self.records;
        seen.last_record = self.records;
        seen.has_value |= has_value;
    }

    /// Notes an XML element with both text and elements in it.
    pub fn note_markup(&mut self, path: &str) {
        self.note(path, true);
        self.seen[self.places[path]].leaf.has_markup = true;
    }

    pub fn finish(mut self) -> Vec<Leaf> {
        // Where a text consists of one tagged phrase, that was taken for an element of its own.
        let texts: HashSet<_> =
            self.seen.iter().filter(|seen| seen.leaf.has_markup).map(|seen| seen.leaf.path.clone()).collect();
        let is_in_text = |path: &str| {
            path.match_indices('/').any(|(at, _)| texts.contains(&path[..at]) && !path[at..].starts_with("/@"))
        };
        self.seen.retain(|seen| !is_in_text(&seen.leaf.path));
        let leaves = self.seen.into_iter().filter(|seen| seen.has_value || !self.branches.contains(&seen.leaf.path));
        leaves.map(|seen| seen.leaf).collect()
    }
}
