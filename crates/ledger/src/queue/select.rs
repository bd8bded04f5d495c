//! Chooses findings, and says so in SQL.

use super::finding::FindingKind;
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
    /// Any part of a key, with ASCII letters in either case.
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
    pub(super) fn condition(&self, scope: &str, night_number: u64) -> (String, Vec<Value<'a>>) {
        let mut sql = format!("kind IN ({}) AND {scope}", FindingKind::list(self.kinds));
        let owned = format!("EXISTS (SELECT 1 {ITS_REMARK} AND owner = ?)");
        let holds = "lower(key) LIKE lower('%' || replace(replace(replace(?, '!', '!!'), '%', '!%'), '_', '!_') || '%') \
            ESCAPE '!'";
        let nights =
            format!("nights + CASE WHEN night_number < {night_number} THEN {night_number} - night_number ELSE 0 END");
        let (at_least, at_most) = (format!("{nights} >= ?"), format!("{nights} <= ?"));
        let tests = [
            ("destination = ?", Some(self.destination.into())),
            ("code = ?", self.group.map(|group| group.0.into())),
            ("field = ?", self.group.map(|group| group.1.into())),
            (&at_least, self.nights_at_least.map(Value::from)),
            (&at_most, self.nights_at_most.map(Value::from)),
            (holds, self.key_holds.map(Value::from)),
            (&owned, self.owner.map(Value::from)),
        ];
        let mut parameters = Vec::new();
        for (test, value) in tests.into_iter().filter_map(|(test, value)| Some((test, value?))) {
            parameters.push(value);
            sql += &format!(" AND {}", test.replace('?', &format!("?{}", parameters.len())));
        }
        (sql, parameters)
    }
}
