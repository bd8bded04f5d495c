//! Chooses findings, and says so in SQL.

use super::details::group_text;
use super::finding::FindingKind;
use super::search::Search;
use crate::database::Value;
use crate::run::Run;

pub(super) const ITS_REMARK: &str = "FROM remarks WHERE remarks.destination = findings.destination \
    AND remarks.record = findings.record AND remarks.first_seen = findings.first_seen";

/// Chooses findings of one destination.
#[derive(Clone, Debug, Default)]
pub struct FindingQuery<'a> {
    pub destination: u64,
    pub kinds: &'a [FindingKind],
    /// What one run found, in place of what is open.
    pub run: Option<u64>,
    /// Only the errors that a person has dismissed, which are else left out.
    pub dismissed: bool,
    /// Any part of a key or a label, in either case; or a key's number with zeros before it.
    pub key_holds: Option<&'a str>,
    pub owner: Option<&'a str>,
    /// A code and a field.
    pub group: Option<(&'a str, &'a str)>,
    pub nights_at_least: Option<u32>,
    pub nights_at_most: Option<u32>,
    /// How many to give, and how many to pass over first.
    pub page: Option<(u64, u64)>,
}

/// The entries that a run opened or saw again. An entry that the run itself closed is not among the latter.
pub(super) fn found_by(run: u64, saw_all: bool) -> String {
    let seen = match saw_all {
        true => "1 = 1".to_owned(),
        false => format!(
            "id IN (SELECT f.id FROM sightings s CROSS JOIN findings f WHERE s.run = {run} AND f.id BETWEEN low AND high)"
        ),
    };
    format!(
        "(closed_by IS NULL OR closed_by >= {run})
         AND (run = {run} OR (run < {run} AND coalesce(closed_by, 0) <> {run} AND {seen}))"
    )
}

impl<'a> FindingQuery<'a> {
    /// The open findings of these kinds.
    pub fn open(destination: u64, kinds: &'a [FindingKind]) -> Self {
        Self { destination, kinds, ..Self::default() }
    }

    /// Only the findings of `run` that have failed for so many nights running now, and had not on the last complete one.
    pub fn newly_escalated(self, run: &Run, nights: u32) -> Self {
        let at_most = nights.saturating_add(run.notes.unfinished_nights);
        Self { run: Some(run.id), nights_at_least: Some(nights), nights_at_most: Some(at_most), ..self }
    }

    pub(super) fn counts_nights(&self) -> bool {
        self.nights_at_least.is_some() || self.nights_at_most.is_some()
    }

    /// `scope` chooses the open entries or those of a run. Nights are counted up to the one with `night_number`.
    pub(super) fn condition(&self, scope: &str, night_number: u64) -> Condition {
        let sql =
            format!("destination = {} AND kind IN ({}) AND {scope}", self.destination, FindingKind::list(self.kinds));
        let mut condition = Condition { sql, texts: Vec::new() };
        let nights =
            format!("nights + CASE WHEN night_number < {night_number} THEN {night_number} - night_number ELSE 0 END");
        let mut tests = Vec::new();
        tests.extend(self.nights_at_least.map(|least| format!("{nights} >= {least}")));
        tests.extend(self.nights_at_most.map(|most| format!("{nights} <= {most}")));
        if let Some((code, field)) = self.group {
            let [code, field, group] = [code, field, &group_text(code, field)].map(|text| condition.parameter(text));
            tests.push(format!(
                "CASE WHEN fault_groups = '' THEN code = {code} AND field = {field}
                 ELSE replace(fault_groups, {group}, '') <> fault_groups END"
            ));
        }
        if let Some(Search(texts)) = self.search() {
            let [first, second] = texts.map(|text| condition.parameter(&text));
            tests.push(Search::condition(&first, &second));
        }
        if let Some(owner) = self.owner {
            tests.push(format!("EXISTS (SELECT 1 {ITS_REMARK} AND owner = {})", condition.parameter(owner)));
        }
        condition.sql.extend(tests.iter().flat_map(|test| [" AND ", test]));
        condition
    }

    pub(super) fn search(&self) -> Option<Search> {
        self.key_holds.filter(|text| !text.trim().is_empty()).map(Search::new)
    }
}

/// A condition on `findings`, and the texts that are its parameters.
pub(super) struct Condition {
    pub sql: String,
    texts: Vec<String>,
}

impl Condition {
    /// Adds a parameter, and gives what stands for it in SQL.
    fn parameter(&mut self, text: &str) -> String {
        self.texts.push(text.to_owned());
        format!("?{}", self.texts.len())
    }

    pub fn parameters(&self) -> Vec<Value<'_>> {
        self.texts.iter().map(Value::from).collect()
    }
}
