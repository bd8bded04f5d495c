//! Keeps what probes may ask about from around a page's records, as a small document of its own.

use bydawn_core::format::Raw;
use bydawn_core::{Error, Result};

use super::namespaces::Namespaces;
use super::path::Path;
use super::token::local;
use super::tree::Tree;
use super::view::View;
use super::walker::{Ancestor, Observer};
use crate::limits::Limits;
use crate::survey::MOST_FOUND;

/// Stands for children that were left out, so that their parent still has some.
const LEFT_OUT: &str = "<_/>";

pub(super) struct Envelope<'a> {
    probes: &'a [Path],
    names: Vec<&'a str>,
    /// Whether a probe asks for an attribute of any element at all.
    wants_attributes: bool,
    text: String,
    /// Where each open element begins, and whether it or a descendant has a name that a probe mentions.
    open: Vec<(usize, bool)>,
    limits: Limits,
    overflowed: bool,
}

impl<'a> Envelope<'a> {
    pub fn new(probes: &'a [Path], limits: Limits) -> Self {
        let names = probes.iter().flat_map(Path::names).collect();
        let wants_attributes = probes.iter().any(|probe| probe.steps.is_empty());
        Self { probes, names, wants_attributes, text: "<_>".into(), open: Vec::new(), limits, overflowed: false }
    }

    /// Notes a child that is not kept.
    pub fn leave_out(&mut self) {
        self.text.truncate(self.text.trim_end().len());
        if !self.text.ends_with(LEFT_OUT) {
            self.text.push_str(LEFT_OUT);
        }
    }

    /// Each probe's values.
    pub fn found(mut self) -> Result<Vec<Vec<String>>> {
        let too_large = || self.limits.too_large("what the page says outside its records");
        if self.overflowed {
            return Err(too_large());
        }
        self.text.push_str("</_>");
        let mut tree = Tree::default();
        let mut scratch = String::new();
        let limits = Limits { depth: self.limits.depth + 2, columns: usize::MAX, ..self.limits };
        tree.parse(&self.text, 0, limits).map_err(|_| too_large())?;
        let view = View { tree: &tree, text: &self.text, namespaces: &Namespaces::new() };
        let mut value_of =
            |element: usize, probe: &Path| match view.value(element, probe.attribute.as_deref(), &mut scratch) {
                Ok(Raw::Text(text)) => Some(Ok(text.trim().to_owned())),
                Ok(Raw::Unreadable(_)) => Some(Ok(String::new())),
                Ok(_) => None,
                Err(why) => Some(Err(Error::lasting(format!("in `<{}>`, {why}", tree.tag_of(element).name())))),
            };
        let values = self.probes.iter().map(|probe| {
            view.search(probe).into_iter().filter_map(|element| value_of(element, probe)).take(MOST_FOUND).collect()
        });
        values.collect()
    }

    fn push(&mut self, pieces: &[&str]) {
        if !self.overflowed {
            self.text.extend(pieces.iter().copied());
            self.overflowed = self.text.len() > self.limits.record;
        }
    }
}

impl Observer for Envelope<'_> {
    fn enter(&mut self, open: &[Ancestor]) {
        let Some(Ancestor { name, attributes }) = open.last() else { return };
        let is_wanted = self.names.contains(&local(name)) || (self.wants_attributes && !attributes.is_empty());
        self.open.push((self.text.len(), is_wanted));
        self.push(&["<", name, attributes, ">"]);
    }

    fn leave(&mut self, open: &[Ancestor]) {
        match (self.open.pop(), open.last()) {
            (Some((_, true)), Some(element)) => {
                self.push(&["</", &element.name, ">"]);
                if let Some((_, is_wanted)) = self.open.last_mut() {
                    *is_wanted = true;
                }
            }
            (Some((start, false)), _) if !self.overflowed => {
                self.text.truncate(start);
                self.leave_out();
            }
            _ => {}
        }
    }

    fn text(&mut self, written: &str) {
        if self.open.last().is_some_and(|&(_, is_wanted)| is_wanted) {
            self.push(&[written]);
        }
    }
}
