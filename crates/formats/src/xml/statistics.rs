//! Counts a document's elements by path, to tell where its records are likely to be.

use std::collections::HashMap;

use bydawn_core::{Error, Result};

use super::path::Path;
use super::token::{attributes, is_namespace_declaration, local};
use super::walker::{Ancestor, Observer};

const MOST_PATHS: usize = 10_000;

/// What is known of the elements at one path from the root.
#[derive(Default)]
struct PathCount {
    /// Like the values of `children`, this is an index into [`Statistics::paths`].
    parent: usize,
    name: String,
    children: HashMap<String, usize>,
    has_attributes: bool,
    /// How many elements are at this path and below it.
    size: u64,
    count: u64,
    /// The parent's `count` when this path was last met. Meeting it twice within one parent means that it repeats.
    last_parent: u64,
    repeats: bool,
}

pub(super) struct Statistics {
    /// The first stands for the document.
    paths: Vec<PathCount>,
    /// For each open element: its path unless a limit left it uncounted, and the number of elements before it.
    open: Vec<(Option<usize>, u64)>,
    elements: u64,
}

impl Default for Statistics {
    fn default() -> Self {
        Self { paths: vec![PathCount { count: 1, ..PathCount::default() }], open: Vec::new(), elements: 0 }
    }
}

impl Observer for Statistics {
    fn enter(&mut self, open: &[Ancestor]) {
        let parent = self.open.last().map_or(Some(0), |&(path, _)| path);
        let path = parent.zip(open.last()).and_then(|(parent, element)| self.count(parent, element));
        self.open.push((path, self.elements));
        self.elements += 1;
    }

    fn leave(&mut self, _: &[Ancestor]) {
        if let Some((Some(path), before)) = self.open.pop() {
            self.paths[path].size += self.elements - before;
        }
    }
}

impl Statistics {
    /// The shortest plain `records` path to what most looks like the records.
    pub fn likely_records(&self) -> Option<String> {
        Some(self.path_to(self.likely()?))
    }

    pub fn has_list(&self) -> bool {
        self.largest_repeated().is_some()
    }

    /// What speaks against the likely records, as a sentence for the user.
    pub fn doubt(&self) -> Option<String> {
        let likely = self.likely()?;
        let parent = self.paths[likely].parent;
        let is_within = |at: usize| self.upward(at).any(|outer| outer == likely);
        let rivals = self.all().filter(|&at| self.paths[at].repeats && self.is_structured(at) && !is_within(at));
        let rival =
            rivals.filter(|&at| self.upward(likely).all(|outer| outer != at)).max_by_key(|&at| self.paths[at].size);
        let is_namesake = |at: usize| self.paths[at].name == self.paths[likely].name && self.is_structured(at);
        let namesake = self.all().find(|&at| is_namesake(at) && !is_within(at));
        let (other, why) = if self.of_known_standard() == Some(likely) {
            return None;
        } else if let Some(rival) = rival {
            (rival, "repeats too")
        } else if let Some(namesake) = namesake {
            (namesake, "has the same name, and is left out")
        } else if self.paths[likely].repeats && self.plain_children(parent) > self.plain_children(likely).max(1) {
            (parent, "has values of its own, and may be the record")
        } else if let Some(inner) = self.nested_list(likely) {
            (inner, "repeats within each, and may be the record")
        } else if self.paths[likely].count == 1 {
            return Some("the sample has only one of these, so the records may be other elements".into());
        } else {
            return None;
        };
        Some(format!("`{}` {why}; `--records` drafts a job for it", self.path_to(other)))
    }

    fn likely(&self) -> Option<usize> {
        let widest = || self.all().rev().filter(|&at| self.is_structured(at)).max_by_key(|&at| self.plain_children(at));
        self.of_known_standard().or_else(|| self.largest_repeated()).or_else(widest)
    }

    /// The records of a BMEcat catalogue or of IDocs, whose other lists are often larger.
    fn of_known_standard(&self) -> Option<usize> {
        self.all().find_map(|at| {
            let PathCount { name, children, .. } = &self.paths[at];
            if ["T_NEW_CATALOG", "T_UPDATE_PRODUCTS", "T_UPDATE_PRICES"].contains(&name.as_str()) {
                return children.get("ARTICLE").or_else(|| children.get("PRODUCT")).copied();
            }
            // An IDoc has a control record, and then one segment that holds all others, or else several kinds.
            let mut segments = children.iter().filter(|(name, _)| !name.starts_with("EDI_DC")).map(|(_, at)| *at);
            let first = segments.next().filter(|_| name == "IDOC")?;
            Some(if segments.next().is_none() { first } else { at })
        })
    }

