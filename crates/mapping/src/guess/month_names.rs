//! Which language's month names read a sample's dates, where English does not.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use bydawn_core::Kind;
use jiff::tz::TimeZone;

use super::proposal::{Proposal, toml_list};
use crate::syntax::dates::Format;
use crate::syntax::language::LANGUAGES;

const PATTERNS: [&str; 5] = ["d MMM yyyy", "d. MMM yyyy", "dd-MMM-yyyy", "d 'de' MMM 'de' yyyy", "MMM d, yyyy"];

/// Each pattern in each language, with that language's tag.
static FORMATS: LazyLock<Vec<(&str, Format)>> = LazyLock::new(|| {
    let formats = || PATTERNS.iter().filter_map(|pattern| Format::new(pattern, None).ok());
    LANGUAGES.iter().flat_map(|language| formats().map(move |it| (language.tag, it.in_language(language)))).collect()
});

/// How many values each of `FORMATS` reads, by its place.
#[derive(Default)]
pub(super) struct MonthNameTally(BTreeMap<usize, u64>);

impl MonthNameTally {
    pub fn see(&mut self, text: &str) {
        let ends_in_year = matches!(text.as_bytes(), [.., b' ' | b'-', b'1' | b'2' | b'9', _, _, b'0'..=b'9']);
        if !ends_in_year || text.len() > 32 || !text.contains(char::is_alphabetic) {
            return;
        }
        for (place, (_, format)) in FORMATS.iter().enumerate() {
            if format.read(text, &TimeZone::UTC).is_ok() {
                *self.0.entry(place).or_default() += 1;
            }
        }
    }

    pub fn proposal(&self, values: u64) -> Option<Proposal> {
        let (&place, &count) = self.0.iter().rev().max_by_key(|(_, count)| **count)?;
        let (tag, format) = &FORMATS[place];
        let mut settings = vec![("formats", toml_list([format.name.as_str()].into_iter()))];
        let mut doubt = None;
        if *tag != "en" {
            settings.push(("language", format!("{tag:?}")));
            let rival = self.0.iter().find(|(other, other_count)| **other != place && **other_count == count);
            doubt = rival.map(|(other, _)| format!("the months may also be in language = {:?}", FORMATS[*other].0));
        }
        Some(Proposal { kind: Kind::Date, settings, doubt, invalid: values - count, ..Proposal::default() })
    }
}
