//! The places in a JSON document that look like lists of records.

/// How many of them are remembered.
const MOST_LISTS: usize = 100;

/// What an open object or array has had in it so far.
#[derive(Default)]
pub(super) struct Members {
    objects: u64,
    /// The first key of the first object among them, and how many of them begin with that key.
    first_key: Option<String>,
    alike: u64,
}

impl Members {
    pub fn note_object(&mut self) {
        self.objects += 1;
    }

    /// Takes the first key of a member that is an object.
    pub fn note_first_key(&mut self, key: &str) {
        self.alike += u64::from(self.first_key.get_or_insert_with(|| key.to_owned()) == key);
    }

    /// Whether an array of these members is a list of records.
    pub fn has_objects(&self) -> bool {
        self.objects > 0
    }

    /// Whether an object of these `count` members is one: all of them are objects, and most begin alike.
    pub fn are_records(&self, count: u64) -> bool {
        self.objects == count && self.alike > 1 && self.alike * 2 > count
    }
}

/// Each list's `records` path and the number of values in it, the largest first.
#[derive(Default)]
pub(super) struct Lists(Vec<(u64, String)>);

impl Lists {
    pub fn note(&mut self, size: u64, path: impl FnOnce() -> String) {
        let place = self.0.partition_point(|(other, _)| *other >= size);
        if place < MOST_LISTS {
            self.0.insert(place, (size, path()));
            self.0.truncate(MOST_LISTS);
        }
    }

    /// Whether most of the `size` values at `path` are in one list, so that what is there is only its wrapping.
    pub fn is_wrapping(&self, size: u64, path: &str) -> bool {
        self.0.iter().any(|(inner_size, inner)| inner_size * 2 > size && is_within(inner, path))
    }

    pub fn largest(&self) -> Option<&str> {
        self.0.first().map(|(_, path)| path.as_str())
    }

    /// The largest list that is not within the very largest.
    pub fn runner_up(&self) -> Option<&str> {
        let largest = self.largest()?.trim_end_matches('*').trim_end_matches('.');
        self.0[1..].iter().map(|(_, path)| path.as_str()).find(|path| !is_within(path, largest))
    }
}

fn is_within(path: &str, outer: &str) -> bool {
    outer.is_empty() || path.strip_prefix(outer).is_some_and(|rest| rest.starts_with(['.', '[']))
}
