//! Proposes the fields that tell a sample's records apart.
//!
//! Free text and random codes are often unique by chance, so names come first: a field called like an id, with
//! whatever else it takes, is preferred to any other field that is unique alone.

use std::collections::HashSet;

use bydawn_core::{Kind, Result};

use super::sample::{BLANK, Field, Sample, hash};

const ID_WORDS: [&str; 18] = [
    "id", "key", "sku", "code", "number", "no", "nr", "num", "ref", "uuid", "guid", "handle", "aid", "pid", "matnr",
    "kunnr", "lifnr", "belnr",
];
const LOCALE_WORDS: [&str; 4] = ["locale", "language", "lang", "spras"];
const MOST_PARTS: usize = 4;
const MOST_TRIED: usize = 40;
const KEPT_KEYS: usize = 400_000;

pub struct Key {
    pub fields: Vec<usize>,
    /// How many records repeat an earlier one's key; an estimate in a very large sample.
    pub repeats: u64,
    /// How many records lack a part of it.
    pub blanks: u64,
    /// Whether neither its name nor its place says that it is a key.
    pub may_be_chance: bool,
}

pub fn is_called(field: &Field, words: &[&str]) -> bool {
    field.name.split('_').any(|word| words.contains(&word))
}

pub fn is_named_as_key(field: &Field) -> bool {
    is_called(field, &ID_WORDS)
}

pub fn is_locale(field: &Field) -> bool {
    is_called(field, &LOCALE_WORDS)
}

pub fn combine(hashes: impl Iterator<Item = u64>) -> u64 {
    hashes.fold(0, |all, hash| xxhash_rust::xxh3::xxh3_64_with_seed(&hash.to_le_bytes(), all))
}

pub fn find(sample: &Sample) -> Result<Key> {
    let fields = &sample.fields;
    let rows = fields[0].hashes.len();
    // A real feed has a few bad records, which must not hide its key.
    let is_rare = |count: usize| count * 100 <= rows;
    let repeats = |key: &[usize]| {
        let keys = (0..rows).map(|row| combine(key.iter().map(|&field| fields[field].hashes[row])));
        rows - keys.collect::<HashSet<_>>().len()
    };
    let is_named = |field: usize| is_named_as_key(&fields[field]);
    let blanks = |field: usize| fields[field].hashes.iter().filter(|hash| **hash == BLANK).count();
    let mut usable: Vec<_> = (0..fields.len())
        .filter(|&it| is_named(it) || !matches!(fields[it].proposal.kind, Kind::Decimal | Kind::Boolean))
        .filter(|&it| is_rare(blanks(it)) || (is_named(it) && blanks(it) * 10 <= rows))
        .collect();
    let named: Vec<_> = usable.iter().copied().filter(|&it| is_named(it)).collect();
    let first = named.first().or(usable.first()).copied();
    let first = first.or_else(|| fields.iter().position(|field| !field.is_list)).unwrap_or(0);
    let alone = |among: &[usize]| among.iter().take(MOST_TRIED).map(|&it| vec![it]).find(|key| is_rare(repeats(key)));
    let unnamed = alone(&usable);

    usable.sort_by_cached_key(|it| {
        (!is_locale(&fields[*it]), !is_named(*it), !matches!(fields[*it].proposal.kind, Kind::Date | Kind::Datetime))
    });
    let mut composite = vec![first];
    let mut left = repeats(&composite);
    for &field in usable.iter().take(MOST_TRIED) {
        if is_rare(left) || composite.len() == MOST_PARTS {
            break;
        }
        let wider = [&composite[..], &[field]].concat();
        let fewer = repeats(&wider);
        if fewer < left {
            composite = wider;
            left = fewer;
        }
    }
    let key = alone(&named).or(unnamed.filter(|_| named.is_empty())).unwrap_or(composite);
    let (repeats, blanks) = count_faults(sample, &key)?;
    Ok(Key { repeats, blanks, may_be_chance: key[0] > 0 && !is_named(key[0]), fields: key })
}

/// How many records of the whole sample repeat a key, and how many lack one.
///
/// When the keys no longer fit in memory, an ever smaller share of the keys is tracked.
fn count_faults(sample: &Sample, key: &[usize]) -> Result<(u64, u64)> {
    let mut blanks = 0;
    let mut seen = HashSet::new();
    let mut halvings = 0;
    let mut repeats = 0;
    sample.read(|record| {
        if key.iter().any(|&field| hash(record.get(field)) == BLANK) {
            blanks += 1;
            return;
        }
        let key = combine(key.iter().map(|&field| hash(record.get(field))));
        if key.trailing_zeros() >= halvings && !seen.insert(key) {
            repeats += 1 << halvings;
        }
        if seen.len() > KEPT_KEYS {
            halvings += 1;
            seen.retain(|key| key.trailing_zeros() >= halvings);
        }
    })?;
    Ok((repeats, blanks))
}