    /// A list within an element that has more values in each of its items than the element has itself.
    fn nested_list(&self, outer: usize) -> Option<usize> {
        let is_within = |at: usize| at != outer && self.upward(at).any(|above| above == outer);
        let lists = self.all().filter(|&at| self.paths[at].repeats && is_within(at));
        lists
            .filter(|&at| self.plain_children(at) > self.plain_children(outer).max(1))
            .max_by_key(|&at| self.paths[at].size)
    }

    fn plain_children(&self, at: usize) -> usize {
        self.paths[at].children.values().filter(|&&child| self.paths[child].children.is_empty()).count()
    }

    /// Judges a document in which `records` matched nothing: an empty list is fine, a wrong path is not.
    pub fn accept_as_empty(&self, records: Option<&Path>) -> Result<()> {
        let Some(records) = records else { return Err(records_not_set(self.likely_records())) };
        let names = records.names();
        let Some((name, outer)) = names.split_last() else { return Ok(()) };
        let is_the_empty_list = |path: &PathCount| {
            let is_list = outer.last().map_or_else(|| path.name.starts_with(name), |list| path.name == *list);
            is_list && path.children.is_empty()
        };
        if self.paths[1..].iter().any(is_the_empty_list) {
            return Ok(());
        }
        let same_name =
            || self.all().find(|&at| self.is_structured(at) && self.paths[at].name.eq_ignore_ascii_case(name));
        match same_name().or_else(|| self.largest_repeated()) {
            Some(likely) => Err(Error::lasting(format!("no element matches `records = \"{}\"`", names.join("/")))
                .with_hint(format!("Did you mean `records = \"{}\"` under [format]?", self.path_to(likely)))),
            None if self.paths.get(1).is_some_and(|root| root.name.eq_ignore_ascii_case("html")) => {
                Err(Error::lasting("the document is an HTML page, not the feed"))
            }
            None => Ok(()),
        }
    }

    /// Counts an element, and gives its path's index. Past the limits that keep memory flat, it gives nothing.
    fn count(&mut self, parent: usize, element: &Ancestor) -> Option<usize> {
        let name = local(&element.name);
        let index = match self.paths[parent].children.get(name) {
            Some(&index) => index,
            None if self.paths.len() > MOST_PATHS || name.len() > 256 => return None,
            None => {
                let index = self.paths.len();
                self.paths[parent].children.insert(name.to_owned(), index);
                self.paths.push(PathCount { parent, name: name.to_owned(), ..PathCount::default() });
                index
            }
        };
        let parent_count = self.paths[parent].count;
        let path = &mut self.paths[index];
        path.has_attributes |= attributes(&element.attributes).any(|(name, _)| !is_namespace_declaration(name));
        path.repeats |= path.last_parent == parent_count;
        path.last_parent = parent_count;
        path.count += 1;
        Some(index)
    }

    fn all(&self) -> std::ops::Range<usize> {
        1..self.paths.len()
    }

    fn is_structured(&self, at: usize) -> bool {
        self.paths[at].has_attributes || !self.paths[at].children.is_empty()
    }

    fn largest_repeated(&self) -> Option<usize> {
        let repeated = self.all().rev().filter(|&at| self.paths[at].repeats && self.is_structured(at));
        repeated.max_by_key(|&at| self.paths[at].size)
    }

    /// The paths from an element up to the root.
    fn upward(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(at), |&at| Some(self.paths[at].parent).filter(|&parent| parent > 0))
    }

    fn names_upward(&self, at: usize) -> impl Iterator<Item = &str> {
        self.upward(at).map(|at| self.paths[at].name.as_str())
    }

    /// Spells the fewest names, from two up, that no other path ends in.
    fn path_to(&self, at: usize) -> String {
        let upward: Vec<_> = self.names_upward(at).collect();
        let is_unique = |length: usize| {
            let same = |other| self.names_upward(other).take(length).eq(upward[..length].iter().copied());
            self.all().filter(|&other| same(other)).count() == 1
        };
        let length = (upward.len().min(2)..=upward.len()).find(|&length| is_unique(length));
        let names: Vec<_> = upward[..length.unwrap_or(upward.len())].iter().rev().copied().collect();
        format!("{}{}", if length.is_some() { "" } else { "/" }, names.join("/"))
    }
}

fn records_not_set(likely: Option<String>) -> Error {
    let example = likely.unwrap_or_else(|| "Products/Product".into());
    Error::lasting("the job does not say which XML elements are the records")
        .with_hint(format!("Set `records` under [format], such as `records = \"{example}\"`"))
}
