//! Which letters a database's collation takes for others, as that database has said.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::fmt;

use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// By a text, all the letters that are taken for it: `"ss"` has `"ßẞ"`, and the empty text those that are ignored.
///
/// The ledger stores this form as JSON.
pub type Equivalents = BTreeMap<String, String>;

/// A table of [`Equivalents`]. Each distinct one is made once and then kept, since a process meets only a few.
#[derive(Clone, Copy)]
pub struct Letters(&'static Table);

struct Table {
    equivalents: Equivalents,
    of_ascii: Vec<Option<String>>,
    of_others: HashMap<char, String>,
}

impl Letters {
    pub fn new(equivalents: Equivalents) -> Self {
        static KNOWN: Mutex<Vec<&'static Table>> = Mutex::new(Vec::new());
        let mut known = KNOWN.lock();
        if let Some(table) = known.iter().find(|table| table.equivalents == equivalents) {
            return Self(table);
        }
        let pairs = equivalents.iter().flat_map(|(text, letters)| letters.chars().map(|it| (it, text.clone())));
        let mut of_others: HashMap<_, _> = pairs.collect();
        let of_ascii = ('\0'..='\x7f').map(|letter| of_others.remove(&letter)).collect();
        let table = Box::leak(Box::new(Table { equivalents, of_ascii, of_others }));
        known.push(table);
        Self(table)
    }

    /// The one that takes more letters for others.
    pub fn looser(self, other: Self) -> Self {
        let size = |letters: &Self| letters.0.of_ascii.iter().flatten().count() * 1000 + letters.0.of_others.len();
        std::cmp::max_by_key(self, other, size)
    }

    pub fn fold(self, value: &str) -> Cow<'_, str> {
        let Some(first) = value.find(|letter| self.equivalent(letter).is_some()) else { return value.into() };
        let mut folded = String::with_capacity(value.len());
        folded.push_str(&value[..first]);
        for letter in value[first..].chars() {
            match self.equivalent(letter) {
                Some(text) => folded.push_str(text),
                None => folded.push(letter),
            }
        }
        folded.into()
    }

    #[inline]
    fn equivalent(self, letter: char) -> Option<&'static String> {
        self.0.of_ascii.get(letter as usize).map_or_else(|| self.0.of_others.get(&letter), Option::as_ref)
    }
}

impl PartialEq for Letters {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Letters {}

impl fmt::Debug for Letters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.equivalents.fmt(f)
    }
}

impl Serialize for Letters {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.equivalents.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Letters {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Equivalents::deserialize(deserializer).map(Self::new)
    }
}
