//! Whether a part's last line should have a line end, going by the parts of recent runs.

use std::collections::HashMap;

use bydawn_ledger::PartRecord;

/// A sender that has ended its last line once is expected to do so again.
///
/// Files of one feed may come from different senders. So a part is compared with those of its own name if there were
/// any, else with those whose names differ only in their digits, and else with all.
#[derive(Debug, Default)]
pub(crate) struct LineEnds {
    /// Each says whether there was a run in which all such parts had their line end.
    by_name: HashMap<String, bool>,
    by_pattern: HashMap<String, bool>,
    of_all: bool,
}

impl LineEnds {
    pub fn add_run(&mut self, parts: &[PartRecord]) {
        let mut patterns = HashMap::new();
        for part in parts {
            let Some(has_end) = part.has_line_end else { continue };
            *self.by_name.entry(part.part.name.clone()).or_default() |= has_end;
            *patterns.entry(without_digits(&part.part.name)).or_insert(true) &= has_end;
        }
        self.of_all |= !patterns.is_empty() && patterns.values().all(|have_ends| *have_ends);
        for (pattern, have_ends) in patterns {
            *self.by_pattern.entry(pattern).or_default() |= have_ends;
        }
    }

    pub fn is_expected_of(&self, name: &str) -> bool {
        let of_its_kind = self.by_name.get(name).or_else(|| self.by_pattern.get(&without_digits(name)));
        of_its_kind.copied().unwrap_or(self.of_all)
    }
}

pub(super) fn without_digits(name: &str) -> String {
    name.replace(|letter: char| letter.is_ascii_digit(), "")
}

#[cfg(test)]
mod tests {
    use bydawn_core::source::Part;

    use super::*;

    fn after(runs: &[&[(&str, bool)]]) -> LineEnds {
        let record = |&(name, has_end): &(&str, bool)| PartRecord {
            part: Part { name: name.into(), ..Part::default() },
            has_line_end: Some(has_end),
            ..PartRecord::default()
        };
        let mut ends = LineEnds::default();
        runs.iter().for_each(|parts| ends.add_run(&parts.iter().map(record).collect::<Vec<_>>()));
        ends
    }

    #[test]
    fn one_run_with_a_line_end_is_enough_whatever_the_next_name() {
        assert!(!after(&[]).is_expected_of("a.csv"));
        assert!(!after(&[&[("a.csv", false)]]).is_expected_of("a.csv"));
        let ends = after(&[&[("a-01.csv", true)], &[("a-01.csv", false)]]);
        assert!(["a-01.csv", "a-02.csv", "other.csv"].iter().all(|name| ends.is_expected_of(name)));
    }

    #[test]
    fn one_senders_habit_is_not_held_against_another() {
        let ends = after(&[&[("shop-1.csv", true)], &[("depot-1.csv", false), ("depot-2.csv", true)]]);
        let expected = ["shop-7.csv", "depot-1.csv", "depot-2.csv", "depot-7.csv"].map(|it| ends.is_expected_of(it));
        assert_eq!(expected, [true, false, true, false]);
    }
}
