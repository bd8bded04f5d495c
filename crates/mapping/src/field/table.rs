//! The translations of a `map` or a `lookup`: packed in memory while they are few, and otherwise on disk.

use bydawn_core::{Cell, Kind, Rows};
use xxhash_rust::xxh3::Xxh3;

use super::disk_table::DiskTable;
use crate::syntax::{Checked, invalid, quoted};

/// How many bytes of pairs a table keeps in memory.
const IN_MEMORY: usize = 2 << 20;

/// The code of a problem that lies with the disk and not with the value, so that `on_invalid` does not apply to it.
pub(crate) const LOOKUP_FAILED: &str = "lookup_failed";

#[derive(Debug)]
pub(super) struct Table {
    /// The table's name in messages.
    name: String,
    store: Store,
    /// Whether the empty text is one of its keys.
    pub lists_empty: bool,
}

#[derive(Debug)]
enum Store {
    /// `order` has places in `pairs`, in the order of their keys.
    Memory { pairs: Rows, order: Vec<usize> },
    /// `digest` is a hash of all pairs.
    Disk { pairs: DiskTable, digest: u128 },
}

/// Gathers a table's pairs, in any order.
#[derive(Default)]
pub(super) struct TableBuilder {
    /// Those that are not on disk yet.
    pairs: Rows,
    disk: Option<DiskTable>,
    lists_empty: bool,
}

fn disk_failure(error: rusqlite::Error) -> String {
    format!("the look-up's temporary file failed: {error}")
}

impl TableBuilder {
    pub fn push(&mut self, key: &str, value: &str) -> Result<(), String> {
        self.lists_empty |= key.is_empty();
        self.pairs.push_cells([key, value].map(Cell::Value));
        if self.pairs.bytes() > IN_MEMORY {
            let disk = self.disk.take().map_or_else(DiskTable::new, Ok).map_err(disk_failure)?;
            self.disk.insert(disk).push(all(&self.pairs)).map_err(disk_failure)?;
            self.pairs.clear();
        }
        Ok(())
    }

    /// Fails with a key that has two values.
    pub fn finish(self, name: String, kind: Kind) -> Result<Table, String> {
        let Self { pairs, disk, lists_empty } = self;
        let mut check = RepeatCheck { kind, last: None, contradiction: None };
        let store = if let Some(disk) = disk {
            let mut digest = Xxh3::new();
            disk.push(all(&pairs)).and_then(|()| disk.index()).map_err(disk_failure)?;
            let see = |key: &str, value: &str| {
                if check.is_new(key, value) {
                    for text in [key, value] {
                        digest.update(&(text.len() as u64).to_le_bytes());
                        digest.update(text.as_bytes());
                    }
                }
            };
            disk.for_each(see).map_err(disk_failure)?;
            Store::Disk { pairs: disk, digest: digest.digest128() }
        } else {
            let mut order: Vec<_> = (0..pairs.len()).collect();
            order.sort_by_key(|&at| pair(&pairs, at).0);
            order.retain(|&at| {
                let (key, value) = pair(&pairs, at);
                check.is_new(key, value)
            });
            Store::Memory { pairs, order }
        };
        match check.contradiction {
            Some([key, first, second]) => Err(format!("{name} lists {key} twice, as {first} and as {second}")),
            None => Ok(Table { name, store, lists_empty }),
        }
    }
}

/// Finds the keys that are listed again, among pairs that come in the order of their keys.
struct RepeatCheck {
    kind: Kind,
    last: Option<(String, String)>,
    /// The first key that had two different values, and those values, all quoted.
    contradiction: Option<[String; 3]>,
}

impl RepeatCheck {
    fn is_new(&mut self, key: &str, value: &str) -> bool {
        if let Some((_, first)) = self.last.as_ref().filter(|last| last.0 == key) {
            if !self.kind.same(first, value) {
                self.contradiction.get_or_insert_with(|| [key, first, value].map(quoted));
            }
            return false;
        }
        let last = self.last.get_or_insert_default();
        key.clone_into(&mut last.0);
        value.clone_into(&mut last.1);
        true
    }
}

impl Table {
    /// `buffer` is for a value that is read from disk.
    pub fn get<'a>(&'a self, key: &str, buffer: &'a mut String) -> Checked<Option<&'a str>> {
        match &self.store {
            Store::Memory { pairs, order } => {
                let at = order.binary_search_by_key(&key, |&at| pair(pairs, at).0).ok();
                Ok(at.map(|at| pair(pairs, order[at]).1))
            }
            Store::Disk { pairs, .. } => match pairs.get(key, buffer) {
                Ok(is_listed) => Ok(is_listed.then_some(buffer)),
                Err(error) => invalid(LOOKUP_FAILED, disk_failure(error)),
            },
        }
    }

    /// The same translations add the same, in whatever order they were listed.
    pub fn add_to(&self, hash: &mut Xxh3) {
        match &self.store {
            Store::Memory { pairs, order } => {
                order.iter().for_each(|&at| hash.update(pairs.get(at).packed().as_bytes()))
            }
            Store::Disk { digest, .. } => hash.update(&digest.to_le_bytes()),
        }
    }

    pub fn refuse<T>(&self, key: &str) -> Checked<T> {
        invalid("unlisted", format!("{} is not in {}; add it there, or set `on_unlisted`", quoted(key), self.name))
    }
}

fn all(pairs: &Rows) -> impl Iterator<Item = (&str, &str)> {
    (0..pairs.len()).map(|at| pair(pairs, at))
}

fn pair(pairs: &Rows, at: usize) -> (&str, &str) {
    let mut texts = pairs.get(at).filter_map(Cell::value);
    (texts.next().unwrap_or_default(), texts.next().unwrap_or_default())
}
