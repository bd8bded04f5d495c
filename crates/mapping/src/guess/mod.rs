//! Proposes a field's settings from a sample's values, by trying the parsers that the job would use.

mod dates;
mod month_names;
mod numbers;
mod proposal;

use std::collections::BTreeMap;

use bydawn_core::Kind;
use bydawn_core::format::Raw;

use crate::field::trimmed;
use crate::syntax::{Booleans, written};
use dates::DateTally;
use month_names::MonthNameTally;
use numbers::NumberTally;
pub use proposal::Proposal;
use proposal::{tolerable, toml_list};

/// What feeds put in a number's or date's place when there is none.
const PLACEHOLDERS: [&str; 9] = ["N/A", "#N/A", "NA", "NULL", "None", "-", "00000000", "0000-00-00", "00.00.0000"];

/// What has been seen of one field. It takes the same memory however many values it sees.
pub struct Guess {
    records: u64,
    missing: u64,
    /// Null or empty.
    blank: u64,
    unreadable: u64,
    placeholders: BTreeMap<&'static str, u64>,
    /// The values that are none of the above.
    values: u64,
    booleans: Booleans,
    /// The values that read as booleans, and those of them that are words such as `yes` rather than a letter or digit.
    truths: u64,
    truth_words: u64,
    /// Those of the words that are `no` or `on`, which are also codes of Norway and Ontario.
    truth_codes: u64,
    /// How often `X`, SAP's true, was seen.
    crosses: u64,
    numbers: NumberTally,
    dates: DateTally,
    month_names: MonthNameTally,
}

impl Default for Guess {
    fn default() -> Self {
        Self {
            records: 0,
            missing: 0,
            blank: 0,
            unreadable: 0,
            placeholders: BTreeMap::new(),
            values: 0,
            booleans: Booleans::new(None, None),
            truths: 0,
            truth_words: 0,
            truth_codes: 0,
            crosses: 0,
            numbers: NumberTally::default(),
            dates: DateTally::default(),
            month_names: MonthNameTally::default(),
        }
    }
}

impl Guess {
    /// Takes one record's value, which may be `Raw::Missing`.
    pub fn see(&mut self, value: Raw<'_>) {
        self.records += 1;
        let text = trimmed(written(value));
        match value {
            Raw::Missing => self.missing += 1,
            Raw::Unreadable(_) => self.unreadable += 1,
            _ if text.is_empty() => self.blank += 1,
            _ if let Some(word) = PLACEHOLDERS.iter().find(|word| word.eq_ignore_ascii_case(text)) => {
                *self.placeholders.entry(word).or_default() += 1;
            }
            _ => {
                self.values += 1;
                let is_truth = text.len() <= "false".len() && self.booleans.find(text).is_some();
                self.truths += u64::from(is_truth);
                self.truth_words += u64::from(is_truth && text.len() > 1);
                self.truth_codes += u64::from(is_truth && text.len() == 2);
                self.crosses += u64::from(text.eq_ignore_ascii_case("x"));
                self.numbers.see(value, text);
                self.dates.see(value, text);
                self.month_names.see(text);
            }
        }
    }

    pub fn proposal(&self) -> Proposal {
        let date = self.dates.proposal(self.values);
        let number = self.numbers.proposal(self.values);
        let typed = [self.boolean(), date, self.month_names.proposal(self.values), number].into_iter().flatten();
        // On a tie the first proposal wins: `20260301` is a date before it is a number.
        let best = typed.filter(|proposal| tolerable(proposal.invalid, self.values)).min_by_key(|proposal| {
            (proposal.kind == Kind::Text, !matches!(proposal.kind, Kind::Date | Kind::Datetime), proposal.invalid)
        });
        let mut proposal = best.unwrap_or_default();
        let mut absent = self.missing + self.blank;
        if proposal.kind == Kind::Text {
            proposal.invalid = 0;
        } else {
            absent += self.propose_null_values(&mut proposal);
        }
        proposal.invalid += self.unreadable;
        proposal.always_present = absent == 0 && self.records > 0;
        proposal
    }

    /// The settings for this field as part of a key. It is text, so that no later key is refused or respelt, unless it
    /// is a date in every record.
    pub fn proposal_for_key(&self) -> Proposal {
        let usual = self.proposal();
        if matches!(usual.kind, Kind::Date | Kind::Datetime) && usual.invalid == 0 && self.placeholders.is_empty() {
            return usual;
        }
        let always_present = self.missing + self.blank == 0;
        let doubt = self
            .numbers
            .has_rounded_codes()
            .then(|| "some keys look like `1.23457E+11`, which is what a spreadsheet leaves of a long code".into());
        Proposal { always_present, doubt, invalid: self.unreadable, ..Proposal::default() }
    }

    /// Proposes the frequent placeholders as `null_values`, and returns how many values they make null.
    ///
    /// A rare placeholder is more likely a fault, and must not clear a value in the target unless the user says so.
    fn propose_null_values(&self, proposal: &mut Proposal) -> u64 {
        let is_meant = |word: &str, count: u64| word.starts_with('0') || count * 100 >= self.records;
        let (meant, rare): (Vec<_>, Vec<_>) =
            self.placeholders.iter().partition(|(word, count)| is_meant(word, **count));
        proposal.invalid += rare.iter().map(|(_, count)| **count).sum::<u64>();
        if !meant.is_empty() {
            proposal.settings.push(("null_values", toml_list(meant.iter().map(|(word, _)| **word))));
        }
        meant.iter().map(|(_, count)| **count).sum()
    }

    fn boolean(&self) -> Option<Proposal> {
        if self.crosses == self.values && self.crosses > 0 && self.missing + self.blank > 0 {
            let doubt =
                r#"if X is true and blank is false, set type = "boolean", true_values = ["X"], default = false"#;
            return Some(Proposal { doubt: Some(doubt.into()), ..Proposal::default() });
        }
        if self.truth_codes == self.truths && self.truths * 2 > self.values {
            let doubt = r#"these may be codes; if they are true or false, set type = "boolean""#;
            return Some(Proposal { doubt: Some(doubt.into()), ..Proposal::default() });
        }
        // A column of 0 and 1 may count something, and one of F may be a size: only words make a boolean.
        let invalid = self.values - self.truths;
        (self.truth_words * 2 > self.values).then(|| Proposal { kind: Kind::Boolean, invalid, ..Proposal::default() })
    }
}
