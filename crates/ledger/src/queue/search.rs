//! Finds keys by a part of them, or of their labels.

use std::collections::BTreeMap;

use bydawn_core::Result;
use serde::Serialize;

use super::blocked::BlockedList;
use super::details::EntryDetails;
use super::dismissals::ITS_DISMISSAL;
use super::finding::{Finding, FindingKind};
use crate::database::values;
use crate::ledger::Ledger;

/// What an entry is searched in: its texts in small letters, with a line end before each value of its key.
///
/// The databases' own `lower` knows only ASCII.
pub(super) fn search_text(key: &str, label: &str) -> String {
    let later_values = key.split('|').skip(1);
    let texts = [key].into_iter().chain(later_values).chain([label]).filter(|text| !text.is_empty());
    texts.flat_map(|text| ["\n", text]).collect::<String>().to_lowercase()
}

/// What a person has typed, as the texts of which a [`search_text`] must hold one.
pub(super) struct Search(pub [String; 2]);

impl Search {
    /// A number with zeros before it also finds the keys that begin with it once the job has stripped the zeros.
    pub fn new(typed: &str) -> Self {
        let text = typed.trim().to_lowercase();
        let strip = |value: &str| match value.trim_start_matches('0') {
            rest if !rest.is_empty() && rest.bytes().all(|digit| digit.is_ascii_digit()) => rest.to_owned(),
            _ => value.to_owned(),
        };
        let stripped = text.split('|').map(strip).collect::<Vec<_>>().join("|");
        Self([text, format!("\n{stripped}")])
    }

    /// The condition on `findings`, given the parameters that have the two texts.
    pub fn condition(first: &str, second: &str) -> String {
        format!("(replace(search, {first}, '') <> search OR replace(search, {second}, '') <> search)")
    }

    pub fn finds_key(&self, key: &str) -> bool {
        let text = search_text(key, "");
        self.0.iter().any(|wanted| text.contains(wanted))
    }
}

/// Where a key stands in the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Open(FindingKind),
    Dismissed,
    /// All its entries have been closed.
    Mended,
}

impl Standing {
    /// A key with several entries is shown by the one that most needs a person.
    fn urgency(self) -> u8 {
        match self {
            Self::Open(kind) if kind.is_error() => 3,
            Self::Open(_) => 2,
            Self::Dismissed => 1,
            Self::Mended => 0,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct KeyMatch {
    pub key: String,
    pub label: String,
    pub standing: Standing,
}

impl Ledger {
    /// The first `most` keys, in order, that hold the text or whose label does: on every list, and among closed entries.
    pub fn search_keys(&self, destination: u64, text: &str, most: usize) -> Result<Vec<KeyMatch>> {
        let search = Search::new(text);
        let mut found: BTreeMap<String, KeyMatch> = BTreeMap::new();
        let mut add = |new: KeyMatch| {
            if found.get(&new.key).is_none_or(|known| known.standing.urgency() <= new.standing.urgency()) {
                found.insert(new.key.clone(), new);
            }
            if found.len() > most {
                found.pop_last();
            }
        };
        let matches = format!("destination = ?1 AND key <> '' AND {}", Search::condition("?2", "?3"));
        let sql = format!(
            "SELECT key, kind, closed_by, details, (SELECT count(*) {ITS_DISMISSAL}) FROM findings WHERE {matches}
             AND key IN (SELECT DISTINCT key FROM findings WHERE {matches} ORDER BY key LIMIT ?4) ORDER BY id"
        );
        self.database().query(&sql, values![destination, &search.0[0], &search.0[1], most as u64], &mut |row| {
            let standing = match (row[2].number()?, row[4].number()?) {
                (0, 0) => Standing::Open(FindingKind::read(row[1])?),
                (0, _) => Standing::Dismissed,
                _ => Standing::Mended,
            };
            let details: EntryDetails = row[3].optional_document()?.unwrap_or_default();
            add(KeyMatch { key: row[0].text()?.to_owned(), label: details.label, standing });
            Ok(())
        })?;
        let lists = BlockedList::select(self.database().as_mut(), destination, "closed_by IS NULL")?;
        for list in lists {
            list.rows(self, 0, |row| {
                let key = Finding::shown_key(&row.item_key.to_string());
                if search.finds_key(&key) {
                    add(KeyMatch { key, label: String::new(), standing: Standing::Open(FindingKind::Absent) });
                }
                Ok(true)
            })?;
        }
        Ok(found.into_values().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_padded_number_finds_only_values_that_begin_with_it() {
        let search = Search::new(" 000042 ");
        let found = ["42", "DE|4217", "000042", "142", "DE|x42"].map(|key| search.finds_key(key));
        assert_eq!(found, [true, true, true, false, false]);
        assert!(Search::new("de|007").finds_key("DE|7") && Search::new("ÖL").finds_key("Motoröl-5"));
    }
}
