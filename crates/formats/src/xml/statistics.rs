//! Counts a document's elements by path, to tell where its records are likely to be.

use std::collections::HashMap;

use bydawn_core::{Error, Result};

use super::path::Path;
use super::token::{attributes, is_namespace_declaration, local};
use super::walker::{Ancestor, Observer};

const MOST_PATHS: usize = 10_000;

#[derive(Default)]
struct Place {
    parent: usize,
    name: String,
    children: HashMap<String, usize>,
    has_attributes: bool,
    /// The elements at this path and below it.
    weight: u64,
    count: u64,
    /// The parent's `count` when this was last met.
    last_parent: u64,
    repeats: bool,
}

pub(super) struct Statistics {
    /// The first stands for the document.
    places: Vec<Place>,
    /// Each open element's place, if it has one, and `elements` before it began.
    open: Vec<(Option<usize>, u64)>,
    elements: u64,
}

impl Default for Statistics {
    fn default() -> Self {
        Self { places: vec![Place { count: 1, ..Place::default() }], open: Vec::new(), elements: 0 }
    }
}

impl Observer for Statistics {
    fn enter(&mut self, open: &[Ancestor]) {
        let parent = self.open.last().map_or(Some(0), |&(place, _)| place);
        let place = parent.zip(open.last()).and_then(|(parent, element)| self.count(parent, element));
        self.open.push((place, self.elements));
        self.elements += 1;
    }

    fn leave(&mut self, _: &[Ancestor]) {
        if let Some((Some(place), before)) = self.open.pop() {
            self.places[place].weight += self.elements - before;
        }
    }
}

impl Statistics {
    /// The shortest plain `records` path to what most looks like the records.
    pub fn likely_records(&self) -> Option<String> {
        let leaves = |place: &Place| place.children.values().filter(|&&at| self.places[at].children.is_empty()).count();
        let widest =
            || self.all().rev().filter(|&at| self.is_structured(at)).max_by_key(|&at| leaves(&self.places[at]));
        Some(self.path_to(self.heaviest_repeated().or_else(widest)?))
    }

    /// Judges a document in which `records` matched nothing: an empty list is fine, a wrong path is not.
    pub fn accept_as_empty(&self, records: Option<&Path>) -> Result<()> {
        let Some(records) = records else { return Err(records_not_set(self.likely_records())) };
        let names = records.names();
        let Some((name, outer)) = names.split_last() else { return Ok(()) };
        let is_the_empty_list = |place: &Place| {
            let is_list = outer.last().map_or_else(|| place.name.starts_with(name), |list| place.name == *list);
            is_list && place.children.is_empty()
        };
        if self.places[1..].iter().any(is_the_empty_list) {
            return Ok(());
        }
        let namesake =
            || self.all().find(|&at| self.is_structured(at) && self.places[at].name.eq_ignore_ascii_case(name));
        match namesake().or_else(|| self.heaviest_repeated()) {
            Some(likely) => Err(Error::lasting(format!("no element matches `records = \"{}\"`", names.join("/")))
                .with_hint(format!("Did you mean `records = \"{}\"` under [format]?", self.path_to(likely)))),
            None if self.places.get(1).is_some_and(|root| root.name.eq_ignore_ascii_case("html")) => {
                Err(Error::lasting("the document is an HTML page, not the feed"))
            }
            None => Ok(()),
        }
    }

    fn count(&mut self, parent: usize, element: &Ancestor) -> Option<usize> {
        let name = local(&element.name);
        let index = match self.places[parent].children.get(name) {
            Some(&index) => index,
            None if self.places.len() > MOST_PATHS || name.len() > 256 => return None,
            None => {
                let index = self.places.len();
                self.places[parent].children.insert(name.to_owned(), index);
                self.places.push(Place { parent, name: name.to_owned(), ..Place::default() });
                index
            }
        };
        let parent_count = self.places[parent].count;
        let place = &mut self.places[index];
        place.has_attributes |= attributes(&element.attributes).any(|(name, _)| !is_namespace_declaration(name));
        place.repeats |= place.last_parent == parent_count;
        place.last_parent = parent_count;
        place.count += 1;
        Some(index)
    }

    fn all(&self) -> std::ops::Range<usize> {
        1..self.places.len()
    }

    fn is_structured(&self, at: usize) -> bool {
        self.places[at].has_attributes || !self.places[at].children.is_empty()
    }

    fn heaviest_repeated(&self) -> Option<usize> {
        let repeated = self.all().rev().filter(|&at| self.places[at].repeats && self.is_structured(at));
        repeated.max_by_key(|&at| self.places[at].weight)
    }

    /// The names from an element up to the root.
    fn names_upward(&self, at: usize) -> impl Iterator<Item = &str> {
        let places = std::iter::successors(Some(at), |&at| Some(self.places[at].parent).filter(|&parent| parent > 0));
        places.map(|at| self.places[at].name.as_str())
    }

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
