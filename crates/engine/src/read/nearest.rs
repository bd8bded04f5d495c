//! Suggests, for a path that a feed lacks, the one that was probably meant.

use std::collections::BTreeSet;

use bydawn_core::format::{Input, Shape};
use bydawn_core::settings::nearest;

fn steps(path: &str) -> Vec<&str> {
    path.split(['/', '.']).collect()
}

/// A path without its choices, such as `[1]`, so that it stands for every element of a list.
fn without_choices(path: &str) -> String {
    let after_first = path.split('[').skip(1).map(|piece| piece.split_once(']').map_or("", |(_, rest)| rest));
    path.split('[').take(1).chain(after_first).collect()
}

/// What follows the first `count` steps of a path, and what comes before that.
fn split_after(path: &str, count: usize) -> Option<(&str, &str)> {
    let Some(last) = count.checked_sub(1) else { return Some(("", path)) };
    let (at, _) = path.match_indices(['/', '.']).nth(last)?;
    Some((&path[..at], &path[at + 1..]))
}

/// The path, spelt as the input's setting would have it, that is nearest to the input's. `paths` lead from a record
/// to its plain values.
pub(super) fn nearest_for(inputs: &[Input], input: usize, paths: &BTreeSet<String>) -> Option<String> {
    let Input { path, shape, within, .. } = &inputs[input];
    let wanted = path.trim_start_matches("../");
    let ups = &path[..path.len() - wanted.len()];
    if *shape == Shape::Value && within.is_none() {
        return nearest_path(wanted, paths).filter(|_| ups.is_empty());
    }
    let list = within.map(|list| without_choices(&inputs[list].path));
    let mut start = list.as_deref().map(steps).unwrap_or_default();
    start.truncate(start.len().checked_sub(ups.len() / "../".len())?);
    let wanted = without_choices(wanted);
    let from_start = |path: &String| {
        let path = without_choices(path);
        let (_, rest) = split_after(&path, start.len()).filter(|it| start.is_empty() || steps(it.0) == start)?;
        // A list or a subtree is the beginning of the paths to the values in it.
        let outer = split_after(rest, steps(&wanted).len()).filter(|_| *shape != Shape::Value);
        Some(outer.map_or(rest, |(outer, _)| outer).to_owned())
    };
    let mut candidates: BTreeSet<_> = paths.iter().filter_map(from_start).collect();
    for other in inputs.iter().filter(|other| other.within == *within) {
        candidates.remove(&without_choices(other.path.strip_prefix(ups).unwrap_or_default()));
    }
    nearest_path(&wanted, &candidates).map(|found| format!("{ups}{found}"))
}

/// The path that differs from `wanted` in one misspelt step, or else one that ends in the same name.
fn nearest_path(wanted: &str, paths: &BTreeSet<String>) -> Option<String> {
    let wanted = steps(wanted);
    for (place, step) in wanted.iter().enumerate().rev() {
        let differs_only_here = |other: &Vec<&str>| {
            let same = |it: usize| it == place || other[it].eq_ignore_ascii_case(wanted[it]);
            other.len() == wanted.len() && (0..wanted.len()).all(same)
        };
        let rivals: Vec<_> =
            paths.iter().map(|path| (path, steps(path))).filter(|it| differs_only_here(&it.1)).collect();
        if let Some(found) = nearest(step, rivals.iter().map(|(_, steps)| steps[place])) {
            return rivals.iter().find(|(_, steps)| steps[place] == found).map(|(path, _)| (*path).clone());
        }
    }
    let name = wanted.last()?.trim_start_matches('@');
    let has_moved =
        |path: &&String| steps(path).last().is_some_and(|it| it.trim_start_matches('@').eq_ignore_ascii_case(name));
    paths.iter().find(has_moved).cloned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_near_if_one_step_is_misspelt_or_its_name_has_moved() {
        let paths = ["attributes.size", "attributes.colour", "Pricing/Net", "head.weight"].map(String::from).into();
        let nearest = |wanted| nearest_path(wanted, &paths);
        assert_eq!(nearest("attributes.color").unwrap(), "attributes.colour");
        assert_eq!(nearest("pricng/net").unwrap(), "Pricing/Net");
        assert_eq!(nearest("weight").unwrap(), "head.weight");
        assert_eq!(nearest("attributes.brand"), None);
    }

    #[test]
    fn a_list_and_its_childrens_paths_are_compared_from_where_they_start() {
        let paths = ["Plant[1]/Code", "Plant[1]/LeadDays", "Text[1]/Code", "Unit"].map(String::from).into();
        let list = |path: &str| Input { path: path.into(), shape: Shape::Children { most: 1 }, ..Input::default() };
        let child = |path: &str| Input { path: path.into(), within: Some(0), ..Input::default() };
        let inputs = [list("Plant"), child("Code"), child("LeadDay"), child("Cod"), child("../Units"), list("Texts")];
        let found = [2, 3, 4, 5].map(|input| nearest_for(&inputs, input, &paths).unwrap_or_default());
        assert_eq!(found, ["LeadDays", "", "../Unit", "Text"]);
    }
}
