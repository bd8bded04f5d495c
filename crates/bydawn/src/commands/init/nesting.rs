//! Sorts a sample's values into the item's own and those of its lists of children.

use std::collections::HashSet;

use bydawn_formats::{FormatType, Leaf};

/// A value, with its path from the item or child that has it.
#[derive(Clone)]
pub struct Value {
    pub leaf: Leaf,
    /// Whether it repeats and has nothing else in it, so that it is a field with `list = true`.
    pub is_list: bool,
}

/// Something that repeats within a record, and has values of its own.
pub struct Group {
    pub path: String,
    /// The group that it lies within, and the `../` that lead up to that. A parent comes before its children.
    pub parent: Option<(usize, String)>,
    pub values: Vec<Value>,
}

/// How a format's outline spells paths.
struct Spelling {
    /// What follows a step that repeats.
    mark: &'static str,
    separators: &'static [char],
}

impl Spelling {
    /// A path without its marks, and the paths of what repeats on its way. `None` for a path with other brackets.
    fn unmarked(&self, path: &str) -> Option<(String, Vec<String>)> {
        let mut plain = String::new();
        let mut repeated = Vec::new();
        let mut rest = path;
        while let Some((before, after)) = rest.split_once(self.mark) {
            if before.is_empty() {
                return None;
            }
            plain += before;
            repeated.push(plain.clone());
            rest = after;
        }
        plain += rest;
        (!plain.contains('[')).then_some((plain, repeated))
    }

    /// The path from `outer` to `path`, if the one lies within the other or is the same.
    fn within<'a>(&self, outer: &str, path: &'a str) -> Option<&'a str> {
        let rest = path.strip_prefix(outer)?;
        if rest.is_empty() { Some(".") } else { rest.strip_prefix(self.separators) }
    }
}

/// The item's own values, and the groups. A sample with nothing but groups gives the first of each as the item's own.
pub fn sort(kind: Option<FormatType>, leaves: &[Leaf]) -> (Vec<Value>, Vec<Group>) {
    let nested = match kind {
        Some(FormatType::Xml) => Some(split(&Spelling { mark: "[1]", separators: &['/'] }, leaves)),
        Some(FormatType::Json | FormatType::Jsonl) => {
            Some(split(&Spelling { mark: "[0]", separators: &['.', '/'] }, leaves))
        }
        _ => None,
    };
    let flat = || (leaves.iter().map(|leaf| Value { leaf: leaf.clone(), is_list: false }).collect(), Vec::new());
    nested.filter(|(own, _)| own.iter().any(|value| !value.is_list)).unwrap_or_else(flat)
}

fn split(spelling: &Spelling, leaves: &[Leaf]) -> (Vec<Value>, Vec<Group>) {
    let unmarked: Vec<_> = leaves.iter().map(|leaf| spelling.unmarked(&leaf.path)).collect();
    let mut repeated: Vec<&str> = unmarked.iter().flatten().flat_map(|(_, it)| it).map(String::as_str).collect();
    let mut seen = HashSet::new();
    repeated.retain(|path| seen.insert(*path));
    let has_parts = |outer: &&str| {
        unmarked.iter().flatten().any(|(path, _)| spelling.within(outer, path).is_some_and(|rest| rest != "."))
    };
    let (outers, lists): (Vec<&str>, Vec<&str>) = repeated.into_iter().partition(has_parts);

    let mut own = Vec::new();
    let mut values = vec![Vec::new(); outers.len()];
    let mut seen = HashSet::new();
    for (leaf, unmarked) in leaves.iter().zip(&unmarked) {
        let mut value = Value { leaf: leaf.clone(), is_list: false };
        let Some((path, _)) = unmarked else {
            own.push(value);
            continue;
        };
        // JSON may have an object in one record where another has an array of them.
        if !seen.insert(path) {
            continue;
        }
        value.is_list = lists.contains(&path.as_str());
        value.leaf.repeats = false;
        let around =
            outers.iter().enumerate().filter_map(|(place, outer)| Some((place, spelling.within(outer, path)?)));
        let innermost = around.max_by_key(|(place, _)| outers[*place].len());
        value.leaf.path = innermost.map_or(path.as_str(), |(_, rest)| rest).to_owned();
        innermost.map_or(&mut own, |(place, _)| &mut values[place]).push(value);
    }

    let mut groups: Vec<Group> = Vec::new();
    for (path, values) in outers.into_iter().zip(values).filter(|(_, values)| !values.is_empty()) {
        let around =
            groups.iter().enumerate().filter_map(|(place, it)| Some((place, spelling.within(&it.path, path)?)));
        let parent = around.min_by_key(|(_, rest)| rest.len());
        let parent = parent.map(|(place, rest)| (place, "../".repeat(rest.split(spelling.separators).count())));
        groups.push(Group { path: path.to_owned(), parent, values });
    }
    (own, groups)
}
