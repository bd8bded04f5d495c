//! Whether a full list's files have a gap in their numbers that they did not have before.

use std::collections::{BTreeMap, BTreeSet};

use super::line_ends::without_digits;

/// The numbers that follow one beginning of a name, such as `part-`.
type Series = BTreeSet<u64>;

/// The start of a missing file's name, with its number. `earlier` has the names of the last list that was accepted.
pub(crate) fn new_gap(names: &[&str], earlier: &[&str]) -> Option<String> {
    let earlier = series(earlier);
    // Tonight's names may have another date before their numbers.
    let mut by_pattern = BTreeMap::<_, Series>::new();
    for (start, numbers) in &earlier {
        by_pattern.entry(without_digits(start)).or_default().extend(numbers);
    }
    let none = Series::new();
    series(names).into_iter().find_map(|(start, numbers)| {
        let before = earlier.get(start).or_else(|| by_pattern.get(&without_digits(start))).unwrap_or(&none);
        let missing = lost(&numbers, before).or_else(|| skipped(&numbers, before))?;
        Some(format!("number {missing} is missing among the files `{start}*`"))
    })
}

/// The numbers in the names, by what comes before them. A number that several files share, as a date, counts none.
fn series<'a>(names: &[&'a str]) -> BTreeMap<&'a str, Series> {
    let mut all = BTreeMap::<_, Vec<u64>>::new();
    for name in names {
        let mut at = 0;
        for piece in name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
            let end = at + piece.len();
            // Digits that run on into letters are more likely part of a hash, unless they say `3of9`.
            let stands_alone = !name[end..].starts_with(char::is_alphabetic) || name[end..].starts_with("of");
            if stands_alone
                && piece[0].is_ascii_digit()
                && let Ok(number) = name[at..end].parse()
            {
                all.entry(&name[..at]).or_default().push(number);
            }
            at = end;
        }
    }
    let distinct = |(start, numbers): (&'a str, Vec<u64>)| {
        let series: Series = numbers.iter().copied().collect();
        (series.len() == numbers.len()).then_some((start, series))
    };
    all.into_iter().filter_map(distinct).collect()
}

/// Where the same numbers come each time, however far apart: one that has gone, and was not the last.
fn lost(numbers: &Series, before: &Series) -> Option<u64> {
    let last = numbers.last().filter(|_| numbers.is_subset(before))?;
    before.range(..last).find(|number| !numbers.contains(number)).copied()
}

/// Where the files are counted from 0 or 1: a number that is left out, and was not left out before.
fn skipped(numbers: &Series, before: &Series) -> Option<u64> {
    let continues = !numbers.is_disjoint(before);
    let first = *numbers.iter().chain(before.first().filter(|_| continues)).min()?;
    let last = *numbers.last()?;
    let is_a_count = first <= 1 && last - first < 2 * numbers.len() as u64;
    let was_skipped = |number: &u64| !before.contains(number) && before.last().is_some_and(|last| last > number);
    if is_a_count { (first..last).find(|number| !numbers.contains(number) && !was_skipped(number)) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gap(names: &str, earlier: &str) -> Option<String> {
        new_gap(&names.split_whitespace().collect::<Vec<_>>(), &earlier.split_whitespace().collect::<Vec<_>>())
    }

    #[test]
    fn a_new_gap_is_named() {
        for (names, earlier, missing) in [
            ("p-1 p-3", "p-1 p-2 p-3", "2 is missing among the files `p-*`"),
            ("p-0 p-1 p-3", "", "2 is"),
            ("p-1 p-2 p-4", "p-1 p-2", "3 is"),
            ("p-2 p-3 p-4", "p-1 p-2 p-3", "1 is"),
            ("0111_001.csv 0111_003.csv", "0110_001.csv 0110_002.csv 0110_003.csv", "2 is"),
            ("1000/é.csv 3000/é.csv", "1000/é.csv 2000/é.csv 3000/é.csv", "2000 is"),
            ("a/1 a/2 a/3 b/1 b/3", "a/1 a/2 a/3 b/1 b/2 b/3", "2 is missing among the files `b/*`"),
            ("1of3 3of3", "", "2 is"),
        ] {
            assert!(gap(names, earlier).is_some_and(|gap| gap.contains(missing)), "{names} after {earlier}");
        }
    }

    #[test]
    fn old_gaps_shorter_lists_times_and_running_numbers_are_none() {
        for (names, earlier) in [
            ("p-1 p-3 p-4", "p-1 p-3"),
            ("0111_1 0111_3", "0110_1 0110_3"),
            ("p-1 p-2", "p-1 p-2 p-3"),
            ("p-4 p-5 p-6", "p-1 p-2 p-3"),
            ("p-013015 p-013017", "p-013002 p-013003"),
            ("p-20270110 p-20270111", "p-20270109 p-20270110"),
            ("p-1 p-18446744073709551615 p-99999999999999999999999", ""),
        ] {
            assert_eq!(gap(names, earlier), None, "{names} after {earlier}");
        }
    }
}
